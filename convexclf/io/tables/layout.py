"""Where a table lies in delimited text, judged from its first lines: separator, title and header."""

import contextlib
import csv
import io
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from convexclf.errors import InputError
from convexclf.io.tables.cells import is_word, key, looks_numeric

SEPARATORS = ("\t", ";", "|", ",", " ")  # In a tie, the character that is rarer inside cells wins.
SPACE_HANDICAP = 0.25  # Spaces also pad cells and divide words, so they must fit clearly better.
SAMPLE_CELLS = 5_000  # Enough to show each column's type, and quick beside the parse itself.
SAMPLE_ROWS = 30  # The fewest rows, however wide, so that a long title cannot outvote the data.
FEW_ROWS = 4  # A word that is absent from fewer rows than this, per level, may be absent by chance.


@dataclass(frozen=True)
class Row:
    """A record, which a quoted cell may carry over several lines."""

    line: int
    cells: list[str]
    next_line: int

    @property
    def filled(self) -> list[int]:
        return [j for j, cell in enumerate(self.cells) if cell]


def records(text: str, separator: str, skip: int) -> Iterator[Row]:
    """Those below `skip` lines."""
    lines: Iterable[str] = islice(io.StringIO(text, newline=None), skip, None)
    if separator == " ":
        lines = (" ".join(line.split()) + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = skip + 1
    for cells in reader:
        row = Row(line, [cell.strip() for cell in cells], skip + reader.line_num + 1)
        yield row
        line = row.next_line


def sample(head: str, separator: str, skip: int) -> list[Row]:
    """The first rows below `skip` lines that are not blank."""
    rows: list[Row] = []
    size = 0
    # A cell past csv's size limit means the wrong separator, or an open quote, which the full parse reports.
    with contextlib.suppress(csv.Error):
        for row in records(head, separator, skip):
            if row.filled:
                rows.append(row)
                size += len(row.cells)
            if size > SAMPLE_CELLS and len(rows) >= SAMPLE_ROWS:
                break
    return rows


def find_separator(head: str, skip: int) -> str:
    """The separator that gives rows of equal length and the most numbers.

    A comma that divides the rows less evenly than a rarer character does is a decimal mark.
    """

    def score(separator: str) -> tuple[float, float]:
        """The share of rows that have the usual length, and of cells that are numbers."""
        rows = sample(head, separator, skip) if separator in head else []
        width, count = Counter(len(row.cells) for row in rows[::-1]).most_common(1)[0] if rows else (0, 0)
        if width < 2:
            return 0, 0
        cells = [cell for row in rows[-SAMPLE_ROWS:] for cell in row.cells[:SAMPLE_ROWS] if cell]
        numeric = sum(looks_numeric(cell) and " " not in cell for cell in cells) / len(cells or [""])
        return count / len(rows), numeric

    scores = {separator: score(separator) for separator in SEPARATORS}
    if any(scores[rarer][0] > scores[","][0] for rarer in "\t;"):
        del scores[","]
    return max(scores, key=lambda separator: sum(scores[separator]) - SPACE_HANDICAP * (separator == " "))


def split(rows: list[Row], header: bool | None, known: Collection[str]) -> tuple[list[Row], Row | None, list[Row]]:
    """The title, the header and the data. `known` holds names that the header is expected to have."""
    lower = rows[len(rows) // 2 :]
    counts = Counter(j for row in lower for j in row.filled)
    numbers = Counter(j for row in lower for j in row.filled if looks_numeric(row.cells[j]))
    numeric = {j for j, count in numbers.items() if 2 * count > counts[j]}

    def wide(row: Row) -> bool:
        is_over_a_pair = len(counts) == 2 and len(row.cells) == len(lower[-1].cells)
        heads_a_series = is_over_a_pair and row.filled == [1] and is_word(row.cells[1])
        return 2 * len(row.filled) > len(counts) or heads_a_series

    def words(row: Row) -> list[int]:
        return [j for j in row.filled if j in numeric and is_word(row.cells[j])]

    # The header is the fullest row above the first one that is plainly data; narrower rows above it are a title.
    end = next((k for k, row in enumerate(rows) if wide(row) and not words(row)), 0)
    above = rows[:end]
    start = max(range(len(above)), key=lambda k: _header_fit(above[k], lower[-1], len(counts)), default=0)
    if not wide(rows[start]) or _is_only_a_comment(rows[start], lower[-1]):
        start = next((k for k, row in enumerate(rows[:end]) if not _is_title(row)), end)
    if any(not any(map(is_word, row.cells)) and wide(row) for row in rows[:start]):
        start = 0
    first = rows[start]
    rest = rows[start + 1 :]
    if header is None:
        expected = {key(name) for name in known if is_word(name)}
        matches = len(expected.intersection(map(key, first.cells)))
        header = 2 * matches > min(len(expected), len(first.filled)) or _is_header(first, rest, numeric, words(first))
    return (rows[:start], first, rest) if header else (rows[:start], None, rows[start:])


def _header_fit(row: Row, data: Row, used: int) -> tuple[bool, bool]:
    """Ties go to the upper row, so a doubtful row is refused as data and never skipped as a title."""
    corner = len(row.cells) > 2 and not row.cells[0]  # Row names have no heading.
    return len(row.filled) + corner >= used, len(row.cells) == len(data.cells)


def _is_comment(row: Row) -> bool:
    return row.cells[0].startswith("#")


def _is_only_a_comment(row: Row, data: Row) -> bool:
    """One that is as wide as the data is a header, unless it reads like `# name: value`."""
    return _is_comment(row) and (len(row.cells) != len(data.cells) or any(cell.endswith(":") for cell in row.cells))


def _is_title(row: Row) -> bool:
    return _is_comment(row) or (len(row.filled) == 1 and is_word(row.cells[row.filled[0]]))


def _is_header(first: Row, rest: list[Row], numeric: set[int], words: list[int]) -> bool:
    filled = numeric.intersection(first.filled)
    if 2 * len(words) > len(filled):
        return True
    # A name does not recur in its column, whereas the values in a column of few words do.
    below = {
        j: Counter(key(row.cells[j]) for row in rest if j < len(row.cells)) for j in first.filled if j not in numeric
    }
    new = [j for j, seen in below.items() if key(first.cells[j]) not in seen and is_word(first.cells[j])]
    if not numeric and len(new) == len(below) and len(rest) >= FEW_ROWS:
        return True
    if numeric:
        strange = words or [j for j in new if len(new) == len(below) and FEW_ROWS * len(below[j]) < len(rest)]
    else:
        strange = new if rest and 2 * len(new) > len(below) else []
    # pandas heads unnamed columns 0, 1, 2, ..., and its index with nothing.
    values = [first.cells[j] for j in sorted(filled) if j not in words]
    counting = values == [str(j) for j in range(len(values))]
    indexed = bool(rest) and not first.cells[0] and all(row.cells[0] for row in rest)
    if counting and values and (indexed or (strange and len(values) > 1)):
        return True
    if strange or (counting and len(values) > 2 and not below):
        shown = f"has {first.cells[strange[0]]!r}, unlike the rows below" if strange else "counts 0, 1, 2"
        raise InputError(
            f"line {first.line} {shown}, so it may be names or data",
            advice="give --header or --no-header",
            mend={"header": True},
        )
    return False
