"""Forged answers under a norm, an adversary and unpenalised weights. No bound may pass the true optimum."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from samples import blobs, problem_with

import convexclf as cc
from convexclf.budget import Budget
from convexclf.certify.exact.attack import attack_conflict, separating_direction
from convexclf.certify.exact.inequalities import Inequalities
from convexclf.certify.gate import Gate
from convexclf.problems.candidate import Candidate

FREE = [1, 0, 1, 1]
TERMS = {
    "l2_norm": {"penalty": "l2_norm"},
    "linf": {"penalty": "linf"},
    "groups": {"penalty": "group_lasso", "groups": [0, 0, 1, 1]},
    "none": {"penalty": "none"},
    "zero factor": {"penalty_factor": FREE},
    "zero factor under L1": {"penalty": "l1", "penalty_factor": FREE, "constraints": ["x0 + x1 >= 2"]},
    "norm1": {"constraints": ["norm1(w) <= 0.5"]},
    "norm_inf alone": {"penalty": "none", "constraints": ["norm_inf(w) <= 0.2"]},
    "robust": {"robust": 0.3},
    "robust alone": {"penalty": "none", "robust": 0.1, "robust_norm": "inf"},
    "robust under L1": {"penalty": "l1", "robust": 0.3, "robust_norm": 1},
}
CASES = [(loss, term) for loss in ("hinge", "squared_hinge", "modified_huber", "logistic") for term in TERMS]
CASES += [
    (loss, term) for loss in ("weston_watkins", "crammer_singer", "cross_entropy") for term in ("groups", "zero factor")
]
PAIR = [[-1.0], [1.0]], [0, 1]


def lower_bound(problem, candidate, precise):
    certificate = Gate(problem).certify(candidate, precise)
    return certificate.objective - certificate.gap


@pytest.mark.parametrize(("loss", "term"), CASES)
def test_no_change_to_the_answer_bounds_more_than_the_optimum(loss, term):
    best = cc.solve(problem_with(loss, 0.3, **TERMS[term]))
    random = np.random.default_rng(0)
    finite = 0
    for k, size in enumerate(np.geomspace(1e-8, 0.5, 16)):

        def moved(values, size=size):
            return None if values is None else values * (1 + size * random.standard_normal(np.shape(values)))

        normals = {row: moved(normal) for row, normal in best.normals.items()}
        alpha = best.alpha if loss != "cross_entropy" else None
        forged = Candidate(
            moved(best.w) * (1 - 4 * size * bool(normals)),
            best.b,
            alpha,
            moved(best.multipliers),
            None,
            normals,
            best.attack,
        )
        for each in (forged, replace(forged, alpha=moved(alpha), attack=moved(best.attack))):
            bound = lower_bound(best.problem, each, precise=k % 2 == 0)
            assert not bound > best.objective + best.gap
            finite += bound > 0
    assert finite or (loss, term) == ("logistic", "robust alone")


@pytest.mark.parametrize(("loss", "term"), CASES)
def test_the_optimum_of_a_nearby_problem_does_not_pass(loss, term):
    problem = problem_with(loss, 0.3, **TERMS[term])
    heavier = cc.solve(problem.replace(sample_weight=1 + 3 * (problem.X[:, 0] > 0.5)))
    best = cc.solve(problem)
    for precise in (False, True):
        assert not lower_bound(problem, heavier.candidate, precise) > best.objective + best.gap
    if not np.allclose(heavier.w, best.w):
        assert not Gate(problem).passes(Gate(problem).certify(heavier.candidate, True))


@pytest.mark.parametrize("penalty", ["l2", "none"])
@pytest.mark.parametrize("attack", [2.0, 1.5, 1.0])
def test_an_adversary_cannot_take_more_than_his_radius_allows(penalty, attack):
    """At w = 0 he would have to take the whole pull of 2, and has only 0.5 × 2. The optimum is at most 1.5."""
    problem = cc.SoftMarginSVM(*PAIR, penalty=penalty, robust=0.5)
    forged = Candidate(np.zeros(1), 0.0, np.ones(2), attack=np.array([attack]))
    assert lower_bound(problem, forged, True) <= (1.5 if penalty == "l2" else 0)


def test_a_normal_that_is_too_long_is_shortened():
    problem = cc.SoftMarginSVM(*PAIR, constraints=["norm1(w) <= 0.5"])
    forged = Candidate(np.zeros(1), 0.0, np.ones(2), np.array([-1e-9]), normals={0: np.array([2e9])})
    assert lower_bound(problem, forged, True) <= 0.125 + 1


def test_a_pull_on_an_unpenalised_weight_needs_room_to_cancel_it():
    """Every multiplier is at its cap, and their pull is tiny but not zero, so a huge weight gains."""
    problem = cc.SoftMarginSVM([[1.0], [1 + 2**-50]], [0, 1], penalty="none", intercept="none", sample_weight=[1, 1])
    assert lower_bound(problem, Candidate(np.zeros(1), 0.0, np.ones(2)), True) == -np.inf


def test_a_pull_outside_the_span_of_the_rows_with_room_is_not_cancelled():
    X = np.array([[1.0, 0], [1, 0], [0, 1], [0, 1]])
    problem = cc.SoftMarginSVM(X, [0, 1, 0, 1], penalty="none", intercept="none", sample_weight=[1, 2, 1, 1])
    assert lower_bound(problem, Candidate(np.array([1.0, 0]), 0.0, np.ones(4)), True) == pytest.approx(4)
    uneven = problem.replace(sample_weight=[1, 2, 1, 1 + 2**-40])
    assert lower_bound(uneven, Candidate(np.array([1.0, 0]), 0.0, np.array([1, 1, 1, 1 + 2**-40])), True) == -np.inf


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_indicators_and_collinear_columns_need_no_penalty(loss):
    X, y = blobs(200, 2)
    codes = np.minimum(np.arange(200) % 40, 6)
    y[codes == 0] = 1
    frame = pd.DataFrame({"a": X[:, 0], "twice": 2 * X[:, 0], "site": pd.Categorical(codes)})
    solution = cc.solve(problem := cc.SoftMarginSVM(frame, y, 0.1, loss=loss, penalty="none"))
    assert solution.objective == pytest.approx(cc.formulate(problem).program.solve("CLARABEL"), rel=1e-6)
    assert solution.collinear == ("a", "twice")


def test_an_optimum_of_zero_is_exact_and_an_underflow_is_none():
    solution = cc.solve(cc.SoftMarginSVM(*PAIR, penalty="none"))
    assert solution.objective == solution.gap == 0 and solution.margins.min() >= 1
    assert cc.verify(solution.problem, [5.0]) and not cc.verify(solution.problem, [0.99])
    assert Gate(cc.Logistic(*PAIR)).certify(Candidate(np.array([1e4]), 0.0), True).gap == np.inf
    ridge = cc.SoftMarginSVM([[-1e100, -1], [1e100, 1]], [0, 1], penalty_factor=[1, 0])
    assert Gate(ridge).certify(Candidate(np.array([1e-200, 2]), 0.0, np.zeros(2)), True).gap == np.inf


@pytest.mark.parametrize(("norm", "touching"), [(2, 2.5), (1, 3.5), ("inf", 2.0)])
def test_a_conflict_is_checked_in_the_adversarys_own_norm(norm, touching):
    def conflict(radius, weights):
        problem = cc.HardMarginSVM([[0, 0], [3, 4]], [0, 1], robust=radius, robust_norm=norm)
        system = Inequalities.of(problem).with_targets()
        return attack_conflict(system, problem.adversary, np.arange(2), weights, Budget.of(problem))

    assert conflict(touching, [1, Fraction(7, 3)]).weights.tolist() == [0.5, 0.5]
    assert conflict(np.nextafter(touching, 0), [1, 1]) is None
    assert conflict(touching, [1, 0]) is None and conflict(touching, [-1, -1]) is None


def test_a_direction_must_beat_the_attack_and_keep_the_constraints():
    def direction(**options):
        return separating_direction(cc.Logistic(*PAIR, **options), np.ones(1), 0.0)

    assert direction(robust=0.9).tolist() == [1, 0] and direction(robust=1) is None
    assert direction(robust=0.5, constraints=["x0 <= 99"]) is None
    assert direction(robust=0.5, constraints=["norm2(w) <= 99"]) is None
