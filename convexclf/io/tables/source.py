"""A path becomes unpacked bytes, and text becomes UTF-8."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from bs4.dammit import UnicodeDammit

from convexclf.errors import InputError, listed

PathLike: TypeAlias = str | os.PathLike[str]

MAX_BYTES = 2**32  # Parsing needs about four times the file's size; a larger table belongs in a memory-mapped array.
MAX_RATIO = 200  # Real data packs 3 to 50 times, so far more than that is refused before it fills the memory...
SMALL_BYTES = 2**28  # ...unless the result is small enough to do no harm.
# Tried in order, after any byte-order mark. Statistical detectors take short UTF-8 files for a code page.
ENCODINGS = ["utf-8", "windows-1252"]
# Tried last. It decodes any bytes, so UnicodeDammit never goes on to ask whichever detector is installed, nor to log
# that it replaced characters. codecs.lookup spells it iso8859-1, so --encoding latin-1 is not mistaken for it.
UNDECODABLE = "latin-1"
DOCUMENT_PARTS = {"[Content_Types].xml", "content.xml"}  # A zip archive with one of these is itself the file.
BYTE_ORDER_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)


@dataclass(frozen=True)
class Source:
    """A file's contents, unpacked."""

    data: bytes
    path: Path | None = None
    """Where these bytes lie on disk, if anywhere."""
    notes: tuple[str, ...] = ()
    known: tuple[str, ...] = ()
    """Names that its header is expected to have."""


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Put the file's name in front of every refusal."""
    try:
        yield
    except InputError as error:
        error.path = error.path or os.fspath(path)
        raise
    except MemoryError:
        raise InputError(f"{os.fspath(path)} does not fit in memory: use fewer rows or columns") from None


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Refuse a file that a library cannot parse. Damaged files raise errors of almost any type."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        raise InputError(f"not readable as {kind} ({str(error).strip()}): save the file again") from None


def load(path: PathLike) -> Source:
    """Read a file, unpacking gzip, bzip2, xz or a zip of one file, whatever its name."""
    file = Path(path)
    try:
        if file.stat().st_size > MAX_BYTES:
            raise InputError(f"the file is over the limit of {MAX_BYTES >> 30} GiB: pass a memory-mapped array instead")
        data = file.read_bytes()
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror}): check the path") from None
    try:
        unpacked = _unpack(data)
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot be unpacked ({error}): copy or compress the file again") from None
    return Source(unpacked, file.resolve() if unpacked is data and file.is_file() else None)


def members(data: bytes) -> list[str]:
    """The files in a zip archive, and none for other data. macOS adds hidden ones to every archive that it makes."""
    if not data.startswith(b"PK\x03\x04"):
        return []
    with parsing("a zip archive"):
        names = zipfile.ZipFile(io.BytesIO(data)).namelist()
    return [name for name in names if not name.endswith("/") and not Path(name).name.startswith(".")]


def as_utf8(source: Source, encoding: str | None) -> Source:
    """Text in UTF-8 without a byte-order mark, which is what the parsers take."""
    if not source.data or source.data in BYTE_ORDER_MARKS:
        raise InputError("the file is empty: check the path")
    try:
        encodings = [codecs.lookup(encoding).name] if encoding else ENCODINGS
    except LookupError:
        raise InputError(f"--encoding {encoding} is unknown: give a name such as cp1251 or shift_jis") from None
    decoded = UnicodeDammit(source.data, user_encodings=[*encodings, UNDECODABLE])
    name = decoded.original_encoding
    if name == UNDECODABLE:
        raise InputError(
            f"not text in {' or '.join(encodings)}", advice="give the right --encoding, or save it as UTF-8"
        )
    same = name == "utf-8"  # Copying a large file would take as long as parsing it.
    data = source.data if same else (decoded.unicode_markup or "").encode()
    if (nul := data.find(b"\0")) >= 0:
        line = data.count(b"\n", 0, nul) + 1
        raise InputError(
            f"line {line} holds a NUL byte", advice="give --encoding, or save the data as CSV, xlsx or Parquet"
        )
    guess = ("Read the text as Windows-1252; if names look wrong, give --encoding.",)
    notes = guess if name == "windows-1252" else ()
    return Source(data.removeprefix(codecs.BOM_UTF8), source.path if same else None, notes, source.known)


def is_npz(names: list[str]) -> bool:
    """Whether a zip archive with these members is NumPy's file of arrays."""
    return all(name.endswith(".npy") for name in names)


def _unpack(data: bytes) -> bytes:
    limit = min(MAX_BYTES, max(SMALL_BYTES, MAX_RATIO * len(data)))
    too_large = InputError(f"expands past the limit of {limit >> 20:,} MiB: unpack it, or save it as CSV, to go on")
    for magic, module in ((b"\x1f\x8b", gzip), (b"BZh", bz2), (b"\xfd7zXZ\0", lzma)):
        if data.startswith(magic):
            unpacked = io.BytesIO()  # Asking for `limit` bytes at once would reserve them all.
            with module.open(io.BytesIO(data)) as stream:
                while block := stream.read(2**22):
                    if unpacked.tell() + unpacked.write(block) > limit:
                        raise too_large
            data = unpacked.getvalue()
    if names := members(data):
        archive = zipfile.ZipFile(io.BytesIO(data))
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise too_large
        if DOCUMENT_PARTS.isdisjoint(names) and not is_npz(names):
            if len(names) != 1:
                raise InputError(f"the archive holds {len(names)} files ({listed(names)}): unpack it and name one")
            return archive.read(names[0])
    return data
