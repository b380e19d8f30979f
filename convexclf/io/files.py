"""Read a file for training or for prediction."""

import os
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from convexclf.io.encoding import Encoding
from convexclf.io.features.prediction import Features, build_features
from convexclf.io.features.training import Table, build_table
from convexclf.io.options import DEFAULTS, ReadOptions
from convexclf.io.tables.formats import frame_grid, read_folder, read_grid
from convexclf.io.tables.grid import Grid
from convexclf.io.tables.source import PathLike, load, reading

__all__ = ["Features", "Table", "read_features", "read_table", "table_from_frame"]


def read_table(path: PathLike, options: ReadOptions = DEFAULTS) -> Table:
    """Training data from a file in any supported format.

    For example, `read_table("heart.csv", ReadOptions(label="chd", drop=("id",))).dataset`.
    """
    single = (options.label, options.weight, options.offset)
    known = [name for name in (*single, *options.probabilities, *options.drop, *options.categorical) if name]
    with reading(path):
        return build_table(_grid(path, options, known), options)


def read_features(path: PathLike, encoding: Encoding, options: ReadOptions = DEFAULTS) -> Features:
    """The rows of a file as the features that `encoding` records. Columns are matched by name where both have names."""
    if options.first_index is None:
        options = replace(options, first_index=encoding.first_index)
    with reading(path):
        grid = _grid(path, options, encoding.columns if encoding.named else ())
        return build_features(grid, encoding, options)


def table_from_frame(frame: Any, options: ReadOptions = DEFAULTS) -> Table:
    """Training data from a pandas data frame. Its `lines` count the rows from 1."""
    return build_table(frame_grid(frame), options)


def _grid(path: PathLike, options: ReadOptions, known: Collection[str]) -> Grid:
    return read_folder(path) if os.path.isdir(path) else read_grid(load(path), options, known)
