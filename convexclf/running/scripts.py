"""A script or a notebook, as the source of one program."""

import json
import re
import tokenize
from pathlib import Path

from convexclf.errors import InputError
from convexclf.running.source import Source

CELL = "# %% cell "
MAGIC = re.compile(r"^(\s*)((\w+\s*=\s*)?[%!][A-Za-z%].*|\?.*|[\w.]+\?\??)$", re.MULTILINE)
TIMED = ("%%time", "%%capture")  # The cell magics whose body is Python.


def script_in(path: Path) -> Source:
    """A notebook's code cells are joined, each under a comment with its number."""
    try:
        if path.suffix == ".ipynb":
            text = _joined(json.loads(path.read_bytes())["cells"])
        else:
            with tokenize.open(path) as stream:
                text = stream.read()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, SyntaxError, LookupError, TypeError):
        kind = "a notebook" if path.suffix == ".ipynb" else "Python source, in UTF-8 or the encoding that it declares"
        raise InputError(f"{path} is not {kind}") from None
    return Source(str(path.absolute()), text)


def _joined(cells: list[dict[str, str]]) -> str:
    parts = []
    for number, cell in enumerate(cells, start=1):
        text = "".join(cell["source"]).replace("\r\n", "\n")
        if cell["cell_type"] == "code" and (not text.startswith("%%") or text.startswith(TIMED)):
            parts.append(f"{CELL}{number}\n" + MAGIC.sub(r"\1pass  # \2", text) + "\n")
    return "".join(parts)


def in_a_cell(source: Source, line: int) -> tuple[int, int] | None:
    """The cell that holds a line of a joined notebook, and the line's number there."""
    starts = [number for number, text in enumerate(source.lines[:line], start=1) if text.startswith(CELL)]
    if not starts or not source.file.endswith(".ipynb"):
        return None
    return int(source.lines[starts[-1] - 1].removeprefix(CELL)), line - starts[-1]
