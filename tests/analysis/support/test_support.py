"""Positions, roles and proofs."""

import json
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import BOOK, FIXTURES, blobs, cancer, overlapping_iris, public, relative, separable_iris
from scipy.optimize import linprog

import convexclf as cc
from convexclf.analysis.support import proving as prove
from convexclf.certify import enclosure


@given(st.integers(0, 10**6), st.sampled_from([0.05, 1, 20]), st.sampled_from(["free", "penalized", "none"]))
def test_roles_agree_with_one_linear_program_per_row(seed, C, intercept):
    random = np.random.default_rng(seed)
    X, y = random.integers(0, 3, (16, 2)) * 1.0, np.append([0, 1], random.random(14) < 0.35)
    weights = np.append([1, 1], random.integers(0, 3, 14))
    problem = cc.SoftMarginSVM(X, y, C, sample_weight=weights, intercept=intercept)
    support = cc.support_vectors(cc.solve(problem))
    tied = support.on_margin
    A = (np.column_stack([X, np.full(16, intercept != "none")]) * problem.signs[:, None])[tied].T
    for unit, row in zip(np.eye(len(tied)), tied, strict=True):
        box = [(0, cap) for cap in problem.cost[tied]]
        low, high = (
            sign * linprog(sign * unit, A_eq=A, b_eq=A @ support.alpha[tied], bounds=box).fun for sign in (1, -1)
        )
        assert support.role[row] == ("always" if low > 1e-8 else "sometimes" if high > 1e-8 else "never")
    assert set(support.role[weights == 0]) <= {"unused"}


def test_neither_order_nor_solver_nor_units_matter():
    X, y = cancer(raw=True)
    first, order = cc.support_vectors(cc.solve(cc.SoftMarginSVM(X, y))), np.random.default_rng(0).permutation(len(y))
    other = cc.support_vectors(cc.solve(cc.SoftMarginSVM(1000 * X[order], y[order], 1e-6), solver="OSQP"))
    assert len(first.always) == 58
    assert (
        other.role.tolist() == first.role[order].tolist() and other.position.tolist() == first.position[order].tolist()
    )
    assert other.distance == pytest.approx(1000 * first.distance[order])


@pytest.mark.parametrize(
    "problem", [cc.SoftMarginSVM(*cancer()), cc.SoftMarginSVM(*overlapping_iris()), cc.HardMarginSVM(*separable_iris())]
)
def test_dropping_rows_that_are_never_support_vectors_keeps_w(problem):
    solution = cc.solve(problem)
    support = cc.support_vectors(solution)

    def without(rows):
        weights = np.isin(np.arange(solution.rows), rows, invert=True) * 1.0
        return cc.solve(problem.replace(data=replace(problem.data, weights=weights))).w

    assert relative(without(support.never), solution.w) < 1e-12
    assert relative(without(support.always[:1]), solution.w) > 1e-6


def test_ten_thousand_ties_at_w_zero():
    random = np.random.default_rng(0)
    y = random.random(10_000) < 0.03
    support = cc.support_vectors(cc.solve(cc.SoftMarginSVM(random.standard_normal((10_000, 3)), y)))
    assert (
        support.always.tolist() == np.flatnonzero(y).tolist()
        and support.sometimes.tolist() == np.flatnonzero(~y).tolist()
    )
    assert "w = 0" in str(support) and np.isnan(support.distance).all()


def test_an_interval_of_b_and_duplicates():
    support = cc.support_vectors(cc.solve(cc.SoftMarginSVM([[-1], [0], [0], [2], [0], [10]], [0, 0, 0, 1, 1, 1], 0.01)))
    assert support.proof.b_interval == (Fraction(-87, 100), Fraction(-3, 10))
    assert "Any b in [-87/100, -3/10]" in str(support)
    assert [group.tolist() for group in support.duplicates] == [[1, 2]]


def test_typed_decimals_tie():
    """In binary 0.1 + 0.2 is not 0.3, and the middle row would be off the margin."""
    X, y = [[0.1, 0.2], [0.3, 0.0], [0.0, 0.3], [1.0, 1.0]], [0, 0, 0, 1]
    assert cc.prove(cc.solve(cc.HardMarginSVM(X, y))).on_margin.tolist() == [0, 1, 2, 3]


def test_a_wrong_split_is_repaired():
    X, y = overlapping_iris()
    solution, near = (cc.solve(cc.SoftMarginSVM(X, y, C)) for C in (1.0, 1.5))
    misled = replace(solution, alpha=near.alpha / 1.5, margins=near.margins)
    assert cc.prove(misled).w == cc.prove(solution).w


def test_past_the_limit_prove_refuses_and_error_bounds_take_over(monkeypatch):
    solution = cc.solve(cc.SoftMarginSVM(*blobs(3000, 6)))
    proved = cc.support_vectors(solution)
    monkeypatch.setattr(prove, "MOST_ENTRIES", 100)
    assert cc.support_vectors(solution).proved and cc.support_vectors(solution).proof is None
    monkeypatch.setattr(enclosure, "LARGEST", 0)
    with pytest.raises(cc.InputError, match="too large to prove"):
        cc.prove(solution)
    bounded = cc.support_vectors(solution)
    assert not bounded.proved and "to rounding" in str(bounded)
    assert bounded.role.tolist() == proved.role.tolist() and bounded.position.tolist() == proved.position.tolist()
    assert len(cc.support_vectors(replace(solution, w_error=0.01)).undecided) > 10


TAMPERINGS = {
    "w": lambda value: ["1/1000000000000", *value[1:]],
    "b": lambda value: "-8/5",
    "alpha": lambda value: value[::-1],
    "objective": lambda value: "1/3",
    "C": lambda value: "1/9",
    "intercept": lambda value: "penalized",
    "b_interval": lambda value: ["-2", value[1]],
    "on_margin": lambda value: value[1:],
    "violators": lambda value: [*value, 5],
    "misclassified": lambda value: [],
    "classes": lambda value: value[::-1],
}


@pytest.mark.parametrize("name", TAMPERINGS)
def test_a_tampered_proof_is_rejected(name):
    document = json.loads((FIXTURES / "proof_v1.json").read_text())
    assert cc.check_proof(document, *BOOK)
    assert not cc.check_proof(document | {name: TAMPERINGS[name](document[name])}, *BOOK)


def test_a_proof_at_C_zero_is_no_proof():
    zeros = {"w": ["0"] * 2, "b": "0", "b_interval": ["0"] * 2, "alpha": ["0"] * 6, "objective": "0", "C": "0"}
    sets = {"on_margin": [], "violators": list(range(6)), "misclassified": []}
    assert not cc.check_proof(json.loads((FIXTURES / "proof_v1.json").read_text()) | zeros | sets, *BOOK)


def test_a_proof_holds_only_for_its_data():
    proof, (X, y) = cc.load_proof(FIXTURES / "proof_v1.json"), BOOK
    assert proof.w == (0, Fraction(2, 3))
    assert not cc.check_proof(proof, X + np.eye(6, 2) * 1e-15, y)
    assert not cc.check_proof(proof, X, y, sample_weight=[1, 2, 1, 1, 1, 1])
    assert not cc.check_proof(proof, X[:5], y[:5])


def test_fractions_of_thousands_of_digits_survive_saving(tmp_path):
    X, y = blobs(200, 400)
    proof = cc.prove(cc.solve(cc.HardMarginSVM(X * np.geomspace(1, 1e-14, 400), y)))
    assert proof.objective.denominator > 10**4300
    cc.save_proof(proof, tmp_path / "proof.json")
    assert cc.load_proof(tmp_path / "proof.json").w == proof.w


def test_a9a_has_the_published_counts():
    support = cc.support_vectors(cc.solve(cc.SoftMarginSVM(*public("a9a.xz"), 0.05)))
    assert (len(support.violators), len(support.on_margin), len(support.undecided)) == (11_461, 378, 0)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"penalty": "l1"}, "L1"),
        ({"loss": "squared_hinge"}, "squared_hinge"),
        ({"penalty_factor": [1, 2], "constraints": ["x0 >= 0"], "hard_rows": [0]}, "penalty factors"),
    ],
)
def test_what_is_not_proved_is_named(options, words):
    solution = cc.solve(cc.SoftMarginSVM(*BOOK, **options))
    with pytest.raises(cc.InputError, match=words):
        cc.prove(solution)
    assert words in str(cc.support_vectors(solution))
