"""Text and tables as HTML, for a notebook and for the report's page. Whatever a user wrote is escaped."""

from collections.abc import Collection, Iterable, Sequence
from html import escape
from typing import NamedTuple


class Cells(NamedTuple):
    """A table of text, its header first."""

    lines: Sequence[Sequence[str]]
    left: Collection[int] = (0,)
    """The columns that hold words. The others hold numbers."""
    total: int | None = None
    """How many lines there are below the header, if only the first ones are given."""


def paragraphs(words: str) -> str:
    return "".join(f"<p>{escape(line)}</p>" for line in words.splitlines() if line)


def html_table(cells: Cells, most: int) -> str:
    header, *body = cells.lines

    def line(texts: Sequence[str], tag: str) -> str:
        sides = ("left" if j in cells.left else "right" for j in range(len(texts)))
        own = (
            f'<{tag} style="text-align:{side}">{escape(text)}</{tag}>' for text, side in zip(texts, sides, strict=True)
        )
        return f"<tr>{''.join(own)}</tr>"

    rows = "".join(line(each, "td") for each in body[:most])
    table = f"<table><thead>{line(header, 'th')}</thead><tbody>{rows}</tbody></table>"
    more = (cells.total or len(body)) - min(most, len(body))
    return f'<div class="scroll">{table}</div>' + (f"<p>… and {more:,} more.</p>" if more else "")


def html(blocks: Iterable[str | Cells], most: int) -> str:
    """With at most this many lines of each table."""
    return "\n".join(paragraphs(block) if isinstance(block, str) else html_table(block, most) for block in blocks)
