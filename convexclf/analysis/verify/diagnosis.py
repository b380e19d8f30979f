"""`diagnose`: which objective some weights minimise, from only the data and the weights.

Every objective in the catalogue has a path of optima over C. A field is answered only if some path passes close to
the weights, and every path that differs in that field passes several times further away.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from convexclf.analysis.verify.decoys import decoys_for
from convexclf.analysis.verify.nearest import Path
from convexclf.budget import Budget
from convexclf.data.dataset import Dataset
from convexclf.data.probabilities import Probabilities, as_targets
from convexclf.errors import InputError, Stuck, UncertifiedError
from convexclf.problems.kinds import Logistic, MulticlassSVM, SoftMarginSVM, Softmax
from convexclf.problems.losses import MULTICLASS_LOSSES
from convexclf.problems.problem import Problem
from convexclf.results import Record
from convexclf.rows import Array, blas, matrices

CATALOGUE: dict[str, Callable[..., Problem]] = {
    "hinge": SoftMarginSVM,
    "squared_hinge": partial(SoftMarginSVM, loss="squared_hinge"),
    "logistic": Logistic,
}
MULTICLASS_CATALOGUE: dict[str, Callable[..., Problem]] = {
    "weston_watkins": MulticlassSVM,
    "crammer_singer": partial(MulticlassSVM, loss="crammer_singer"),
    "cross_entropy": Softmax,
}
EITHER_HINGE = "multiclass_hinge"  # The two have one optimum wherever no row has two rivals inside its margin.
LOSS_WORDS = {
    EITHER_HINGE: "multi-class hinge (Weston–Watkins or Crammer–Singer)",
    "weston_watkins": "Weston–Watkins",
    "crammer_singer": "Crammer–Singer",
    "cross_entropy": "softmax cross-entropy",
}
# Per field: how near the best path must be, and how many times further its nearest rival.
# An unfinished run lags in b much as a penalty on b would, so that field needs the most evidence.
RULES = {"loss": (0.025, 4.0), "intercept": (0.005, 5.0), "intercept_sign": (0.03, 4.0), "standardized": (0.03, 4.0)}
C_RULE = (0.006, 5.0)
# With d features, a path passes near any point by chance unless within these, times d or for C times d³.
PER_FEATURE = 0.005
C_PER_FEATURE = 2e-6
C_WIDTH = 0.2  # C is named only if paths at a C this far off, in logarithm, are rivals that lose.
DECOY_RATIO = 1.5  # How much nearer a loss outside the catalogue must be to cast doubt.
# What a rival intercept must lose by on the hinge, in distance and in objective.
HINGE_RATIO = 8.0
CONVERGED = 2e-5
RESOLUTION = 1e-4  # The paths are computed to about this distance, so nearer ones cannot be ranked.
STANDARDISED = 0.01  # Columns whose means and standard deviations are this near 0 and 1 have been standardised already.
DENSE_ENTRIES = 5_000_000  # Up to this size a sparse X is also tried standardised, which makes it dense.


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Record):
    """The objective that some weights minimise, as `diagnose` names it. A field is None where the evidence cannot tell.

    Attributes:
        loss: The loss as a problem names it, or "multiclass_hinge" if both of those losses fit.
        intercept: "free", "penalized" or "none".
        C: Our C.
        intercept_sign: +1 for the scores w·x + b, and −1 for w·x − b.
        standardized: Whether the weights belong to standardised columns, and not to X as it was given.
        distance: The distance to the nearest optimum that was found of any objective, or NaN if none could be measured.
        failure: Why the search stopped short, if it did. Nothing is then known.
    """

    loss: str | None = None
    intercept: str | None = None
    C: float | None = None
    intercept_sign: int | None = None
    standardized: bool | None = None
    distance: float = np.inf
    failure: str | None = None
    tried: tuple[str, ...] = tuple(CATALOGUE)
    """The losses among which it chose."""

    _omitted = ("tried",)

    def summary(self) -> str:
        words = [
            self.loss and f"{_in_words(self.loss)} loss",
            self.C and f"C ≈ {self.C:.3g}",
            self.intercept and {"none": "no intercept"}.get(self.intercept, f"{self.intercept} intercept"),
            self.intercept_sign == -1 and "scores w·x − b",
            self.standardized and "standardised features",
        ]
        if found := [word for word in words if isinstance(word, str)]:
            return ", ".join(found)
        if self.failure:
            return f"unknown, because the search could not be finished: {self.failure}"
        if np.isnan(self.distance):
            return "unknown, because weights that are zero or huge show nothing of their objective"
        if self.distance > RULES["loss"][0]:
            *others, last = map(_in_words, self.tried)
            return f"no optimum of the {', '.join(others)} or {last} loss under an L2 penalty was found nearby"
        return "unknown, because several objectives fit"

    def differences(self, problem: Problem) -> list[str]:
        """The fields that are decided and are not the problem's."""
        stated = {"loss": problem.loss, "intercept": problem.intercept, "intercept_sign": 1, "standardized": False}
        found = [name for name, value in stated.items() if getattr(self, name) not in (None, value)]
        if self.loss == EITHER_HINGE and problem.loss in MULTICLASS_LOSSES:
            found.remove("loss")
        if self.C is not None and abs(np.log(self.C / (problem.C or 1e300))) > C_WIDTH:
            found.append("C")
        return found


def _in_words(loss: str) -> str:
    return LOSS_WORDS.get(loss, loss.replace("_", " "))


def is_in_catalogue(problem: Problem) -> bool:
    """Whether a diagnosis could be this problem. If not, that it names another objective shows nothing."""
    return problem.loss in CATALOGUE | MULTICLASS_CATALOGUE and is_diagnosable(problem) and not problem.is_hard


def is_diagnosable(problem: Problem) -> bool:
    """Whether the catalogue has objectives on this kind of data, under this penalty."""
    return problem.is_plain and problem.data.targets is None and problem.data.offset is None


@dataclass(frozen=True)
class _Fit:
    fields: dict[str, Any]
    path: Path
    distance: float
    log_C: float


@blas.one_pool()
def diagnose(
    X: Any,
    y: Any,
    w: Any,
    b: Any = 0.0,
    *,
    sample_weight: Any = None,
    positive: Any = None,
    time_limit: float | None = None,
) -> Diagnosis:
    """Name the objective that some weights are optimal for: its loss, intercept, C, sign of b and scaling.

    Args:
        X: The features that the weights were trained on.
        y: The labels.
        w: The weights. With a row for each class, they are compared with softmax and the two multi-class hinges.
        b: The intercept.
        sample_weight: Each row's weight sᵢ. A whole number equals repeating the row, and zero leaves it out.
        positive: The label that gets yᵢ = +1. By default it is the later one in sorted order.
        time_limit: The seconds after which to give up.

    Returns:
        A `Diagnosis`, whose fields are None where the evidence cannot tell.

    Raises:
        InputError: If the data or the weights are not valid.

    Example:
        >>> import convexclf as cc
        >>> from sklearn.datasets import make_classification
        >>> X, y = make_classification(100, 8, random_state=0)
        >>> fit = cc.solve(cc.Logistic(X, y, C=0.1))
        >>> cc.diagnose(X, y, fit.w, fit.b).loss
        'logistic'
    """
    targets = as_targets(y, few_are_rates=True, positive=positive, weights=sample_weight)
    if isinstance(targets, Probabilities) and targets.is_soft:
        return Diagnosis(distance=np.nan, failure="every objective in the catalogue takes labels, not probabilities")
    base: Problem = MulticlassSVM(X, y, sample_weight=sample_weight)
    catalogue = MULTICLASS_CATALOGUE
    if len(base.classes) == 2 and not _has_two_classes(base, w, b):
        base = SoftMarginSVM(base.data, positive=positive)
        catalogue = CATALOGUE
    budget = Budget.of(base, time_limit)
    points = [each.points[0] for each in base.layouts_of_weights(w, b)]
    if not 1e-100 < np.abs(points[0][..., :-1]).max() < 1e100:
        return Diagnosis(distance=np.nan)
    w, b = base.split(min(points, key=lambda theta: _loss_at(base, theta)))
    try:
        with np.errstate(all="ignore"):
            fits = sorted(_fits(catalogue, base, w, b, budget), key=lambda fit: fit.distance)
            answers = {name: _answer(fits, name) for name in RULES}
            answers["loss"] = answers["loss"] or _answer(list(map(_as_either_hinge, fits)), "loss")
            if answers["loss"] and _has_better_decoy(fits[0]):
                answers |= {"loss": None, "intercept": None}
            if answers["intercept"] and not _intercept_matters(fits):
                answers["intercept"] = None
            C = _answer_C(fits) if answers["loss"] else None
    except (Stuck, UncertifiedError) as failure:  # A rival that could not be measured might have won.
        return Diagnosis(distance=np.nan, failure=str(failure))
    return Diagnosis(**answers, C=C, distance=fits[0].distance, tried=tuple(catalogue))


def _loss_at(problem: Problem, theta: Array) -> float:
    """Trained weights have far less of it in their own layout than in any other."""
    return float(problem.sample_weight @ problem.loss_function.value(problem.margins(*problem.split(theta))))


def _has_two_classes(problem: Problem, w: Any, b: Any) -> bool:
    try:
        problem.read_weights(w, b)
    except InputError:
        return False
    return True


def _fits(
    catalogue: dict[str, Callable[..., Problem]], base: Problem, w: Any, b: Any, budget: Budget
) -> Iterator[_Fit]:
    intercepts = list(product(("free", "penalized"), (1, -1))) if np.any(b) else [("none", None), ("free", None)]
    for (standardized, data), loss, (intercept, sign) in product(_scalings(base.data), catalogue, intercepts):
        path = Path(catalogue[loss](data, C=1.0, intercept=intercept), w, (sign or 1) * b, budget.renewed())
        fields = {"loss": loss, "intercept": intercept, "intercept_sign": sign, "standardized": standardized}
        if path.is_plausible():
            yield _Fit(fields, path, *path.nearest())
        else:
            yield _Fit(fields, path, np.inf, 0.0)


def _scalings(data: Dataset) -> list[tuple[bool, Dataset]]:
    if data.rows.is_sparse and np.prod(data.rows.shape) > DENSE_ENTRIES:
        return [(False, data)]
    X = matrices.dense(data.X)
    means = X.mean(axis=0)
    deviations = X.std(axis=0)
    deviations[deviations == 0] = 1
    if np.abs(means).max() < STANDARDISED and np.abs(deviations - 1).max() < STANDARDISED:
        return [(False, data)]
    return [(False, data), (True, data.with_features((X - means) / deviations))]


def _answer(fits: list[_Fit], name: str) -> Any:
    near, ratio = RULES[name]
    best = fits[0]
    near = min(near, PER_FEATURE * best.path.freedom)
    rival = min((fit.distance for fit in fits if fit.fields[name] != best.fields[name]), default=np.inf)
    return best.fields[name] if best.distance <= near and rival >= ratio * (best.distance + RESOLUTION) else None


def _as_either_hinge(fit: _Fit) -> _Fit:
    return replace(fit, fields=fit.fields | {"loss": EITHER_HINGE}) if fit.fields["loss"] in MULTICLASS_LOSSES else fit


def _intercept_matters(fits: list[_Fit]) -> bool:
    """The hinge has nearly flat edges, along which a converged run can stop at the other intercept's optimum."""
    best = fits[0]
    rival = next(fit for fit in fits if fit.fields["intercept"] != fits[0].fields["intercept"])
    if not best.path.problem.loss_function.is_piecewise_linear or rival.distance == np.inf:
        return True
    return rival.distance >= HINGE_RATIO * best.distance and rival.path.suboptimality(rival.log_C) > CONVERGED


def _has_better_decoy(best: _Fit) -> bool:
    if best.distance < 3 * RESOLUTION:
        return False
    problem = best.path.problem
    paths = (
        Path(problem, best.path.w, best.path.b, best.path.budget.renewed(), decoy) for decoy in decoys_for(problem)
    )
    return any(path.nearest()[0] < best.distance / DECOY_RATIO for path in paths)


def _answer_C(fits: list[_Fit]) -> float | None:
    near, ratio = C_RULE
    best = fits[0]
    rivals = [fit.distance for fit in fits if abs(fit.log_C - best.log_C) > C_WIDTH]
    if best.distance > np.clip(C_PER_FEATURE * best.path.freedom**3, RESOLUTION, near):
        return None
    rivals += [best.path.distance(best.log_C + side * C_WIDTH) for side in (-1, 1)]
    return float(np.exp(best.log_C)) if min(rivals) >= ratio * (best.distance + RESOLUTION) else None
