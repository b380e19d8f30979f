"""A polynomial kernel's optimum in rational arithmetic, with a duality gap of exactly zero."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import sparse

from convexclf.analysis.support.proving import PROOF_WORK, exact_caps
from convexclf.analysis.support.ties import ProvedTies, Ties
from convexclf.analysis.support.vertices import digits, near_and_capped, vertices
from convexclf.budget import Budget
from convexclf.certify.exact.features import ExactFeatures
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.certify.exact.ratios import ZERO, Ratios, integer_array, integer_matrix
from convexclf.certify.kernel.exact import exact_block
from convexclf.data.dataset import Dataset
from convexclf.data.given import Given, as_fraction
from convexclf.errors import Stuck
from convexclf.problems.design import Design
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.problems.kernels import Polynomial
from convexclf.rows import EPS, Array, as_rows
from convexclf.solutions.kernel import KernelSolution
from convexclf.solutions.proofs.checking import check_proof
from convexclf.solutions.proofs.kernel_document import KernelProof
from convexclf.solvers.active_set.pivoting import pivot
from convexclf.solvers.active_set.rational import OfProducts, RationalDual, independent
from convexclf.solvers.kernel.kkt import pivoted_cholesky, signed_products

MOST_ENTRIES = 500_000  # Of the kernel, between all rows and the support vectors.
MOST_PRODUCTS = 20_000_000  # In those entries.
MOST_FREE = 150


class Proved(NamedTuple):
    proof: KernelProof
    ties: Ties | None
    """None if the rows on the margin are independent, so that α is unique."""


def kind_fault(problem: KernelSVM) -> str | None:
    return None if isinstance(problem.kernel, Polynomial) else f"the {problem.kernel.name} kernel"


def size_fault(solution: KernelSolution) -> str | None:
    rows = solution.problem.rows
    support = int(np.count_nonzero(solution.alpha))
    if rows.n * support > MOST_ENTRIES or rows.stored * support > MOST_PRODUCTS:
        return (
            f"it needs {rows.n * support:,} entries of the kernel and {rows.stored * support:,} products, "
            f"and the limits are {MOST_ENTRIES:,} and {MOST_PRODUCTS:,}"
        )
    free = int(np.count_nonzero((solution.alpha > 0) & (solution.alpha < solution.problem.cost)))
    return f"it has {free:,} free multipliers and the limit is {MOST_FREE}" if free > MOST_FREE else None


def checked_proof(solution: KernelSolution, budget: Budget) -> Proved:
    problem = solution.problem
    kernel = problem.kernel
    assert isinstance(kernel, Polynomial)
    budget = budget.renewed(PROOF_WORK)
    y = problem.signs.astype(int).astype(object)
    caps = exact_caps(problem, np.isinf(problem.cost))
    alpha = _multipliers(solution, caps, budget)

    support = np.flatnonzero(alpha)
    used = np.flatnonzero(problem.cost)
    K, unit = _block(problem, used, support)
    beta = Ratios.of(alpha[support] * y[support])
    totals = integer_array(integer_matrix(K) * integer_matrix(beta.numerators[:, None]))[:, 0]
    scores = Ratios(totals, unit * beta.denominator)
    kinks = Ratios.of(y[used]) + -scores
    is_floor = np.where(y[used] > 0, alpha[used] < caps[used], alpha[used] > 0)
    is_ceiling = np.where(y[used] > 0, alpha[used] > 0, alpha[used] < caps[used])
    low, high = (
        Fraction(end, kinks.denominator)
        for end in (kinks.numerators[is_floor].max(), kinks.numerators[is_ceiling].min())
    )
    if low > high:
        raise Stuck("a row that seemed far from the margin is on its wrong side")
    b = (low + high) / 2
    margins = Ratios.of(y[used]) * (scores + Ratios.of([b]))
    sides = (margins + Ratios.of([-1])).signs()
    proof = KernelProof(
        b=b,
        b_interval=(low, high),
        alpha=tuple(alpha),
        objective=Ratios.of(alpha[support]).total() - (beta * scores[np.searchsorted(used, support)]).total() / 2,
        on_margin=used[sides == 0],
        violators=used[sides < 0],
        misclassified=used[margins.signs() < 0],
        C=None if problem.C is None else as_fraction(problem.C),
        intercept="free",
        classes=tuple(problem.classes.tolist()),
        gamma=as_fraction(kernel.gamma),
        coef0=as_fraction(kernel.coef0),
        degree=kernel.degree,
        features=problem.rows.d,
    )
    if not check_proof(proof, problem.data):
        raise Stuck("the independent checker refused it, which is a fault in convexclf")
    return Proved(proof, _ties(problem, proof.on_margin, alpha, caps))


def _block(problem: KernelSVM, rows: Array, columns: Array) -> tuple[Array, int]:
    block = exact_block(problem, rows, columns)
    assert block is not None
    return block


def _multipliers(solution: KernelSolution, caps: Array, budget: Budget) -> Array:
    """By exact pivots on the rows that floats put on or next to the margin."""
    problem = solution.problem
    y = problem.signs.astype(int).astype(object)
    distance = np.where(problem.cost > 0, np.abs(solution.margins - 1), np.inf)
    near, capped = near_and_capped(solution.alpha, problem.cost, distance, distance.min())
    K, unit = _block(problem, near, np.append(near, capped))
    fixed = Ratios.of(caps[capped] * y[capped])
    of_capped = Ratios(y[near] * (K[:, len(near) :] @ fixed.numerators), unit * fixed.denominator)
    Q = K[:, : len(near)] * y[near] * y[near, None]
    system = OfProducts(Q, unit, Ratios(y[near], 1), caps[near], Ratios.of([1]) + -of_capped, fixed.total())

    order, R = pivoted_cholesky(signed_products(problem.gram(0), problem.signs, near))
    starts = vertices(
        R.T[np.argsort(order)], solution.alpha[near], problem.cost[near], caps[near], distance[near], budget
    )
    optima = (pivot(system, values, system.independent(basis.tolist()), budget)[0] for values, basis in starts)
    alpha = np.full(problem.rows.n, ZERO)
    alpha[capped] = caps[capped]
    alpha[near] = min(optima, key=digits)
    return alpha


def _ties(problem: KernelSVM, tied: Array, alpha: Array, caps: Array) -> Ties | None:
    """Features are dependent exactly as their rows of the kernel are, so those rows stand in for them."""
    if not len(tied):
        return None
    K, unit = _block(problem, tied, tied)
    if len(independent(K + unit)) == len(tied):
        return None
    fractions = K * Fraction(1, np.abs(K).max() or 1)
    X = fractions.astype(float)
    y = problem.signs[tied]
    ones = np.ones(len(tied))
    data = Dataset(X, problem.data.codes[tied], problem.classes, ones, None, given=Given(X, fractions))
    no_limits = sparse.csr_array((0, len(tied) + 2))
    system = Inequalities(ExactFeatures.as_printed(data), True, np.arange(len(tied)), y[:, None], no_limits)
    program = RationalDual(
        system, system.used, 1, Ratios.zeros(system.width), caps[tied], Ratios.of([1] * system.width)
    )
    norms = np.append(data.column_norms, np.sqrt(len(tied)))
    design = Design(None, as_rows(X), y, 0 * ones, ones, True, 0 * norms, norms)
    return ProvedTies.of_program(program, design, system.used, alpha[tied], 4 * EPS * norms)
