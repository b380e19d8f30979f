"""The errors, each with its evidence and the command line's exit code."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

if TYPE_CHECKING:
    from numpy.typing import NDArray


class ConvexClfError(Exception):
    """Base of every error that convexclf raises on purpose. Keyword arguments become attributes."""

    exit_code: ClassVar[int] = 5

    advice: str | None = None
    """What to try, where it is kept apart from the `fault`."""
    path: str | None = None
    """The file that was being read."""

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
    """Bad data or options. The message names the place and the fix."""

    exit_code = 2
    mend: Mapping[str, Any] | None = None
    """Only for a file: the fields of `ReadOptions` that would get past this refusal."""
    multipliers: dict[str, float]
    """Only where constraints cannot be met: the positive weight of each in a sum that reads 0 ≥ 1."""
    weights: NDArray[Any]
    """With those: per row, the weight of its margin constraint in that sum."""
    vector: NDArray[Any]
    """Only for a precomputed kernel K: a unit vector v with vᵀKv < 0, or with Kv ≠ Kᵀv."""


class NotSeparableError(ConvexClfError):
    """No hyperplane separates the classes, so there is no hard margin."""

    exit_code = 3
    weights: NDArray[Any]
    """Per row, summing to 1 in each class, with equal weighted means. With no intercept: Σu = 1 and Σuyx = 0.

    For a multi-class SVM: per row and rival class, summing to 1, with Σuᵢₖmᵢₖ = 0 whatever the weights.
    """
    rows: NDArray[Any]
    """The rows of positive weight: with two classes, at most d + 2."""
    point: NDArray[Any] | None
    """The point in both convex hulls; with no intercept, the origin. None for a multi-class SVM."""


class SeparationError(ConvexClfError):
    """The likelihood rises forever along a direction, so no finite MLE exists.

    For softmax the arrays have one row per class, and the first class is fixed at zero.
    """

    exit_code = 3
    kind: str
    """``"complete"`` if every row can be separated, ``"quasi"`` if the others overlap, or else ``"undecided"``."""
    direction: NDArray[Any]
    """w, then b: strictly positive on every row that can be separated and zero on the others."""
    infinite: NDArray[Any]
    """Per feature, +1 or −1 where all such directions agree on the sign, else 0."""
    infinite_intercept: Any
    undetermined: NDArray[Any]
    """Positions of the features that can take either sign (for softmax, in some class)."""
    rows: NDArray[Any]
    """The rows that are predicted perfectly in the limit."""
    finite: dict[str, float] | None
    """For an unconstrained MLE, the coefficients that tend to a finite limit, by name, with that limit to about six
    digits or else NaN. None for another problem, or if `kind` is undecided."""
    unexamined: int
    """How many coefficients' signs were left out of `infinite` and `undetermined` when the budget of work ran out."""


class UncertifiedError(ConvexClfError):
    """No guess passed the certificate."""

    exit_code = 4
    candidate: Any
    """The best guess, with ``w`` and ``b``, or None. It is not an optimum."""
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
