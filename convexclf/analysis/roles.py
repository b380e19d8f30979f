"""Which multipliers can be zero, and which positive, over all dual optima.

Only rows on the margin have a choice. From one optimum α, the others are α + δ with Aᵀδ = 0 inside the box.
"""

import contextlib

import highspy
import numpy as np
from scipy import sparse
from scipy.sparse import linalg as sparse_linalg

from convexclf.data import rows
from convexclf.data.rows import Array, Matrix
from convexclf.exact.attempt import Deadline, Stuck
from convexclf.exact.design import Design
from convexclf.exact.rays import Rays

NEVER, SOMETIMES, ALWAYS, UNDECIDED = "never", "sometimes", "always", "undecided"
IN_A_DEPENDENCE = 1e-9  # A row's share of a random null vector above which it is more than rounding.
DENSE_WORK = 2e10  # Multiplications up to which the null space is found by a dense factorisation.
ZERO, POSITIVE = 1e-9, 1e-7  # A least multiplier, as a share of the known one. In between, it is not called.
VISIBLE = 1e-4  # Multipliers below this share of the largest wait for a linear program at their own scale.


def roles(A: Matrix, alpha: Array, room: Array, deadline: Deadline) -> Array:
    """Each tied row's role, given one optimum `alpha` and the `room` that it leaves below each cap."""
    role = np.where(alpha > 0, ALWAYS, NEVER).astype("U9")
    loose = np.flatnonzero(_in_a_dependence(A))
    role[loose] = UNDECIDED
    with contextlib.suppress(Stuck):
        can_move = _can_move(A[loose], alpha[loose], room[loose], deadline) if len(loose) else loose > 0
        role[loose[~can_move]] = np.where(alpha[loose[~can_move]] > 0, ALWAYS, NEVER)
        loose = loose[can_move]
        role[loose[alpha[loose] == 0]] = SOMETIMES
        if len(loose):
            role[loose] = _can_vanish(A[loose], alpha[loose], room[loose], deadline)
    return role


def _in_a_dependence(A: Matrix) -> Array:
    """A row that is independent of all the others has the same multiplier in every optimum."""
    probes = np.random.default_rng(0).standard_normal((A.shape[0], 2))
    width = np.count_nonzero(rows.column_squares(A))
    if A.shape[0] * width * min(A.shape[0], width) <= DENSE_WORK:
        block = rows.compact(A)
        left, values, _ = np.linalg.svd(block, full_matrices=False)
        left = left[:, values > 1e-13 * values.max(initial=0)]
        return np.asarray(np.abs(probes - left @ (left.T @ probes)).max(axis=1, initial=0) > IN_A_DEPENDENCE)
    fit = sparse_linalg.lsqr(A, probes[:, 0], atol=1e-15, btol=1e-15, iter_lim=5000)[0]
    return np.asarray(np.abs(probes[:, 0] - A @ fit) > IN_A_DEPENDENCE)


def _can_move(A: Matrix, alpha: Array, room: Array, deadline: Deadline) -> Array:
    """A multiplier at a bound can leave it if its row, signed by the way that is open, sums to zero with others."""
    owners = np.concatenate([np.flatnonzero(room > 0), np.flatnonzero(alpha > 0)])
    ways = np.where(np.arange(len(owners)) < np.count_nonzero(room), 1.0, -1.0)
    everything = np.arange(len(owners))
    balanced = Rays(Design.of_matrix(rows.rescale(A[owners], ways)), everything, deadline).peel(everything)[1]
    return np.isin(np.arange(len(alpha)), owners[balanced])


def _can_vanish(A: Matrix, alpha: Array, room: Array, deadline: Deadline) -> Array:
    """Push all unsettled multipliers down at once while that zeroes some, then one at a time."""
    role = np.where(alpha > 0, UNDECIDED, SOMETIMES).astype("U9")
    pending, program, unit = alpha > 0, _program(A), np.inf
    everything, together = np.arange(len(alpha), dtype=np.int32), True
    while pending.any() and deadline.seconds_left > 0.01:
        if not (visible := pending & (alpha >= VISIBLE * unit)).any():
            unit, together = alpha[pending].max(), True
            program.changeColsBounds(
                len(alpha), everything, np.maximum(-alpha / unit, -1e6), np.minimum(room / unit, 1e6)
            )
            continue
        row = int(np.argmax(visible * alpha))
        program.changeColsCost(len(alpha), everything, (visible if together else everything == row) * 1.0)
        program.run()
        if program.getModelStatus() != highspy.HighsModelStatus.kOptimal:
            break
        answer = program.getSolution()
        left = alpha + unit * np.array(answer.col_value)
        vanished = visible & (left <= ZERO * alpha)
        needed = pending & _held_up(A @ np.array(answer.row_dual), alpha, room)
        if not together:
            needed[row], pending[row] = left[row] >= POSITIVE * alpha[row], False
        role[needed], role[vanished] = ALWAYS, SOMETIMES
        pending &= ~(needed | vanished)
        together = together and bool(vanished.any())
    return role


def _held_up(g: Array, alpha: Array, room: Array) -> Array:
    """Rows that g·δ = 0 alone keeps positive: all the others together cannot make up for their falling to zero."""
    if not np.isfinite(room).all():
        return np.zeros(len(g), bool)
    most = np.where(g > 0, g * room, -g * alpha)
    return np.asarray(g * alpha * (1 - POSITIVE) > most.sum() - most + ZERO * np.abs(g) @ (alpha + room))


def _program(A: Matrix) -> highspy.Highs:
    """Aᵀδ = 0, kept in the solver so that each new objective starts from the last vertex."""
    program, equations = highspy.Highs(), sparse.csr_array(A.T)
    for option, value in {
        "output_flag": False,
        "presolve": "off",
        "primal_feasibility_tolerance": 1e-10,
        "dual_feasibility_tolerance": 1e-10,
    }.items():
        program.setOptionValue(option, value)
    zeros = np.zeros(equations.shape[0])
    program.addVars(A.shape[0], np.zeros(A.shape[0]), np.zeros(A.shape[0]))
    program.addRows(len(zeros), zeros, zeros, equations.nnz, equations.indptr[:-1], equations.indices, equations.data)
    return program
