"""The command line. Nothing heavy is imported until the arguments have been parsed."""

import io
import os
import sys
from collections.abc import Sequence

from convexclf.cli.arguments import parser
from convexclf.cli.progress import Progress
from convexclf.errors import ConvexClfError

INTERRUPTED, BROKEN_PIPE = 130, 141  # As a shell reports those signals.


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A narrow code page cannot spell ξ or a user's labels.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    options = parser().parse_args(arguments)
    try:
        from convexclf.cli.commands import run
        from convexclf.report.text import for_terminal

        try:
            with Progress() as progress:
                output = run(options, progress)
        except ConvexClfError as error:
            print(for_terminal(f"convexclf: {error}"), file=sys.stderr)
            return error.exit_code
        for text, stream in ((output.remarks, sys.stderr), (output.text, sys.stdout)):
            if text:
                print(for_terminal(text), file=stream, flush=True)
    except KeyboardInterrupt:
        print("convexclf: interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    return output.exit_code
