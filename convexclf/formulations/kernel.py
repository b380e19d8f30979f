"""The kernel SVM's dual. Its primal has no finite w to state."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np

from convexclf.errors import InputError
from convexclf.formulations.formulation import Formulation
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.rows import EPS, Array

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


def check_kernel_formulation(name: str) -> None:
    if name != "dual":
        raise InputError(f"a kernel SVM has only the 'dual' formulation, and not {name!r}")


def kernel_dual(problem: KernelSVM) -> Formulation:
    """Maximise Σαᵢ − ½ Σαᵢαⱼyᵢyⱼ·Kᵢⱼ subject to 0 ≤ αᵢ ≤ Csᵢ and Σαᵢyᵢ = 0, whose multiplier is b.

    K enters by its square root, since rounding makes cvxpy reject K itself as indefinite.
    """
    rows = np.flatnonzero(problem.sample_weight)
    if len(rows) > MOST_ROWS:
        raise InputError(
            f"the kernel's cvxpy program takes at most {MOST_ROWS:,} rows, and X has {len(rows):,}",
            advice="use a sample of the rows, or solve with no formulation or solver named",
        )
    values, vectors = np.linalg.eigh(problem.gram().block(rows, rows))
    is_kept = values >= EPS * values[-1]
    y = problem.signs[rows]
    root = (vectors[:, is_kept] * np.sqrt(values[is_kept])).T * y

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
