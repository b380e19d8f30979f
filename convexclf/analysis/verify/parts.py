"""The verdicts on a classifier that is made of several fits, such as one for each class against the rest."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from convexclf.analysis.verify.verdict import HEADLINES, Verdict
from convexclf.certify.judgement import ALARM, NOT_OPTIMAL, OPTIMAL, UNDECIDED
from convexclf.markup import Cells
from convexclf.results import Record, as_text, cell

WORST_FIRST = (ALARM, NOT_OPTIMAL, UNDECIDED, OPTIMAL)


@dataclass(frozen=True, eq=False, repr=False)
class Verdicts(Record):
    """The judgement of a model that is made of several fits, as `verify_estimator` returns it.

    It is true only if every part is optimal. Iterating over it gives the parts' verdicts in order.

    Attributes:
        parts: A `Verdict` for each fit.
        names: What each fit is, such as "'setosa' against the rest".
    """

    parts: tuple[Verdict, ...]
    names: tuple[str, ...]

    _derived = ("ok", "outcome", "suboptimality")

    @classmethod
    def of(cls, by_name: Mapping[str, Verdict]) -> "Verdicts":
        return cls(tuple(by_name.values()), tuple(by_name))

    @property
    def outcome(self) -> str:
        """The worst of the parts'."""
        return min((part.outcome for part in self.parts), key=WORST_FIRST.index)

    @property
    def ok(self) -> bool:
        """Whether every part is optimal."""
        return self.outcome == OPTIMAL

    @property
    def suboptimality(self) -> float:
        """The greatest of the parts'."""
        return max(part.suboptimality for part in self.parts)

    def __bool__(self) -> bool:
        return self.ok

    def __iter__(self) -> Iterator[Verdict]:
        return iter(self.parts)

    def __len__(self) -> int:
        return len(self.parts)

    def __getitem__(self, place: int) -> Verdict:
        return self.parts[place]

    def summary(self) -> str:
        return as_text(self._blocks())

    def _blocks(self) -> list[str | Cells]:
        lines = [["part", "outcome", "suboptimality", "distance", "angle"]]
        for name, part in zip(self.names, self.parts, strict=True):
            figures = (f"{part.suboptimality:.2e}", f"{part.distance:.2e}", cell(part.angle, ".3g", "°"))
            lines.append([name, HEADLINES[part.outcome], *figures])
        passed = sum(map(bool, self.parts))
        headline = f"{HEADLINES[self.outcome]} to tol={self.parts[0].tol:g}: {passed} of {len(self)} parts are optimal"
        return [headline, Cells(lines, left=(0, 1))]
