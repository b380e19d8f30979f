"""The LIBSVM format, `label index:value ...`, parsed by scikit-learn."""

import io
import re
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from convexclf.errors import InputError
from convexclf.io.options import ReadOptions
from convexclf.io.tables.grid import MAX_INDEX, Grid
from convexclf.io.tables.source import Source

LABEL = "label"

_ROW = re.compile(rb"(?:[^\s,;:]+|[\d,]+)\s+(?:qid:\d+\s+)?\d+:[^\s:,;]+(?:\s+\d+:|$)")


def is_libsvm(data: bytes) -> bool:
    """Whether most of the first lines that hold more than a label go on with `index:value` pairs."""
    rows = [line.partition(b"#")[0].strip() for line in data[: 2**16].splitlines()]
    matches = [bool(_ROW.match(row)) for row in rows if row and not re.fullmatch(rb"[-+.\d]+", row)]
    return 2 * sum(matches) > len(matches)


def read_libsvm(source: Source, options: ReadOptions) -> Grid:
    """Parse a file. Features are named by their index in it, which starts at 1 unless a 0 occurs."""
    numbered = list(enumerate(source.data.splitlines(), 1))[options.skip_rows :]
    kept = {line: row for line, text in numbered if (row := text.partition(b"#")[0].strip())}
    if not kept:
        raise InputError("there are no rows: check the file")
    lines = np.array(list(kept))
    rows = list(kept.values())
    try:
        X, y = _parse(rows)
    except (ValueError, OverflowError):
        raise _first_fault(rows, list(kept)) from None
    first_index = int(0 not in X.indices) if options.first_index is None else options.first_index
    for bad, fault in (
        (X.indices < first_index, "but indices start at 1: number the features as in training, or give --first-index"),
        (~np.isfinite(X.data), "whose value is not a finite number: correct it"),
    ):
        if bad.any():
            entry = np.argmax(bad)
            line = lines[np.searchsorted(X.indptr, entry, side="right") - 1]
            raise InputError(f"line {line} has index {X.indices[entry]}, {fault}")
    matrix = sparse.csr_array(X)[:, first_index:]
    names = (LABEL, *(f"x{j}" for j in range(first_index, X.shape[1])))
    return Grid(names, {LABEL: pd.Series(y)}, lines, False, LABEL, matrix, first_index, notes=source.notes)


def _parse(rows: list[bytes]) -> Any:
    from sklearn.datasets import load_svmlight_file  # Half a second that other formats need not wait.

    X, y = load_svmlight_file(io.BytesIO(b"\n".join(rows)), zero_based=True)
    if X.shape[1] > MAX_INDEX + 1:
        raise OverflowError
    return X, y


def _first_fault(rows: list[bytes], lines: list[int]) -> InputError:
    """scikit-learn does not say where it failed, so find the row by halving."""
    low = 0
    high = len(rows)
    fault = ""
    while low < high:
        middle = (low + high) // 2
        try:
            _parse(rows[low : middle + 1])
            low = middle + 1
        except OverflowError:
            high = middle
            fault = f"has an index over the limit of {MAX_INDEX:,}: number the features 1, 2, 3, ..."
        except ValueError as error:
            high = middle
            fault = f"is not LIBSVM ({error}): write a numeric label, then index:value by rising index"
    return InputError(f"line {lines[low]} {fault}")
