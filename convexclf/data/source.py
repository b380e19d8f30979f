"""A path becomes unpacked bytes, and bytes become text."""

import bz2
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

from charset_normalizer import from_bytes

from convexclf.errors import InputError, listed

PathLike: TypeAlias = str | os.PathLike[str]

MAX_BYTES = 2**32  # Parsing needs about four times the file's size; a larger table belongs in a memory-mapped array.
MAX_RATIO = 200  # Real data packs 3 to 50 times, so far more than that is refused before it fills the memory...
SMALL_BYTES = 2**28  # ...unless the result is small enough to do no harm.
ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252"]  # A few words cannot tell one Windows code page from another.


@dataclass(frozen=True)
class Source:
    """A file's contents, unpacked."""

    data: bytes
    path: Path | None
    """Where exactly these bytes lie on disk, if anywhere."""


@dataclass(frozen=True)
class Text:
    """Decoded contents."""

    text: str
    path: Path | None = None
    """Where this text lies on disk as UTF-8, if anywhere."""
    notes: tuple[str, ...] = ()


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Put the file's name in front of every refusal."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{os.fspath(path)}: {error}") from None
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


def archive_format(data: bytes) -> str | None:
    """The format of data that is itself a zip archive: "xlsx" or "npz"."""
    if not data.startswith(b"PK\x03\x04"):
        return None
    with parsing("a zip archive"):
        names = zipfile.ZipFile(io.BytesIO(data)).namelist()
    if "[Content_Types].xml" in names:
        return "xlsx"
    return "npz" if all(name.endswith(".npy") for name in names) else None


def decode(source: Source, encoding: str | None) -> Text:
    """The contents as text, without a byte-order mark."""
    notes: tuple[str, ...] = ()
    if encoding:
        try:
            text = source.data.decode(encoding)
        except (LookupError, UnicodeError) as error:
            raise InputError(f"--encoding {encoding} does not fit ({error}): name another") from None
    elif (match := from_bytes(source.data, cp_isolation=ENCODINGS, threshold=10).best()) is not None:
        text, encoding = str(match), match.encoding
        if encoding == "cp1252":
            notes = ("Read the text as Windows-1252; if names look wrong, give --encoding.",)
    if not encoding or "\0" in text:
        raise InputError("not text in a known encoding: give --encoding, or save the data as CSV, xlsx or Parquet")
    return Text(text.removeprefix("\ufeff"), source.path if encoding in ("ascii", "utf_8") else None, notes)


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
    if data.startswith(b"PK\x03\x04"):
        archive = zipfile.ZipFile(io.BytesIO(data))
        if sum(member.file_size for member in archive.infolist()) > limit:
            raise too_large
        if archive_format(data) is None:
            # macOS adds hidden files to every archive that it makes.
            names = [name for name in archive.namelist() if not name.endswith("/") and Path(name).name[0] != "."]
            if len(names) != 1:
                raise InputError(f"the archive holds {len(names)} files ({listed(names)}): unpack it and name one")
            return archive.read(names[0])
    return data
