"""How to read a file, and the flags that say so. `--help` imports this, so it needs only the standard library."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from os import PathLike
from typing import Any

FORMATS = ("table", "libsvm", "arff", "xlsx", "xls", "ods", "parquet", "npz", "npy", "mat")
REPEATED = ("drop", "missing")


@dataclass(frozen=True, repr=False)
class ReadOptions:
    """How to read a file. Each field is also a flag of the command, as `drop_missing` is ``--drop-missing``.

    A column is given by its name, or by its position from 1. None leaves a choice to the file.

    Args:
        label: The column of classes. By default it is the last that has no other role.
        drop: The columns to leave out.
        categorical: Columns of numbers, dates or mixed cells to make indicators of.
        drop_missing: Whether to leave out the rows that lack a value.
        positive: The positive class. By default it is the last in sorted order.
        classes: The two classes to keep, the positive one last.
        weight: The column of the rows' weights.
        standardize: Whether to give each feature mean 0 and standard deviation 1.
        format: The kind of file, such as ``"table"`` or ``"libsvm"``.
        encoding: The text's encoding, such as ``"cp1251"``.
        separator: The character between cells, ``"tab"`` or ``"space"``.
        decimal: The decimal mark. The other mark may then group thousands.
        header: Whether the first row names the columns.
        skip_rows: How many lines to ignore at the top.
        sheet: A workbook's sheet, by its name or position.
        first_index: The index of a LIBSVM file's first feature, 0 or 1.
        offset: For logistic regression, the column that is added to each row's score.
        probabilities: In place of a label, a column of probabilities for each class.
        labels: The path of a second file that holds the labels.
        trials: For binomial counts, the column of each row's trials. The label then counts its successes.
        missing: Further texts that mark a missing value, such as ``"unknown"``.

    Example:
        >>> import convexclf as cc
        >>> cc.ReadOptions(label="survived", drop=("name", "1"))
        ReadOptions(label='survived', drop=('name', '1'))
    """

    label: str | None = None
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    drop_missing: bool = False
    positive: str | None = None
    classes: tuple[str, ...] | None = None
    weight: str | None = None
    standardize: bool = False
    format: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None
    skip_rows: int = 0
    sheet: str | None = None
    first_index: int | None = None
    offset: str | None = None
    probabilities: tuple[str, ...] = ()
    labels: str | PathLike[str] | None = None
    trials: str | None = None
    missing: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in ("drop", "categorical", "probabilities", "missing"):  # One name is not a sequence of letters.
            given = getattr(self, name)
            object.__setattr__(self, name, tuple(map(str, [given] if isinstance(given, str | int) else given)))
        for name in ("label", "weight", "offset", "trials"):
            if isinstance(given := getattr(self, name), int):
                object.__setattr__(self, name, str(given))

    def __repr__(self) -> str:
        return f"ReadOptions({', '.join(f'{name}={value!r}' for name, value in self._beyond(ReadOptions()).items())})"

    @property
    def columns(self) -> list[str]:
        """Every column that an option names."""
        single = (self.label, self.weight, self.offset, self.trials)
        return [name for name in (*single, *self.probabilities, *self.drop, *self.categorical) if name]

    def _beyond(self, other: ReadOptions) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value != getattr(other, name)}

    def mended(self, mends: Iterable[Mapping[str, Any]]) -> ReadOptions:
        """With these values. Those of a flag that can be repeated are added to the ones that it has."""
        options = self
        for mend in mends:
            added = {name: (*getattr(options, name), *mend.get(name, ())) for name in REPEATED}
            options = replace(options, **{**mend, **{name: tuple(dict.fromkeys(own)) for name, own in added.items()}})
        return options

    def flags_beyond(self, given: ReadOptions) -> list[str]:
        """The words to add to a command that has the `given` options, so that it has these."""
        words: list[str] = []
        for name, value in self._beyond(given).items():
            flag = f"--{name.replace('_', '-')}"
            if name in REPEATED:
                words += [word for each in value if each not in getattr(given, name) for word in _flagged(flag, each)]
            elif name == "classes":
                words += [flag, *value]
            else:
                words += [flag] if value is True else _flagged(flag, value)
        return words

    @classmethod
    def from_arguments(cls, namespace: Namespace) -> ReadOptions:
        """The options among parsed arguments. Flags that the parser lacks keep their defaults."""
        given = {field.name: getattr(namespace, field.name, None) for field in fields(cls)}
        given = {name: tuple(value) if isinstance(value, list) else value for name, value in given.items()}
        return cls(**{name: value for name, value in given.items() if value is not None})


DEFAULTS = ReadOptions()


def _flagged(flag: str, value: str) -> list[str]:
    return [f"{flag}={value}"] if value.startswith("-") else [flag, value]


def add_file_options(parser: ArgumentParser) -> None:
    """The flags that say how to parse a file."""
    add = parser.add_argument_group("reading the file (found from its contents unless given)").add_argument
    add("--labels", metavar="FILE", help="take the labels from this second file, which has one for each row")
    add("--drop-missing", action="store_true", help="leave out rows with a missing value")
    add("--missing", metavar="TEXT", action="append", help="read this text as a missing value too (repeatable)")
    add("--format", choices=FORMATS, help="the kind of file")
    add("--encoding", metavar="NAME", help="the text encoding, such as cp1251")
    add("--separator", metavar="CHAR", help="what divides the cells: a character, 'tab' or 'space'")
    add("--decimal", choices=(".", ","), metavar="MARK", help="'.' or ','; the other mark may then group thousands")
    add("--header", action="store_true", default=None, help="the first row names the columns")
    add("--no-header", action="store_false", default=None, dest="header", help="the first row is data")
    add("--skip-rows", type=int, metavar="N", help="ignore the first N lines")
    add("--sheet", metavar="NAME", help="the workbook's sheet: a name or a 1-based position")
    add("--first-index", type=int, choices=(0, 1), help="the index of a LIBSVM file's first feature")


def add_column_options(parser: ArgumentParser) -> None:
    """The flags that say what the columns mean."""
    add = parser.add_argument_group("columns (COL is a name or a 1-based position)").add_argument
    add("--label", metavar="COL", help="the column of classes, or of probabilities (default: the last)")
    add("--probabilities", nargs="+", metavar="COL", help="in place of a label, a column of probabilities per class")
    add("--drop", metavar="COL", action="append", help="leave out a column (repeatable)")
    add("--categorical", metavar="COL", action="append", help="turn a column into indicators (repeatable)")
    add("--positive", metavar="LABEL", help="the positive class (default: the last in sorted order)")
    add("--classes", nargs=2, metavar=("A", "B"), help="keep only these two classes; B is the positive one")
    add("--weight", metavar="COL", help="the column of row weights")
    add("--trials", metavar="COL", help="for logistic, the column of trials; the label then counts the successes")
    add("--offset", metavar="COL", help="for logistic, a column that is added to each row's score")
    add("--standardize", action="store_true", help="give each feature mean 0 and standard deviation 1")
