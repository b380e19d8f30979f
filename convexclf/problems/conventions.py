"""An objective as its user writes it, and the C that makes ours a multiple of it."""

from dataclasses import dataclass
from fractions import Fraction
from numbers import Real

from convexclf.data.dataset import Dataset
from convexclf.data.given import as_float, as_fraction
from convexclf.data.numbers import positive
from convexclf.errors import InputError, check_choice
from convexclf.problems.penalties import PENALTIES, Mixture
from convexclf.results import Record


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
    standardises: bool = False
    """Whether the penalty is on each weight times its column's standard deviation, with factors that sum to d."""


CONVENTIONS = {
    "C": Form(is_on_penalty=False, is_mean=False),  # ½‖w‖² + C Σ loss
    "C_mean": Form(is_on_penalty=False, is_mean=True),  # ½‖w‖² + C · mean loss
    "lambda": Form(is_on_penalty=True, is_mean=True, squares_whole=True),  # λ‖w‖² + mean loss
    "lambda_half": Form(is_on_penalty=True, is_mean=True),  # (λ/2)‖w‖² + mean loss
    "lambda_sum": Form(is_on_penalty=True, is_mean=False, squares_whole=True),  # λ‖w‖² + Σ loss
    "lambda_half_sum": Form(is_on_penalty=True, is_mean=False),  # (λ/2)‖w‖² + Σ loss
    "alpha": Form(is_on_penalty=True, is_mean=True, counts_rows=True),  # As SGDClassifier has it.
    "weight_decay": Form(is_on_penalty=True, is_mean=True, intercept="penalized"),  # An optimiser decays b too.
    "glmnet": Form(is_on_penalty=True, is_mean=True, standardises=True),
}


@dataclass(frozen=True, repr=False)
class Convention(Record):
    """An objective as you write it, to give as a problem's C.

    The problem works out our C from its own rows and penalty. Its results then also show your objective's value, and
    steps of descent are taken on your objective.

    Args:
        name: ``"lambda"`` for λ‖w‖² + mean loss; ``"lambda_half"``, ``"alpha"`` or ``"weight_decay"`` for (λ/2)‖w‖² +
            mean loss; ``"lambda_sum"`` and ``"lambda_half_sum"`` for the same with a sum; ``"C"``, ``"C_mean"`` or
            ``"glmnet"``.
        value: Your λ or C. A λ of 0 is a likelihood with no penalty.
        n: What your mean divides by, if that is not what the name implies.

    Raises:
        InputError: If the name is unknown or the value is out of range.

    Example:
        >>> import convexclf as cc
        >>> cc.SoftMarginSVM([[0], [1], [3], [4]], [0, 0, 1, 1], C=cc.Convention("lambda", 0.25)).C == 0.5
        True
    """

    name: str
    value: float
    n: float | None = None

    def __post_init__(self) -> None:
        check_choice("convention", self.name, CONVENTIONS)
        is_zero = self.form.is_on_penalty and isinstance(self.value, Real) and self.value == 0
        object.__setattr__(self, "value", 0.0 if is_zero else positive(self.name, self.value))
        if self.n is not None:
            if not self.form.is_mean:
                raise InputError(f"{self.name} sums the losses, so it takes no n: leave it out")
            object.__setattr__(self, "n", positive("n", self.n))

    @property
    def form(self) -> Form:
        return CONVENTIONS[self.name]

    def divisor(self, data: Dataset) -> float:
        """What the sum of the losses is divided by."""
        if self.n is not None or not self.form.is_mean:
            return self.n or 1.0
        return len(data.codes) if self.form.counts_rows else as_float(data.total_weight)

    def weights(self, n: float, mixture: Mixture) -> tuple[Fraction, Fraction]:
        """What multiplies our penalty, and what multiplies the sum of the losses. Our C is their ratio."""
        form = self.form
        constant = as_fraction(self.value)
        on_penalty = constant if form.is_on_penalty else Fraction(1)
        on_losses = (Fraction(1) if form.is_on_penalty else constant) / (as_fraction(n) if form.is_mean else 1)
        if form.squares_whole and mixture.ridge:
            if mixture.l1:
                half = self.name.replace("lambda", "lambda_half")
                raise InputError(f"{self.name} is no multiple of an elastic net: use its _half form, {half}")
            on_penalty *= 2
        return on_penalty, on_losses

    def C(self, n: float, mixture: Mixture) -> float | None:
        """None where λ is zero. The float remembers the exact fraction, which is what `prove` uses."""
        on_penalty, on_losses = self.weights(n, mixture)
        return positive("the equivalent C", on_losses / on_penalty) if on_penalty else None

    def summary(self) -> str:
        return f"{self.name} = {self.value:g}"


def equivalent_C(convention: str, value: float, n: float, *, penalty: str = "l2") -> float:
    """Find the C that has the same minimiser as another way of writing the objective.

    Giving a `Convention` as a problem's C does this for you.

    Args:
        convention: The name of a `Convention`. ``"weight_decay"`` also needs ``intercept="penalized"`` in the problem.
        value: Your λ or C.
        n: What your mean divides by: the rows' total weight, or for ``"alpha"`` their number.
        penalty: The problem's penalty. Under ``"l1"`` every λ multiplies ‖w‖₁, with no ½.

    Returns:
        Our C.

    Raises:
        InputError: If an argument is not valid, or if no C is equivalent.

    Example:
        >>> import convexclf as cc
        >>> cc.equivalent_C("lambda", 0.01, 200)
        0.25
    """
    check_choice("convention", convention, CONVENTIONS)
    check_choice("penalty", penalty, PENALTIES)
    if CONVENTIONS[convention].standardises:
        raise InputError(
            f"{convention} penalises the standardised weights, so no value of C is equivalent to it",
            advice=f'give the problem C=Convention("{convention}", value), which reads the scales from X',
        )
    return Convention(convention, positive(convention, value)).C(positive("n", n), PENALTIES[penalty]) or 0.0
