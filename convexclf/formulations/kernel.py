"""The kernel SVM's duals, with C or with ν. Its primal has no finite w to state."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from convexclf.errors import InputError
from convexclf.formulations.formulation import Formulation
from convexclf.formulations.ray import ACCURACY, interval_of_C, nearest_C
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.rows import EPS, Array
from convexclf.solutions.intercept import hinge_intercepts

MOST_ROWS = 3000  # The program holds the whole kernel.


class KernelParts(NamedTuple):
    problem: KernelSVM
    rows: Array
    """The user's row number for each multiplier of the program."""


@dataclass(frozen=True, eq=False, repr=False)
class KernelFormulation(Formulation):
    def recover(self) -> tuple[Array, Any]:
        """The solved program's α on every row, and b."""
        self._check_solved()
        return self.weights()


def kernel_dual(problem: KernelSVM) -> Formulation:
    """Maximise Σαᵢ − ½ Σαᵢαⱼyᵢyⱼ·Kᵢⱼ subject to 0 ≤ αᵢ ≤ Csᵢ and Σαᵢyᵢ = 0, whose multiplier is b."""
    rows, root = _root(problem)
    y = problem.signs[rows]
    alpha = cp.Variable(len(rows), name="alpha")
    named = {"nonnegative": alpha >= 0, "balance": y @ alpha == 0}
    if not problem.is_hard:
        named["box"] = alpha <= problem.cost[rows]
    program = cp.Problem(cp.Maximize(cp.sum(alpha) - cp.sum_squares(root @ alpha) / 2), list(named.values()))

    def weights() -> tuple[Array, float]:
        return np.bincount(rows, alpha.value, problem.rows.n), float(named["balance"].dual_value)

    return KernelFormulation(
        parts=KernelParts(problem, rows),
        program=program,
        variables={"alpha": alpha},
        constraints=named,
        mathematics=("Σαᵢ − ½ΣᵢΣⱼ αᵢαⱼyᵢyⱼK(xᵢ, xⱼ)", "αᵢ ≥ 0" if problem.is_hard else "0 ≤ αᵢ ≤ Csᵢ", "Σαᵢyᵢ = 0"),
        weights=weights,
        alpha=lambda: alpha.value,
        C_interval=None,
        fault=None,
        prices=lambda: None,
        name="dual",
    )


def kernel_nu(problem: KernelSVM, nu: float) -> Formulation:
    """Minimise ½ Σαᵢαⱼyᵢyⱼ·Kᵢⱼ subject to 0 ≤ αᵢ ≤ sᵢ, Σαᵢyᵢ = 0 and Σαᵢ = νΣsᵢ.

    C times that α is the soft margin's.
    """
    rows, root = _root(problem)
    y = problem.signs[rows]
    s = problem.sample_weight[rows]
    alpha = cp.Variable(len(rows), name="alpha")
    named = {
        "nonnegative": alpha >= 0,
        "box": alpha <= s,
        "balance": y @ alpha == 0,
        "share": cp.sum(alpha) == nu * s.sum(),
    }

    def margins() -> Array:
        """Without b."""
        return np.asarray(root.T @ (root @ alpha.value))

    def C_interval() -> tuple[float, float]:
        return interval_of_C(margins(), y, s, alpha.value, True)

    def weights() -> tuple[Array, float]:
        C = nearest_C(problem.C or 1.0, *C_interval())
        b = np.mean(hinge_intercepts(y * (1 - C * margins()), y, s))
        return np.bincount(rows, C * alpha.value, problem.rows.n), float(b)

    def fault() -> InputError | None:
        if np.linalg.norm(root @ alpha.value) > ACCURACY * np.linalg.norm(np.abs(root) @ alpha.value):
            return None
        return InputError("the solved program stands for no C", advice="its w is 0. Give a larger parameter")

    return KernelFormulation(
        parts=KernelParts(problem, rows),
        program=cp.Problem(cp.Minimize(cp.sum_squares(root @ alpha) / 2), list(named.values())),
        variables={"alpha": alpha},
        constraints=named,
        mathematics=("½ΣᵢΣⱼ αᵢαⱼyᵢyⱼK(xᵢ, xⱼ)", "0 ≤ αᵢ ≤ sᵢ", "Σαᵢyᵢ = 0", "Σαᵢ = νΣsᵢ"),
        weights=weights,
        alpha=lambda: weights()[0][rows],
        C_interval=C_interval,
        fault=fault,
        prices=lambda: None,
        name="nu",
        parameter=nu,
    )


def _root(problem: KernelSVM) -> tuple[Array, Array]:
    """The rows of positive weight, and a root of yᵢyⱼKᵢⱼ. Rounding makes cvxpy reject K itself as indefinite."""
    rows = np.flatnonzero(problem.sample_weight)
    if len(rows) > MOST_ROWS:
        raise InputError(
            f"the kernel's cvxpy program takes at most {MOST_ROWS:,} rows, and X has {len(rows):,}",
            advice="use a sample of the rows, or solve with no formulation or solver named",
        )
    values, vectors = np.linalg.eigh(problem.gram().block(rows, rows))
    is_kept = values >= EPS * values[-1]
    return rows, (vectors[:, is_kept] * np.sqrt(values[is_kept])).T * problem.signs[rows]
