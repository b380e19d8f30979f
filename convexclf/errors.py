"""The errors, each with its evidence and the command line's exit code."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from types import UnionType
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from numpy.typing import NDArray


class ConvexClfError(Exception):
    """The base of every error that convexclf raises on purpose.

    Args:
        fault: What went wrong.
        evidence: Values that become the error's attributes.

    Attributes:
        advice: What to try, where that is kept apart from the `fault`.
        path: The file that was being read.
        exit_code: What the command exits with.
    """

    exit_code: ClassVar[int] = 5

    advice: str | None = None
    path: str | None = None

    def __init__(self, fault: str, **evidence: object) -> None:
        super().__init__(fault)
        vars(self).update(evidence)

    @property
    def fault(self) -> str:
        """The message without the file and the advice."""
        return str(self.args[0])

    def __str__(self) -> str:
        return ": ".join(filter(None, [self.path, self.fault, self.advice]))


class InputError(ConvexClfError, ValueError):
    """The data or an option is not valid. The message names the place and the fix. It is also a `ValueError`.

    Attributes:
        multipliers: Only where constraints cannot be met, the positive weight of each in a sum that reads 0 ≥ 1.
        weights: With those, the weight of each row's margin constraint in that sum.
        vector: Only for a precomputed kernel K, a unit vector v with vᵀKv < 0, or with Kv ≠ Kᵀv.
    """

    exit_code = 2
    mend: Mapping[str, Any] | None = None
    """Only for a file: the fields of `ReadOptions` that would get past this refusal."""
    multipliers: dict[str, float]
    weights: NDArray[Any]
    vector: NDArray[Any]


class NotSeparableError(ConvexClfError):
    """No hyperplane separates the classes, so there is no hard margin.

    The evidence is a point that is a weighted mean of each class's rows. A hyperplane would have to put it on both
    sides.

    Attributes:
        weights: Each row's weight u in that mean, summing to 1 in each class. With no intercept, Σu = 1 and Σuyx = 0. A
            multi-class SVM has one for each row and rival class, and Σuᵢₖmᵢₖ = 0 whatever the classifier.
        rows: The rows of positive weight. With two classes there are at most d + 2.
        point: The point, which with no intercept is the origin. It is None for a multi-class SVM.
    """

    exit_code = 3
    weights: NDArray[Any]
    rows: NDArray[Any]
    point: NDArray[Any] | None


class SeparationError(ConvexClfError):
    """The likelihood rises forever along a direction, so no finite MLE exists. A penalty, which a C gives, mends that.

    For softmax the arrays have a row for each class, and the first class is fixed at zero.

    Attributes:
        kind: "complete" if every row can be separated, "quasi" if the others overlap, or else "undecided".
        direction: The direction, as w and then b. Its margin is positive on every row that can be separated, and zero
            on the others.
        infinite: For each feature, +1 or −1 where all such directions agree on the sign, and otherwise 0.
        infinite_intercept: The same for b.
        undetermined: The positions of the features that can take either sign, for softmax in some class.
        rows: The rows that are predicted perfectly in the limit.
        finite: For an unconstrained MLE, the coefficients that tend to a finite limit, by name, with that limit to
            about six digits or else NaN. It is None for another problem, or if `kind` is undecided.
        unexamined: How many coefficients were left out of `infinite` and `undetermined` when the budget of work ran
            out.
    """

    exit_code = 3
    kind: str
    direction: NDArray[Any]
    infinite: NDArray[Any]
    infinite_intercept: Any
    undetermined: NDArray[Any]
    rows: NDArray[Any]
    finite: dict[str, float] | None
    unexamined: int


class UncertifiedError(ConvexClfError):
    """No answer passed the certificate, so convexclf gives none. The message says what is likely to help.

    Attributes:
        candidate: The best answer that was found, with its `w` and `b`, or None. It is not an optimum.
        gap: Its duality gap.
    """

    exit_code = 4
    candidate: Any
    gap: float


class Stuck(Exception):
    """A search gives up. This never reaches a user: the caller tries another way, or says that it does not know."""


def check_choice(option: str, value: object, choices: Collection[str]) -> None:
    """Refuse a name that is not among the choices."""
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"unknown {option} {value!r}: choose from {', '.join(choices)}")


def listed(items: Iterable[object], most: int = 8) -> str:
    """Join items for a message, cutting a long list short."""
    texts = [str(item) for item in items]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def counted(count: int, noun: str) -> str:
    """`1 row` or `2 rows`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def check_kind(value: object, kinds: type | UnionType, call: str, maker: str) -> None:
    """Refuse an argument that is not what an earlier call returns."""
    if not isinstance(value, kinds):
        raise InputError(f"{call} needs the result of {maker}, not a {type(value).__name__}")
