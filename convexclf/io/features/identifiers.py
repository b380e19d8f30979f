"""Columns that only tell the rows apart, and so make poor features."""

import re

import numpy as np

from convexclf.io.features.columns import ID_ROWS, Column
from convexclf.io.tables.grid import unnamed
from convexclf.rows import Array

SAMPLE = 1_000  # The first rows show an id as well as all of them do.
MOSTLY = 0.75  # An id repeats where a subject was seen twice, and is out of order where files were joined.
ID_NAMES = {"id", "index", "row names", "rownames", "unnamed 0"}
SUBJECTS = {"sample", "case", "record", "subject", "patient", "customer", "serial", "row"}
_ID_HEADING = re.compile(rf"(.* )?(id|no|nr|code|key)|(.* )?({'|'.join(SUBJECTS)}|id|code) number|{'|'.join(SUBJECTS)}")


def _words(name: str) -> str:
    """`PassengerId` and `passenger_id` are both "passenger id"."""
    return " ".join(re.findall(r"[a-z]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def is_headed_as_an_id(name: str) -> bool:
    return _words(name) in ID_NAMES or _ID_HEADING.fullmatch(_words(name)) is not None


def is_row_id(name: str, column: Column) -> bool:
    """Whole numbers that hardly repeat are usually a measurement, so an id must show a second sign.

    Its heading says so, or it counts the rows, or it stands first without a heading and rises.
    """
    head = column.values[:SAMPLE]
    head = head[~np.isnan(head)] if head.ndim == 1 else head[:0].ravel()
    distinct = len(np.unique(head))
    if not len(head) or (head != head.round()).any() or distinct < MOSTLY * len(head):
        return False
    if len(head) < ID_ROWS:
        return _words(name) in ID_NAMES
    if column.levels is not None or is_headed_as_an_id(name):
        return True
    is_counting = np.mean(np.diff(head) == 1) >= MOSTLY or distinct == len(head) == np.ptp(head) + 1
    return bool(is_counting or (name == unnamed(0) and _is_rising(head)))


def _is_rising(values: Array) -> bool:
    """As numbers, or as text."""
    texts = np.array([f"{value:.0f}" for value in values])
    return any(np.mean(each[1:] >= each[:-1]) >= MOSTLY for each in (values, texts))
