"""All of a file's troubles in one error, which ends with options that have been seen to read the file.

A refusal may carry a `mend`: the options that would get past it. Reading is tried again with those, until it succeeds
or meets something that only a change to the file can mend.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

from convexclf.errors import InputError, counted
from convexclf.io.options import ReadOptions

MOST_ROUNDS = 10  # Each round settles a whole stage: the sheet, the header, the decimal mark, the label, the columns.
MOST_SHOWN = 15


class _HasRows(Protocol):
    @property
    def lines(self) -> Any: ...


_Result = TypeVar("_Result", bound=_HasRows)


class NoGoodOptions(Exception):
    """The options that were found are not worth proposing, as where they would throw away most of the rows."""


class Troubles(InputError):
    """One or more refusals of the same data."""

    troubles: tuple[InputError, ...]
    options: ReadOptions | None = None
    """Options that read the file, if there are any."""
    rows: int = 0
    """How many rows those keep."""
    command: str | None = None
    """The same options as a whole command."""

    @classmethod
    def of(cls, troubles: Sequence[InputError], **evidence: object) -> Troubles:
        troubles = list({str(trouble): trouble for trouble in troubles}.values())
        if len(troubles) == 1:
            only = troubles[0]
            return cls(only.fault, advice=only.advice, path=only.path, troubles=(only,), **evidence)
        lines = [f"  - {_as_sentence(str(trouble))}" for trouble in troubles[:MOST_SHOWN]]
        if len(troubles) > MOST_SHOWN:
            lines.append(f"  - There are {len(troubles) - MOST_SHOWN:,} more.")
        heading = f"{len(troubles):,} things need your attention."
        return cls("\n".join([heading, *lines]), troubles=tuple(troubles), **evidence)

    def __str__(self) -> str:
        if self.options is None:
            return super().__str__()
        way = "This command reads the file, and keeps" if self.command else "These options read the file, and keep"
        return f"{super().__str__()}\n{way} {counted(self.rows, 'row')}:\n  {self.command or self.options}"


def _as_sentence(text: str) -> str:
    first, _, rest = text.partition(" ")
    return f"{first.capitalize() if first.isalpha() else first} {rest}{'' if text.endswith('.') else '.'}"


@contextmanager
def noting(troubles: list[InputError], *, can_be_mended: bool = True) -> Iterator[None]:
    """Add a refusal to the list, and go on after the block."""
    try:
        yield
    except InputError as error:
        error.mend = error.mend if can_be_mended else None
        troubles.append(error)


def refuse_any(troubles: Sequence[InputError]) -> None:
    if troubles:
        raise Troubles.of(troubles)


def read_or_explain(read: Callable[[ReadOptions, bool], _Result], options: ReadOptions) -> _Result:
    """What `read(options, is_mending)` returns. If it refuses, raise everything that stands in its way."""
    found: list[InputError] = []
    for _ in range(MOST_ROUNDS):
        try:
            result = read(options, bool(found))
        except NoGoodOptions:
            break
        except InputError as error:
            new = error.troubles if isinstance(error, Troubles) else (error,)
            found += new
            mended = options.mended(trouble.mend or {} for trouble in new)
            if mended == options or not all(trouble.mend for trouble in new):
                break
            options = mended
        else:
            if not found:
                return result
            raise Troubles.of(found, options=options, rows=len(result.lines))
    raise Troubles.of(found) from None
