"""What one cell says: a number, a missing value or a word."""

import math
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from numbers import Real
from typing import TypeAlias
from unicodedata import normalize

from convexclf.data.given import EXACT_INTEGER
from convexclf.errors import InputError

Value: TypeAlias = int | float | str

MISSING = frozenset({"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})
MISSING_NUMBER = MISSING | {"none", "-", "--", "–", "—", "."}  # Among words, these can be real levels.
LABEL_NAMES = frozenset(
    {
        "y",
        "label",
        "labels",
        "class",
        "classes",
        "target",
        "targets",
        "gnd",
        "outcome",
        "response",
        "diagnosis",
        "species",
    }
)

_NUMBER = {
    mark: re.compile(rf"[+-]?(?:(?:\d+[{mark}]?\d*|[{mark}]\d+)(?:e[+-]?\d+)?|inf|infinity)", re.IGNORECASE | re.ASCII)
    for mark in ".,"
}
_GROUPED = {
    mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(?:[{other}'’\s]\d{{3}})+(?:[{mark}]\d*)?") for mark, other in (".,", ",.")
}
# Amounts, percentages, measures with a unit, dates and times, which would make poor indicator columns.
_DRESSED = re.compile(
    r"[-+−(<>]?(?:[$€£¥]|(?:USD|EUR|GBP|CHF))?\s?[-+−]?\d[\d.,'’\s]*(?:[eE][+-]?\d+)?(?:[%$€£¥)-]|(?<=\s)[^\W\d]{1,3})?"
    r"|\d{1,4}([-/. ])\w{1,9}\1\d{1,4}(?:[ T].*)?|\d\d?:\d\d.*"
)


def number(cell: object, decimal: str = ".", *, grouped: bool = False) -> float | None:
    """The correctly rounded number in a cell, or None. `grouped` allows thousands separators."""
    if isinstance(cell, int):  # Through text, so that a huge one overflows to infinity as a decimal does.
        return None if isinstance(cell, bool) else float(str(cell))
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, (float, Real, Decimal)) else None
    text = cell.strip().replace("−", "-")
    if _NUMBER[decimal].fullmatch(text):
        return float(text.replace(",", "."))
    if grouped and _GROUPED[decimal].fullmatch(text):
        return float(re.sub(rf"[^\d{decimal}+-]", "", text).replace(",", "."))
    return None


def looks_numeric(text: str) -> bool:
    """Whether a cell is a number under some convention, or a number with a sign or unit attached."""
    return any(number(text, mark) is not None for mark in ".,") or _DRESSED.fullmatch(text.strip()) is not None


def is_word(text: str) -> bool:
    """Whether a cell is neither a number nor missing."""
    return text.strip().casefold() not in MISSING_NUMBER and not looks_numeric(text)


def tidy(cell: object) -> str:
    """A cell's text without padding, doubled spaces or invisible marks."""
    return " ".join(normalize("NFC", str(cell)).replace("\u200b", "").replace("\ufeff", "").split())


def whole(value: float) -> int | float:
    """A whole number as an int."""
    return int(value) if math.isfinite(value) and value == int(value) and abs(value) <= EXACT_INTEGER else value


def key(cell: object) -> str:
    """What two spellings of one label, level or name share: `+1` and `1.0`, or `Yes` and ` yes.`."""
    value = number(cell)
    return normalize("NFKC", tidy(cell)).casefold().removesuffix(".") if value is None else str(whole(value))


def place_of(label: object, known: Sequence[object]) -> int | None:
    """The place of the known label that is spelt as this one is, or else of the only one that shares its key."""
    exact = [place for place, own in enumerate(known) if isinstance(label, str) and own == label]
    alike = exact or [place for place, own in enumerate(known) if key(own) == key(label)]
    return alike[0] if len(alike) == 1 else None


def number_style(cells: Iterable[tuple[int, str]], separator: str) -> tuple[str, bool]:
    """The decimal mark that most of the (line, text) cells show, and whether any plainly groups its thousands.

    A file that shows only forms like 1,234 is refused.
    """
    grouped = set()
    votes = {".": 0, ",": 0}
    doubtful: dict[str, tuple[int, str]] = {}
    for line, text in cells:
        for mark, other in (".,", ",."):
            if mark in text and number(text, mark, grouped=True) is not None:
                if number(text, other, grouped=True) is None:
                    votes[mark] += 1
                    if number(text, mark) is None:
                        grouped.add(mark)
                else:
                    doubtful.setdefault(mark, (line, text.strip()))
    # Semicolons come from places where a point groups thousands.
    if not any(votes.values()) and (doubt := doubtful.get(",") or (separator == ";" and doubtful.get("."))):
        raise InputError(
            f"line {doubt[0]} holds {doubt[1]!r}, whose mark may be a decimal mark or may group thousands",
            advice="give --decimal , or --decimal .",
            mend={"decimal": "," if separator == ";" else "."},
        )
    decimal = "," if votes[","] > votes["."] else "."
    return decimal, decimal in grouped
