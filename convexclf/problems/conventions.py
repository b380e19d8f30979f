"""The C that makes our objective a multiple of the one that the user wrote."""

from collections.abc import Callable

from convexclf.errors import check_choice
from convexclf.problems.problem import positive

CONVENTIONS: dict[str, tuple[str, Callable[[float, float], float]]] = {
    # name: (the objective, C as a function of its constant and of the number of rows)
    "C": ("½‖w‖² + C Σ loss", lambda value, n: value),
    "C_mean": ("½‖w‖² + C · mean loss", lambda value, n: value / n),
    "lambda": ("λ‖w‖² + mean loss", lambda value, n: 1 / (2 * value * n)),
    "lambda_half": ("(λ/2)‖w‖² + mean loss", lambda value, n: 1 / (value * n)),
    "lambda_sum": ("λ‖w‖² + Σ loss", lambda value, n: 1 / (2 * value)),
    "lambda_half_sum": ("(λ/2)‖w‖² + Σ loss", lambda value, n: 1 / value),
    "alpha": ("SGDClassifier: (alpha/2)‖w‖² + mean loss", lambda value, n: 1 / (value * n)),
    "weight_decay": ("mean loss, with decay·w added to its gradient", lambda value, n: 1 / (value * n)),
}


def equivalent_C(convention: str, value: float, n: float) -> float:
    """The C with the same minimiser as `convention` at `value`, on n rows (or total weight n).

    >>> equivalent_C("lambda", 0.01, 200)
    0.25
    """
    check_choice("convention", convention, CONVENTIONS)
    return float(CONVENTIONS[convention][1](positive(convention, value), positive("n", n)))
