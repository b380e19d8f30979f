"""A file's format, from its contents and never from its name. One that is not read is refused by its own name."""

import re

from convexclf.errors import InputError
from convexclf.io.tables.source import is_npz, members

HEAD_BYTES = 2**10
WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin"}
SIGNATURES = {
    "xls": rb"\xd0\xcf\x11\xe0",
    "parquet": rb"PAR1\x15",
    "npy": rb"\x93NUMPY",
    "mat": rb".{124}(\0\x01IM|\x01\0MI)|.\0\0\0(.{3}\0){2}[\0\x01]\0\0\0.\0\0\0\w+\0",  # Levels 5 and 4.
}

AS_A_TABLE = "save the table as CSV or Parquet"
UNPACK = "unpack it, and name the table inside"
# The start of a file, what it is, and what to do.
NOT_READ = (
    (rb"MATLAB 7\.3", "a MATLAB 7.3 file", "in MATLAB, save it again with save('data.mat', 'X', 'y', '-v7')"),
    (
        rb"# Created by Octave.*?\n# name: .*?\n# name: ",
        "a set of arrays in Octave's own format",
        "save it again with save -v7 data.mat X y",
    ),
    (rb"\x89HDF\r\n", "an HDF5 file", AS_A_TABLE),
    (rb"CDF[\x01\x02\x05]", "a NetCDF file", AS_A_TABLE),
    (rb"\x80[\x02-\x05]", "a Python pickle, which could run code", AS_A_TABLE),
    (rb"SQLite format 3\0", "an SQLite database", AS_A_TABLE),
    (rb".{8}DUCK\0?.\0", "a DuckDB database", AS_A_TABLE),
    (rb"ARROW1\0|FEA1\0", "an Arrow or Feather file", AS_A_TABLE),
    (rb"ORC.{0,32}[\0-\x08]", "an ORC file", AS_A_TABLE),
    (rb"Obj\x01", "an Avro file", AS_A_TABLE),
    (rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01\0", "a Stata file", AS_A_TABLE),
    (rb"\$FL[23]@", "an SPSS file", AS_A_TABLE),
    (rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}", "a SAS file", AS_A_TABLE),
    (rb"RD[ABX][23]\n|X\n\0\0\0[\x02\x03]", "an R data file", "in R, save the table with write.csv"),
    (rb"%%MatrixMarket", "a Matrix Market file", "save it with scipy.sparse.save_npz, and give --labels"),
    (rb"version https://git-lfs", "a Git LFS pointer in place of the data", "fetch the data with git lfs pull"),
    (rb"(\xef\xbb\xbf)?\s*(\[\s*)?(\{\s*\"[^\"]*\"\s*:|\[\s*\[)", "JSON", AS_A_TABLE),
    (rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html|table)\b", "a web page", "download or export the table itself"),
    (rb"(\xef\xbb\xbf)?\s*<\?xml", "XML", AS_A_TABLE),
    (rb"%PDF-", "a PDF document", AS_A_TABLE),
    (rb"\{\\rtf", "a rich-text document", "save it as plain text"),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "a picture", "name a table of features"),
    (rb"\x28\xb5\x2f\xfd", "a Zstandard archive", UNPACK),
    (rb"7z\xbc\xaf", "a 7-Zip archive", UNPACK),
    (rb"Rar!\x1a", "a RAR archive", UNPACK),
    (rb".{257}ustar[\0 ]", "a tar archive", UNPACK),
)


def binary_format(data: bytes) -> str | None:
    """The format of a file that is not text, or None if it may be text."""
    if names := members(data):
        if is_npz(names):
            return "npz"
        if WORKBOOK_PARTS.intersection(names):
            return "xlsx"
        if "content.xml" in names:
            return "ods"
        raise InputError("this is a document or a set of slides, and not a workbook", advice=AS_A_TABLE)
    return next((name for name, start in SIGNATURES.items() if re.match(start, data[:HEAD_BYTES], re.DOTALL)), None)


def refuse_other_formats(data: bytes) -> None:
    for start, name, advice in NOT_READ:
        if re.match(start, data, re.DOTALL):
            raise InputError(f"this is {name}, and convexclf does not read that format", advice=advice)
