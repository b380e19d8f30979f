"""A script or a notebook, as the source of one program."""

import ast
import json
import re
import tokenize
from pathlib import Path

from convexclf.errors import InputError
from convexclf.running.source import Source

CELL = "# %% cell "
MAGIC = re.compile(r"(\s*)((\w+\s*=\s*)?[%!].*|\?.*|[\w.]+\?\??)")
TIMING = re.compile(r"(\s*)%time\s+(.+)")
PROVIDED = {"display": "display = print", "get_ipython": "from unittest.mock import MagicMock as get_ipython"}
"""Stand-ins for the names that IPython defines."""
TIMED = ("%%time", "%%capture")  # The cell magics whose body is Python.


def script_in(path: Path) -> Source:
    """A notebook's code cells are joined, each under a comment with its number."""
    is_notebook = path.suffix.lower() == ".ipynb"
    try:
        if is_notebook:
            text = _joined(json.loads(path.read_bytes())["cells"])
        else:
            with tokenize.open(path) as stream:
                text = stream.read()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, SyntaxError, LookupError, TypeError):
        kind = "a notebook" if is_notebook else "Python source, in UTF-8 or the encoding that it declares"
        raise InputError(f"{path} is not {kind}") from None
    return Source(str(path.absolute()), text)


def _joined(cells: list[dict[str, str]]) -> str:
    parts = []
    for number, cell in enumerate(cells, start=1):
        text = "".join(cell["source"]).replace("\r\n", "\n")
        if cell["cell_type"] == "code" and (not text.startswith("%%") or text.startswith(TIMED)):
            parts.append(f"{CELL}{number}\n" + _as_python(text) + "\n")
    joined = "".join(parts)
    return "".join(f"{line}\n" for name, line in PROVIDED.items() if f"{name}(" in joined) + joined


def _as_python(cell: str) -> str:
    """Only a line that Python refuses can be a magic, since one that goes on a statement may also begin with %."""
    lines = cell.split("\n")
    while (number := _first_refused(lines)) is not None:
        if timed := TIMING.fullmatch(lines[number]):
            lines[number] = timed.expand(r"\1\2")
        elif magic := MAGIC.fullmatch(lines[number]):
            lines[number] = magic.expand(r"\1pass  # \2")
        else:
            break
    return "\n".join(lines)


def _first_refused(lines: list[str]) -> int | None:
    """A line that cannot even be split into tokens is reported before any other."""
    try:
        ast.parse("\n".join(lines))
    except SyntaxError as error:
        return min(error.lineno or 1, len(lines)) - 1
    return None


def in_a_cell(source: Source, line: int) -> tuple[int, int] | None:
    """The cell that holds a line of a joined notebook, and the line's number there."""
    starts = [number for number, text in enumerate(source.lines[:line], start=1) if text.startswith(CELL)]
    if not starts or not source.file.lower().endswith(".ipynb"):
        return None
    return int(source.lines[starts[-1] - 1].removeprefix(CELL)), line - starts[-1]


def by_cells(source: Source, text: str) -> str:
    """With each line of a joined notebook that the text names given by its cell."""

    def place(match: re.Match[str]) -> str:
        cell = in_a_cell(source, int(match[1]))
        return match[0] if cell is None else f"cell {cell[0]}, line {cell[1]}"

    return re.sub(r"\bline (\d+)", place, text)
