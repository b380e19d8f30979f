"""How to read a file, and the flags that say so. `--help` imports this, so it needs only the standard library."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from dataclasses import dataclass, fields

FORMATS = ("table", "libsvm", "xlsx", "parquet", "npz")


@dataclass(frozen=True)
class ReadOptions:
    """A column is a name or a 1-based position. None leaves a choice to the file."""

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

    @classmethod
    def from_arguments(cls, namespace: Namespace) -> ReadOptions:
        """The options among parsed arguments. Flags that the parser lacks keep their defaults."""
        given = {field.name: getattr(namespace, field.name, None) for field in fields(cls)}
        given = {name: tuple(value) if isinstance(value, list) else value for name, value in given.items()}
        return cls(**{name: value for name, value in given.items() if value is not None})


DEFAULTS = ReadOptions()


def add_file_options(parser: ArgumentParser) -> None:
    """The flags that say how to parse a file."""
    add = parser.add_argument_group("reading the file (found from its contents unless given)").add_argument
    add("--drop-missing", action="store_true", help="leave out rows with a missing value")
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
    add("--offset", metavar="COL", help="for logistic, a column that is added to each row's score")
    add("--standardize", action="store_true", help="give each feature mean 0 and standard deviation 1")
