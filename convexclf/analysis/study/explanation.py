"""`Explanation`: a worked answer, as text and as LaTeX."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

from convexclf.formulations.latex import Words, as_latex
from convexclf.results import Record, table


class Line(NamedTuple):
    words: str
    mathematics: str = ""


class Section(NamedTuple):
    title: str
    lines: list[Line]
    table: list[list[str]] | None = None
    """Mathematics, its header first."""


@dataclass(frozen=True, eq=False, repr=False)
class Explanation(Record):
    """A worked answer, as `explain` returns it. `str` gives it as text, and a notebook shows it as mathematics.

    Attributes:
        sections: Its parts in order, each with a title, lines and perhaps a table.
        is_exact: Whether its numbers are a proof's fractions.
    """

    sections: tuple[Section, ...]
    is_exact: bool

    def summary(self) -> str:
        parts = []
        for title, lines, cells in self.sections:
            width = max((len(line.words) for line in lines if line.mathematics), default=0)
            body = [f"{words:<{width}}  {mathematics}".rstrip() for words, mathematics in lines]
            body += table(cells, left=()).splitlines() if cells else []
            parts.append("\n".join([title, *(f"  {line}" for line in body)]))
        return "\n\n".join(parts)

    @property
    def latex(self) -> str:
        """The same answer as LaTeX source."""
        rows = []
        for title, lines, cells in self.sections:
            rows.append(rf"\textbf{{{title}}}")
            rows += [rf"\quad {as_latex(Words(words))} \quad {_as_mathematics(each)}" for words, each in lines]
            if cells:
                header, *body = (" & ".join(map(_as_mathematics, line)) for line in cells)
                grid = header + r" \\ \hline " + r" \\ ".join(body)
                rows.append(rf"\quad \begin{{array}}{{{'r' * len(cells[0])}}} {grid} \end{{array}}")
        return r"\begin{array}{l} " + r" \\ ".join(rows) + r" \end{array}"

    def _repr_latex_(self) -> str:
        return f"$${self.latex}$$"

    def to_dict(self) -> dict[str, Any]:
        return {"text": self.summary(), "latex": self.latex, "is_exact": self.is_exact}


def _as_mathematics(line: str) -> str:
    if isinstance(line, Words):
        return as_latex(line)
    line = re.sub(r"(?<![\d.])(\d+)/(\d+)", r"\\tfrac{\1}{\2}", line)
    line = re.sub(r"(\d)e([+-])0*(\d+)", r"\1\\times 10^{\2\3}", line)
    return as_latex(line)
