"""The command line. Nothing heavy is imported until the arguments have been parsed."""

import contextlib
import io
import os
import shlex
import sys
import traceback
import warnings
from argparse import Namespace
from collections.abc import Sequence
from typing import TextIO

from convexclf import progress
from convexclf.cli.arguments import parser
from convexclf.cli.cluster import connected
from convexclf.errors import ConvexClfError, InputError
from convexclf.io.options import ReadOptions
from convexclf.io.troubles import Troubles

# As a shell reports those signals.
INTERRUPTED = 130
BROKEN_PIPE = 141
FAILED = ConvexClfError.exit_code  # Python's own code for a crash is 1, which here means "not optimal".


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # A narrow code page cannot spell ξ or a user's labels.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    words = list(sys.argv[1:] if arguments is None else arguments)
    options = parser().parse_args(words)
    try:
        return _run(options, words)
    except KeyboardInterrupt:
        return _report("convexclf: interrupted", INTERRUPTED)
    except BrokenPipeError:  # The reader, such as `head`, has all that it wants.
        _discard(sys.stdout)
        return BROKEN_PIPE
    except MemoryError:
        return _report("convexclf: out of memory: use fewer rows or columns", FAILED)
    except Exception:
        return _report(f"{traceback.format_exc()}convexclf: this is a fault in convexclf, and no verdict", FAILED)


def _run(options: Namespace, words: list[str]) -> int:
    from convexclf.cli.commands import run
    from convexclf.report.text import for_terminal

    try:
        # The command owns its process, so it may keep libraries' warnings and SCS's remarks out of the result.
        with (
            progress.stage("reading"),
            warnings.catch_warnings(action="ignore"),
            contextlib.redirect_stdout(sys.stderr),
            connected(getattr(options, "scheduler", None)),
        ):
            output = run(options)
    except ConvexClfError as error:
        if isinstance(error, Troubles) and error.options is not None:
            error.command = _with_flags(words, error.options.flags_beyond(ReadOptions.from_arguments(options)))
        return _report(for_terminal(f"convexclf: {error}"), error.exit_code)
    if output.remarks:
        _report(for_terminal(output.remarks), output.exit_code)
    try:
        if output.text:
            print(for_terminal(output.text), flush=True)
    except BrokenPipeError:
        raise
    except OSError as error:
        _discard(sys.stdout)
        return _report(f"convexclf: cannot write the result: {error.strerror}", InputError.exit_code)
    return output.exit_code


def _with_flags(words: list[str], flags: list[str]) -> str:
    """The command that was typed, with more flags."""
    end = words.index("--") if "--" in words else len(words)
    return shlex.join(["convexclf", *words[:end], *flags, *words[end:]])


def _report(message: str, exit_code: int) -> int:
    """Print on stderr. If even that fails, the exit code still says what happened."""
    try:
        print(message, file=sys.stderr, flush=True)
    except OSError:
        _discard(sys.stderr)
    return exit_code


def _discard(stream: TextIO) -> None:
    """Or Python would try to flush the stream again as it exits, and change the exit code."""
    with contextlib.suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
