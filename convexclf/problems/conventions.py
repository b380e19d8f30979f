"""The C that makes our objective a multiple of the one that the user wrote."""

from dataclasses import dataclass

from convexclf.errors import InputError, check_choice
from convexclf.io.dataset import Dataset
from convexclf.io.given import as_float, as_fraction
from convexclf.io.numbers import positive
from convexclf.problems.penalties import PENALTIES


@dataclass(frozen=True)
class Form:
    """How an objective is written."""

    is_on_penalty: bool
    """Whether its constant multiplies the penalty and not the loss."""
    is_mean: bool
    squares_whole: bool = False
    """Whether it has ‖w‖² for our ½‖w‖². No convention halves ‖w‖₁, so under L1 this makes no difference."""
    counts_rows: bool = False
    """Whether the mean divides by the number of rows and not by their total weight."""
    intercept: str = "free"

    def n(self, data: Dataset) -> float:
        """What the mean divides by."""
        return len(data.codes) if self.counts_rows else as_float(data.total_weight)


CONVENTIONS = {
    "C": Form(is_on_penalty=False, is_mean=False),  # ½‖w‖² + C Σ loss
    "C_mean": Form(is_on_penalty=False, is_mean=True),  # ½‖w‖² + C · mean loss
    "lambda": Form(is_on_penalty=True, is_mean=True, squares_whole=True),  # λ‖w‖² + mean loss
    "lambda_half": Form(is_on_penalty=True, is_mean=True),  # (λ/2)‖w‖² + mean loss
    "lambda_sum": Form(is_on_penalty=True, is_mean=False, squares_whole=True),  # λ‖w‖² + Σ loss
    "lambda_half_sum": Form(is_on_penalty=True, is_mean=False),  # (λ/2)‖w‖² + Σ loss
    "alpha": Form(is_on_penalty=True, is_mean=True, counts_rows=True),  # As SGDClassifier has it.
    "weight_decay": Form(is_on_penalty=True, is_mean=True, intercept="penalized"),  # An optimiser decays b too.
}


def form_of(convention: str) -> Form:
    check_choice("convention", convention, CONVENTIONS)
    return CONVENTIONS[convention]


def equivalent_C(convention: str, value: float, n: float, *, penalty: str = "l2") -> float:
    """The C with the same minimiser as `convention` at `value`.

    `n` is what the user's mean divides by: the total weight, or for ``"alpha"`` the number of rows. Under
    ``penalty="l1"`` every λ multiplies ‖w‖₁, with no ½. ``"weight_decay"`` also needs ``intercept="penalized"``.
    The float remembers the exact fraction, which is what `prove` uses.

    >>> equivalent_C("lambda", 0.01, 200)
    0.25
    """
    form = form_of(convention)
    check_choice("penalty", penalty, PENALTIES)
    constant = as_fraction(positive(convention, value))
    count = as_fraction(positive("n", n))
    C = 1 / constant if form.is_on_penalty else constant
    if form.is_mean:
        C /= count
    if form.squares_whole and PENALTIES[penalty].ridge:
        if PENALTIES[penalty].l1:
            raise InputError(f"{convention} is no multiple of the {penalty} penalty: use its _half form")
        C /= 2
    return positive("the equivalent C", C)
