"""The enclosure gives the sides that fractions give, and refuses a split that is wrong or that rests on a tie."""

from dataclasses import replace

import numpy as np
import pytest
from samples import clusters
from scipy import sparse

import convexclf as cc
from convexclf.certify.enclosure import enclosed_sides

X, Y = clusters(300, 5, 2)
PROBLEMS = {
    "plain": cc.SoftMarginSVM(X, Y),
    "far from zero": cc.SoftMarginSVM(X * np.logspace(-1, 2, 5) + 1000, Y, 30),
    "weighted": cc.SoftMarginSVM(X, Y, 0.1, sample_weight=np.arange(300) % 4),
    "no b": cc.SoftMarginSVM(X, Y, intercept="none"),
    "penalised b": cc.SoftMarginSVM(X + 1, Y, intercept="penalized"),
    "sparse": cc.SoftMarginSVM(sparse.csr_array(X * (X > -1)), Y),
    "hard": cc.HardMarginSVM(X + 9 * Y[:, None], Y),
    "hard rows": cc.SoftMarginSVM(X, Y, hard_rows=[0, 1, 2]),
}


def sides(problem, candidate):
    return enclosed_sides(problem, candidate, precise=False)


def assert_agrees_with_fractions(solution):
    support, proof = cc.support_vectors(solution), cc.prove(solution)
    assert support.proved and "enclosure" in str(support) and support.proof.objective == proof.objective
    for name in ("on_margin", "violators", "misclassified"):
        assert getattr(support, name).tolist() == getattr(proof, name).tolist()
    assert support.always.tolist() == np.flatnonzero(proof.alpha).tolist() and not len(support.undecided)


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_sides_are_those_of_the_proof(name):
    assert_agrees_with_fractions(cc.solve(PROBLEMS[name]))


def test_a_standardised_table_is_enclosed_as_it_was_typed(tmp_path):
    np.savetxt(path := tmp_path / "rows.csv", np.c_[X * 7 + 50, Y], "%.4f", ",")
    table = cc.read_table(path, cc.ReadOptions(standardize=True))
    assert_agrees_with_fractions(cc.solve(cc.SoftMarginSVM(table.dataset)))


@pytest.mark.parametrize("name", PROBLEMS)
def test_any_row_that_is_put_on_another_side_is_refused(name):
    solution = cc.solve(problem := PROBLEMS[name])
    used = np.flatnonzero(problem.caps)
    for row in used[np.argsort(np.abs(solution.margins[used] - 1))[:12]]:
        cap = min(problem.caps[row], 1e3)
        is_free = 0 < solution.alpha[row] < problem.caps[row]
        for other in {0.0, problem.caps[row] if cap < 1e3 else 0.0, *[cap / 2] * (not is_free)} - {solution.alpha[row]}:
            alpha = np.where(np.arange(300) == row, other, solution.alpha)
            assert sides(problem, replace(solution.candidate, alpha=alpha)) is None


def test_weights_that_only_seem_to_fit_the_split_are_refused():
    problem = PROBLEMS["plain"]
    assert sides(problem, cc.solve(problem.replace(C=1.5)).candidate) is None


def test_a_tie_that_holds_only_in_decimals_is_left_to_fractions():
    """In binary, 0.1 + 0.2 is more than 0.3, so the third row would lie outside the margin by an ulp."""
    rows = np.vstack([[[0, 0], [0.15, 0.15], [0.1, 0.2]], 1 + np.random.default_rng(0).random((600, 2))])
    solution = cc.solve(cc.HardMarginSVM(rows, np.arange(603) > 0))
    assert sides(solution.problem, solution.candidate) is None
    assert cc.support_vectors(solution).on_margin.tolist() == [0, 1, 2]
