"""Read a file for training or for prediction."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from convexclf.data.encoding import Encoding
from convexclf.io.features.prediction import Features, build_features
from convexclf.io.features.targets import ANY_TARGETS, Needs
from convexclf.io.features.training import Table, build_table
from convexclf.io.options import DEFAULTS, ReadOptions
from convexclf.io.tables.formats import read_grid
from convexclf.io.tables.grid import Grid, frame_grid
from convexclf.io.tables.label_files import with_labels
from convexclf.io.tables.parquet import read_folder
from convexclf.io.tables.source import PathLike, Source, load, reading
from convexclf.io.troubles import NoGoodOptions, read_or_explain

__all__ = ["Features", "Table", "read_features", "read_for_model", "read_table", "table_from_frame"]


def read_table(path: PathLike, options: ReadOptions = DEFAULTS) -> Table:
    """Read training data from a file in any supported format, which is found from its contents.

    Args:
        path: The file, or a folder of Parquet files.
        options: Which column is the label, which to leave out, and whatever else the file leaves open.

    Returns:
        A table whose `dataset` stands for X, y and the weights in any problem. It also has each row's line in the file
        (`lines`), the `encoding` that `save_model` takes, and `notes` on what was done.

    Raises:
        InputError: If the file cannot be read as it is. The message lists all its troubles. Where options can get past
            them, it ends with those, and the error has them as `options`.

    Example:
        >>> import convexclf as cc
        >>> from pathlib import Path
        >>> _ = Path("trial.csv").write_text("cured,dose,site\\nno,1,east\\nyes,3,west\\nyes,4,east")
        >>> cc.read_table("trial.csv", cc.ReadOptions(label="cured")).dataset.features
        ('dose', 'site=west')
    """
    return read_for_model(path, options, ANY_TARGETS)


def read_for_model(
    path: PathLike, options: ReadOptions, needs: Needs, state: Callable[[Table], object] = lambda table: None
) -> Table:
    """Training data for a model that takes only some targets, so that other ones count among the file's troubles.

    Options are suggested only if `state` can state the problem on the table that they give.
    """

    def read(own: ReadOptions, is_mending: bool) -> Table:
        if own.trials != options.trials and needs.classes:  # They would need another model too.
            raise NoGoodOptions
        grid = parse(own, own.columns)
        table = build_table(grid, own, needs, is_strict=is_mending)
        loses_more = any(
            getattr(own, name) != getattr(options, name) for name in ("classes", "drop_missing", "missing")
        )
        if loses_more and options.classes is None and 2 * len(table.lines) < len(grid.lines):
            raise NoGoodOptions
        if is_mending:
            state(table)
        return table

    with reading(path):
        parse = _parser(path, options)
        return read_or_explain(read, options)


def read_features(path: PathLike, encoding: Encoding, options: ReadOptions = DEFAULTS) -> Features:
    """The rows of a file as the features that `encoding` records. Columns are matched by name where both have names."""

    def read(own: ReadOptions, is_mending: bool) -> Features:
        first_index = encoding.first_index if own.first_index is None else own.first_index
        grid = parse(replace(own, first_index=first_index), encoding.columns if encoding.named else ())
        return build_features(grid, encoding, own)

    with reading(path):
        parse = _parser(path, options)
        return read_or_explain(read, options)


def table_from_frame(frame: Any, options: ReadOptions = DEFAULTS, needs: Needs = ANY_TARGETS) -> Table:
    """Training data from a pandas data frame. Its `lines` count the rows from 1."""
    return build_table(frame_grid(frame).without(options.missing), options, needs)


def _parser(path: PathLike, given: ReadOptions) -> Callable[[ReadOptions, Iterable[str]], Grid]:
    """Parses under any options, given the names that a header may have. A pipe can be loaded only once."""
    source = None if os.path.isdir(path) else load(path)
    labels: Source | None = None
    if given.labels is not None:
        with reading(given.labels):
            labels = load(given.labels)

    def parse(options: ReadOptions, known: Iterable[str]) -> Grid:
        grid = read_folder(path) if source is None else read_grid(replace(source, known=tuple(known)), options)
        return (grid if labels is None else with_labels(grid, labels, options)).without(options.missing)

    return parse
