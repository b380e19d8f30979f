"""The errors for a problem on which no candidate passed, each with the likeliest cause."""

import numpy as np

from convexclf.budget import factorisation_work
from convexclf.certify.gate import TOLERANCE
from convexclf.certify.rank import Spectrum
from convexclf.errors import UncertifiedError, listed
from convexclf.problems.candidate import Candidate
from convexclf.problems.design import Design
from convexclf.rows import Array
from convexclf.solvers.referee import Referee, Ruling
from convexclf.solvers.search import Failed

FAR_FROM_ZERO = 1e4  # Standard deviations. Beyond this, rounding b moves the margins by a part of the tolerance.
NEARLY_COLLINEAR = 1e-7  # A ratio of singular values below which the columns are blamed.
ADVICE_WORK = 2e9  # For finding the columns to blame.


def unresolved(referee: Referee, best: Candidate) -> UncertifiedError:
    """For a candidate within the tolerance that left out a direction which is not null."""
    names = [referee.problem.data.features[j] for j in referee.unresolved_columns(referee.certify(best, True))]
    cause = f"column {names[0]} is constant" if len(names) == 1 else f"the columns {listed(names)} are collinear"
    advice = f"{cause} to nearly all of float64's digits, but what is left is more than rounding. {_replacing(names)}"
    return UncertifiedError("no answer could be certified", advice=advice, candidate=best, gap=np.inf)


def failed(referee: Referee, ruling: Ruling) -> Failed:
    """Where columns are collinear, the gap of a candidate that did not pass bounds nothing."""
    is_bounded = referee.free_part is None or not referee.free_part.identified.null_space.size
    return Failed(ruling.candidate, ruling.certificate.gap if is_bounded else np.inf, ruling.relative_gap)


def advice(referee: Referee) -> str:
    problem = referee.problem
    design = problem.replace(intercept="free").design
    offsets = np.abs(design.centre) / design.scale
    if offsets.max() > FAR_FROM_ZERO:
        column = problem.data.features[int(np.argmax(offsets))]
        distance = f"{offsets.max():.0e} standard deviations"
        return f"column {column} lies {distance} from zero, so centring it (--standardize) should help"
    if referee.tol < TOLERANCE:
        return f"tol={referee.tol:g} may be below what float64 can show, so try {TOLERANCE:g}"
    used = np.flatnonzero(problem.sample_weight)
    is_quick = design.width < len(used) and factorisation_work(len(used), design.width) < ADVICE_WORK
    if is_quick and len(columns := _nearly_collinear(design, used)) > 1:
        names = [problem.data.features[j] for j in columns]
        return f"the columns {listed(names)} are nearly collinear, which may be the cause. {_replacing(names)}"
    return "centring and scaling the features (--standardize), a less extreme C or another solver may help"


def _nearly_collinear(design: Design, used: Array) -> Array:
    """The features that take part in a combination that is nearly zero on these rows."""
    spectrum = Spectrum.of(design, used)
    weak = spectrum.vectors[: design.rows.d, spectrum.values < NEARLY_COLLINEAR * spectrum.values[0]]
    return np.flatnonzero((np.linalg.norm(weak, axis=1) > 0.01) & (design.norms[: len(weak)] > 0))


def _replacing(names: list[str]) -> str:
    if len(names) == 1:
        return "Subtract a typical value from it, or drop it"
    return "Replace one by what the others leave of it, such as a difference, or drop it"
