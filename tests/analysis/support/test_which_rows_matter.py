"""Ranges of α, roles under constraints and other objectives, leave-one-out, and the table of rows."""

import json
import pickle
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from dual_optima import alpha_ranges, on_a_grid, roles_from
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from samples import BOOK, FIXTURES, blobs, cancer, clusters, overlapping_iris

import convexclf as cc
from convexclf.analysis.support import leave_one_out

SEEDS = st.integers(0, 10**6)
COSTS = st.sampled_from([0.05, 0.5, 1.0, 10.0])
VARIANTS = {
    "plain": {},
    "a sign": {"constraints": "x0 <= 0"},
    "an equality": {"constraints": ["x0 - x1 = 0", "w <= 1"]},
    "b": {"constraints": ["2*b + x0 >= -3", "b <= 0"]},
    "hard rows": {"hard_rows": [0, 2]},
    "l1": {"penalty": "l1"},
    "weights": {"sample_weight": np.arange(12) % 3 + (np.arange(12) < 4)},
}


def solved(seed, C, **options):
    try:
        return cc.solve(cc.SoftMarginSVM(*on_a_grid(seed), C, **options))
    except cc.NotSeparableError:
        assume(False)


@pytest.mark.parametrize("variant", VARIANTS)
@settings(max_examples=15)
@given(seed=SEEDS, C=COSTS)
def test_ranges_and_roles_agree_with_separate_programs(variant, seed, C):
    solution = solved(seed, C, **VARIANTS[variant])
    support = cc.support_vectors(solution)
    ranges = alpha_ranges(solution)
    used = solution.problem.sample_weight > 0
    assert support.proved == (variant != "l1")
    assert support.alpha_range == pytest.approx(ranges, abs=1e-7)
    assert support.role[used].tolist() == roles_from(ranges)[used].tolist()


@pytest.mark.parametrize("variant", [name for name in VARIANTS if name != "l1"])
@settings(max_examples=10)
@given(seed=SEEDS, C=COSTS)
def test_a_proof_is_a_vertex_with_the_solutions_interval(variant, seed, C):
    solution = solved(seed, C, **VARIANTS[variant])
    problem = solution.problem
    proof = cc.prove(solution)
    assert np.array(proof.w, float) == pytest.approx(solution.w) and float(proof.objective) == pytest.approx(
        solution.objective
    )
    assert np.array(proof.b_interval, float) == pytest.approx(solution.b_interval, abs=1e-9)
    alpha = np.array(proof.alpha, float)
    free = np.column_stack([problem.X, np.ones(12)])[(alpha > 0) & (alpha < problem.caps - 1e-12)]
    assert not len(free) or np.linalg.matrix_rank(free) == len(free)
    assert cc.check_proof(json.loads(json.dumps(proof.to_dict())), problem.data)


def test_a_tied_example_shows_its_range_and_short_fractions():
    support = cc.support_vectors(cc.solve(cc.HardMarginSVM([[0, 0], [0, 1], [2, 0], [2, 1]], [0, 0, 1, 1])))
    assert support.alpha_range.tolist() == [[0, pytest.approx(0.5)]] * 4
    assert sorted(support.proof.alpha) == [0, 0, Fraction(1, 2), Fraction(1, 2)]


CONSTRAINED = cc.solve(cc.SoftMarginSVM(*BOOK, C=1, constraints=["x0 >= 0.5", "b <= 7"], hard_rows=[1]))


def test_a_proof_under_constraints_has_their_multipliers(tmp_path):
    proof = cc.prove(CONSTRAINED)
    assert np.array(proof.multipliers, float) == pytest.approx(CONSTRAINED.multipliers) and proof.multipliers[0] > 0
    assert "w[0] >= 1/2" in str(proof) and proof.to_dict()["version"] == 3
    cc.save_proof(proof, tmp_path / "proof.json")
    assert cc.load_proof(tmp_path / "proof.json").to_dict() == proof.to_dict()
    assert cc.load_proof(FIXTURES / "proof_v3.json").to_dict() == proof.to_dict()
    assert cc.check_proof(cc.load_proof(FIXTURES / "proof_v3.json"), *BOOK)


@pytest.mark.parametrize(
    ("k", "changes"),
    [
        (0, {"relation": "<="}),
        (0, {"target": Fraction(1, 3)}),
        (0, {"multiplier": Fraction(0)}),
        (0, {"w": ((1, Fraction(1)),)}),
        (1, {"target": Fraction(-100)}),
        (1, {"relation": "="}),
    ],
)
def test_a_forged_constraint_is_refused(k, changes):
    proof = cc.prove(CONSTRAINED)
    constraints = list(proof.constraints)
    constraints[k] = replace(constraints[k], **changes)
    assert not cc.check_proof(replace(proof, constraints=tuple(constraints)), *BOOK)


def test_a_proof_holds_only_with_its_own_hard_rows_and_constraints():
    proof = cc.prove(CONSTRAINED)
    for changes in ({"hard_rows": ()}, {"hard_rows": tuple(range(6))}, {"constraints": ()}):
        assert not cc.check_proof(replace(proof, **changes), *BOOK)


def test_standardised_weights_are_proved_only_under_signs(tmp_path):
    pd.DataFrame(np.column_stack(overlapping_iris()), columns=[*"pqrs", "y"]).to_csv(tmp_path / "iris.csv", index=False)
    data = cc.read_table(tmp_path / "iris.csv", cc.ReadOptions(standardize=True)).dataset
    signs = cc.solve(cc.SoftMarginSVM(data, constraints=["w >= 0", "b <= -0.5"]))
    assert np.array(cc.prove(signs).multipliers, float) == pytest.approx(signs.multipliers)
    other = cc.solve(cc.SoftMarginSVM(data, constraints="p >= 1"))
    with pytest.raises(cc.InputError, match="other than their signs"):
        cc.prove(other)
    assert not cc.support_vectors(other).proved and not len(cc.support_vectors(other).undecided)


@pytest.mark.parametrize(
    "options",
    [
        {"loss": "squared_hinge"},
        {"penalty": "l1"},
        {"penalty": "elastic_net"},
        {"loss": "squared_hinge", "penalty": "l1"},
    ],
)
def test_other_objectives_need_only_their_support_vectors(options):
    X, y = cancer()
    solution = cc.solve(cc.SoftMarginSVM(X, y, **options))
    support = cc.support_vectors(solution)
    assert not len(support.undecided) and support.always.tolist() == np.flatnonzero(solution.alpha).tolist()
    kept = cc.solve(cc.SoftMarginSVM(X[support.always], y[support.always], **options))
    assert kept.objective == pytest.approx(solution.objective, rel=1e-9)


def test_under_the_squared_hinge_a_row_on_the_margin_is_not_needed():
    support = cc.support_vectors(
        cc.solve(cc.SoftMarginSVM([[-2], [-0.5], [0.5], [2]], [0, 0, 1, 1], 1 / 3, loss="squared_hinge"))
    )
    assert support.on_margin.tolist() == [0, 3] and support.role.tolist() == ["never", "always", "always", "never"]


def test_pairs_have_ranges_and_take_constraints():
    X, y = clusters(30, 2, 3)
    problem = cc.MulticlassSVM(np.vstack([X, X]), np.append(y, y), constraints="x0 <= 0.1")
    support = cc.support_vectors(cc.solve(problem))
    least, greatest = np.moveaxis(support.alpha_range, -1, 0)
    assert (
        (least <= support.alpha + 1e-9).all() and (support.alpha <= greatest + 1e-9).all() and (least < greatest).any()
    )
    assert len(support.to_frame()) == 120 and support.to_frame().index.names[-1] == "rival"


def test_the_table_is_under_the_users_index():
    frame = pd.DataFrame(BOOK[0], index=pd.Index(list("uvwxyz"), name="id"))
    support = cc.support_vectors(cc.solve(cc.SoftMarginSVM(frame, BOOK[1], C=0.1, positive=-1)))
    table = pickle.loads(pickle.dumps(support)).to_frame()
    assert table.index.equals(frame.index) and list(table)[:5] == ["position", "role", "margin", "slack", "alpha"]
    assert table.loc["v", ["position", "role"]].tolist() == ["misclassified", "always"]
    assert table.margin["v"] == pytest.approx(-1 / 3)


def by_separate_solves(solution, state):
    weights = solution.problem.sample_weight
    return [cc.solve(state(weights * (np.arange(len(weights)) != row))) for row in range(len(weights))]


@pytest.mark.parametrize("variant", [*(name for name in VARIANTS if name != "l1"), "squared"])
@settings(max_examples=8)
@given(seed=SEEDS, C=COSTS)
def test_leave_one_out_agrees_with_separate_solves(variant, seed, C):
    options = VARIANTS.get(variant, {"loss": "squared_hinge"})
    solution = solved(seed, C, **options)
    others = by_separate_solves(
        solution, lambda s: cc.SoftMarginSVM(*on_a_grid(seed), C, **options | {"sample_weight": s})
    )
    found = cc.leave_one_out(solution)
    margins = np.array([other.margins[row] for row, other in enumerate(others)])
    assert found.margins == pytest.approx(margins, abs=1e-8)
    assert found.influence == pytest.approx([np.linalg.norm(other.w - solution.w) for other in others], abs=1e-8)
    assert found.errors.tolist() == np.flatnonzero((margins < 1e-9) & (solution.problem.sample_weight > 0)).tolist()


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
@settings(max_examples=8)
@given(seed=SEEDS, C=COSTS)
def test_leave_one_out_under_a_kernel(kernel, seed, C):
    def state(weights=None):
        return cc.KernelSVM(*on_a_grid(seed), C, kernel, 0.5, 2, 1, sample_weight=weights)

    solution = cc.solve(state())
    others = by_separate_solves(solution, state)
    found = cc.leave_one_out(solution)
    assert found.margins == pytest.approx([other.margins[row] for row, other in enumerate(others)], abs=1e-8)
    Q = solution.problem.gram().K * np.outer(*[solution.problem.signs] * 2)
    changes = np.array([other.alpha - solution.alpha for other in others])
    assert found.influence**2 == pytest.approx(np.sum(changes @ Q * changes, axis=1), abs=1e-9)


def test_leave_one_out_updates_and_does_not_solve(monkeypatch):
    X, y = blobs(600, 5)
    solution = cc.solve(cc.SoftMarginSVM(X, y))
    with monkeypatch.context() as patch:
        patch.delattr(leave_one_out, "_solved_without")
        found = cc.leave_one_out(solution)
    row = int(np.argmax(found.influence))
    other = cc.solve(cc.SoftMarginSVM(np.delete(X, row, 0), np.delete(y, row)))
    assert found.margins[row] == pytest.approx((2 * y[row] - 1) * other.decision_function(X[[row]])[0], abs=1e-9)
    assert found.error_rate < found.bound == np.count_nonzero(solution.alpha) / 600 and "classical bound" in str(found)


def test_the_only_row_of_a_class_is_an_error():
    found = cc.leave_one_out(cc.solve(cc.HardMarginSVM([[0.0], [2], [3]], [0, 1, 1])))
    assert found.margins == pytest.approx([-np.inf, 1 / 3, 2]) and found.errors.tolist() == [0]
    assert found.influence == pytest.approx([1, 1 / 3, 0])


@pytest.mark.parametrize("kind", [cc.SoftMarginSVM, cc.Logistic])
def test_leave_one_out_needs_a_unique_w(kind):
    with pytest.raises(cc.InputError, match="unique"):
        cc.leave_one_out(cc.solve(kind(*BOOK, 1, penalty="l1")))
