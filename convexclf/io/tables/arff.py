"""Weka's ARFF, dense or sparse, parsed by liac-arff."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import arff
import numpy as np
import pandas as pd
from scipy import sparse

from convexclf.errors import InputError
from convexclf.io.options import ReadOptions
from convexclf.io.tables.grid import Grid, check_size, column_names, sparse_grid
from convexclf.io.tables.source import Source
from convexclf.rows import Array

HEAD_BYTES = 2**17  # The comments above some public files run to pages.
NUMBER = "NUMERIC"

_START = re.compile(rb"@relation\s.*?[\r\n]\s*@attribute\s", re.IGNORECASE | re.DOTALL)
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_BEFORE_A_COMMENT = re.compile(rf"""(?:{_QUOTED}|[^%])*+""")
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
# liac-arff would cut the decimals off an integer, which to Weka is any number, and it knows no dates.
_TYPES = {"numeric": NUMBER, "real": NUMBER, "integer": NUMBER, "string": "STRING", "date": "STRING"}


def is_arff(data: bytes) -> bool:
    return _START.search(data, 0, HEAD_BYTES) is not None


@dataclass
class _Lines:
    """A file's lines in the spelling that liac-arff takes. It remembers which ones it has handed over."""

    texts: list[str]
    numbers: list[int] = field(default_factory=list)

    def __iter__(self) -> Iterator[str]:
        for number, text in enumerate(self.texts, 1):
            if "%" in text and (kept := _BEFORE_A_COMMENT.match(text)):
                text = kept[0]
            if text := text.strip():
                self.numbers.append(number)
                yield _declaration(text) if text.startswith("@") else _with_commas(text)


def _with_commas(text: str) -> str:
    """Tabs may divide a dense row's values."""
    return text if "," in text or text.startswith("{") else re.sub(r"\t+", ",", text)


def _declaration(text: str) -> str:
    if (found := _ATTRIBUTE.fullmatch(text)) is None:
        return "@relation data" if text.lower().startswith("@relation") else text
    name, kind = found.groups()
    return f"@attribute {name} {_TYPES.get(re.split(r'[^a-z]', kind.lower())[0], kind)}"


def read_arff(source: Source, options: ReadOptions) -> Grid:
    """A nominal attribute is a category, also if its values are numbers. A file of sparse rows stays sparse."""
    texts = re.split(r"\r\n?|\n", source.data.decode())
    is_sparse = all(text.lstrip().startswith("{") for text in _Lines(texts) if not text.startswith("@"))
    lines = _Lines(texts)
    try:
        found = arff.load(lines, return_type=arff.LOD if is_sparse else arff.DENSE)
    except (arff.ArffException, ValueError) as error:
        raise _refusal(error, lines) from None
    if not (rows := found["data"]):
        raise InputError("there are no rows below @data: check the file")
    names = column_names([name for name, _ in found["attributes"]])
    kinds = [kind for _, kind in found["attributes"]]
    grid = (_of_sparse if is_sparse else _of_dense)(names, kinds, rows, np.array(lines.numbers[-len(rows) :]))
    return replace(grid, notes=source.notes)


def _of_dense(names: tuple[str, ...], kinds: list[Any], rows: list[list[Any]], lines: Array) -> Grid:
    check_size(len(rows), len(names))
    return Grid(names, dict(zip(names, map(_series, zip(*rows, strict=True), kinds), strict=True)), lines)


def _of_sparse(names: tuple[str, ...], kinds: list[Any], rows: list[dict[int, Any]], lines: Array) -> Grid:
    """An entry that is left out is 0, or a nominal attribute's first value."""
    is_number = [kind in (NUMBER, ["0", "1"]) for kind in kinds]
    cells = {
        name: _series([row.get(j, kind[0] if isinstance(kind, list) else None) for row in rows], kind)
        for j, (name, kind) in enumerate(zip(names, kinds, strict=True))
        if not is_number[j]
    }
    entries = [(i, j, value) for i, row in enumerate(rows) for j, value in row.items() if is_number[j]]
    i, j, values = np.array(entries, dtype=float).reshape(-1, 3).T
    matrix = sparse.csr_array((values, (i.astype(int), j.astype(int))), (len(rows), len(names)))
    return sparse_grid(names, cells, matrix[:, is_number], lines)


def _series(values: Any, kind: Any) -> Any:
    """A nominal attribute of 0 and 1 is its own indicator."""
    if kind == NUMBER or (isinstance(kind, list) and set(kind) == {"0", "1"}):
        return pd.Series(np.array(values, dtype=float))
    return pd.Series(values, dtype="category" if isinstance(kind, list) else object)


def _refusal(error: Exception, lines: _Lines) -> InputError:
    faults: dict[type[Exception], str] = {
        arff.BadNominalValue: "holds a value that its @attribute does not list",
        arff.BadNumericalValue: "holds text where its @attribute is numeric",
        arff.BadDataFormat: "does not have one value for each @attribute",
        arff.BadAttributeType: "declares a type that is not numeric, nominal, string or date",
        arff.BadAttributeName: "repeats the name of an @attribute",
    }
    line = lines.numbers[-1] if lines.numbers else 1
    fault = faults.get(type(error), "does not follow the format, or gives its row a weight in braces")
    return InputError(f"line {line} of this ARFF file {fault} ({lines.texts[line - 1].strip()[:80]!r}): correct it")
