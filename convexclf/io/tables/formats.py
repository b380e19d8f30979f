"""Any supported file becomes a grid, through the reader for its format."""

from collections.abc import Callable

from convexclf.errors import check_choice
from convexclf.io.options import FORMATS, ReadOptions
from convexclf.io.tables.arff import is_arff, read_arff
from convexclf.io.tables.delimited import read_delimited
from convexclf.io.tables.detection import binary_format, refuse_other_formats
from convexclf.io.tables.grid import Grid
from convexclf.io.tables.libsvm import is_libsvm, read_libsvm
from convexclf.io.tables.named_arrays import read_mat, read_npy, read_npz
from convexclf.io.tables.parquet import read_parquet
from convexclf.io.tables.source import Source, as_utf8
from convexclf.io.tables.workbooks import read_workbook

Reader = Callable[[Source, ReadOptions], Grid]

BINARY: dict[str, Reader] = {
    "xlsx": read_workbook,
    "xls": read_workbook,
    "ods": read_workbook,
    "parquet": read_parquet,
    "npz": read_npz,
    "npy": read_npy,
    "mat": read_mat,
}
TEXT: dict[str, Reader] = {"table": read_delimited, "libsvm": read_libsvm, "arff": read_arff}


def read_grid(source: Source, options: ReadOptions) -> Grid:
    if options.format is not None:
        check_choice("--format", options.format, FORMATS)
    if (kind := options.format or binary_format(source.data)) in BINARY:
        return BINARY[kind](source, options)
    if kind is None:
        refuse_other_formats(source.data)
    text = as_utf8(source, options.encoding)
    return TEXT[kind or _text_format(text.data, options)](text, options)


def _text_format(data: bytes, options: ReadOptions) -> str:
    if is_arff(data):
        return "arff"
    return "libsvm" if options.separator is None and is_libsvm(data) else "table"
