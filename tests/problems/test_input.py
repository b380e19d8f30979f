"""Bad input is refused with its place and fix; good input is taken in any form and never changed."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from samples import BOOK, overlapping_iris
from scipy import sparse
from scipy.optimize import Bounds

import convexclf as cc
from convexclf.data.dataset import Dataset
from convexclf.formulations import parts
from convexclf.problems.constraint_text import read_constraint

X, Y = BOOK
GOOD = cc.SoftMarginSVM(X, Y)


def spoilt(value):
    return np.where(np.arange(12).reshape(6, 2) == 7, value, X)


BAD = {
    "NaN at row 3, column 1": lambda: cc.Logistic(spoilt(np.nan), Y),
    "infinity at row 3, column 1": lambda: cc.Logistic(sparse.csc_array(spoilt(np.inf)), Y),
    "NaN at row 3, column 'age'": lambda: cc.Logistic(pd.DataFrame(spoilt(np.nan), columns=["id", "age"]), Y),
    "'tall' at row 0, column 'size'": lambda: cc.Logistic(pd.DataFrame({"size": ["tall"] * 6}), Y),
    "too large": lambda: cc.Logistic(spoilt(1e200), Y),
    "too small": lambda: cc.Logistic(X * [1e-170, 1], Y),
    "unknown penalty 'L1'": lambda: GOOD.replace(penalty="L1"),
    "unknown option 'C'": lambda: cc.HardMarginSVM(X, Y).replace(C=1),
    "give a problem": lambda: cc.verify(X, [0, 1], 0),
    "by a hair": lambda: cc.solve(GOOD.replace(constraints=[Bounds(1, 1), Bounds(1 + 1e-9, 2)])),
    "complex": lambda: cc.Logistic(X * 1j, Y),
    "different lengths": lambda: cc.Logistic([[1, 2], [3]], [0, 1]),
    "reshape": lambda: cc.Logistic(X[:, 0], Y),
    "at least one row": lambda: cc.Logistic(X[:0], Y[:0]),
    "one label per row": lambda: cc.Logistic(X, Y[1:]),
    "y is nan at row 5": lambda: cc.Logistic(X, [*"aaabb", np.nan]),
    "one class": lambda: cc.HardMarginSVM(X, np.ones(6)),
    "3 classes": lambda: cc.HardMarginSVM(X, [0, 1, 2] * 2),
    "class 1 has zero weight": lambda: cc.Logistic(X, Y, sample_weight=Y < 0),
    "is -1.0 at row 3": lambda: cc.Logistic(X, Y, sample_weight=Y),
    "C is 0": lambda: cc.SoftMarginSVM(X, Y, 0),
    "C is nan": lambda: cc.Softmax(X, Y, np.nan),
    "HardMarginSVM": lambda: cc.SoftMarginSVM(X, Y, np.inf),
    "unknown intercept 'yes': choose from free": lambda: cc.Logistic(X, Y, intercept="yes"),
    "needs a C": lambda: cc.Logistic(X, Y, penalty="l1"),
    "each of the 2 features": lambda: cc.SoftMarginSVM(X, Y, constraints=[Bounds([0, 0, 0, 0], 1)]),
    "unknown solver": lambda: cc.solve(GOOD, solver="GUROBI"),
    "unknown formulation": lambda: cc.solve(GOOD, "prime"),
    "applies to the hard margin": lambda: cc.formulate(GOOD, "geometric"),
    "takes 0 to 1": lambda: cc.formulate(GOOD, "nu", parameter=1.5),
    "program.solve": lambda: cc.formulate(GOOD).recover(),
    "unknown method": lambda: cc.compare(GOOD, ["lbfgs"]),
    "unknown option 'rate'": lambda: cc.compare(GOOD, {"sgd": {"rate": 1}}),
    "needs a smooth loss": lambda: cc.descend(GOOD, "newton"),
    "step is -1": lambda: cc.descend(GOOD, step=-1),
    "epochs is 2.5": lambda: cc.descend(GOOD, epochs=2.5),
    "one weight per feature": lambda: cc.verify(GOOD, [1, 2, 3], 0),
    "NaN or infinity": lambda: cc.verify(GOOD, [1, np.nan], 0),
    "no probabilities": lambda: cc.solve(GOOD).predict_proba(X),
    "C_min must be the smaller": lambda: cc.c_path(GOOD, 2, 1),
}


@pytest.mark.parametrize("words", BAD)
def test_bad_input(words):
    with pytest.raises(cc.InputError, match=words) as caught:
        BAD[words]()
    assert isinstance(caught.value, ValueError)


def test_a_formulation_too_large_to_state(monkeypatch):
    monkeypatch.setattr(parts, "MOST_ENTRIES", 10)
    for call in (cc.formulate, cc.compare_formulations, lambda problem: cc.solve(problem, "dual")):
        with pytest.raises(cc.InputError, match="the limit is 10"):
            call(GOOD)


def test_frames_and_text_labels():
    frame, labels = pd.DataFrame(X.astype(int), columns=["a", "b"]), pd.Series(np.where(Y > 0, "yes", "no"))
    solution = cc.solve(cc.HardMarginSVM(frame, labels))
    assert solution.features == ("a", "b") and solution.w == pytest.approx([0, 2])
    assert solution.predict(frame[["b", "a"]].assign(extra="text")).tolist() == labels.tolist()


def test_the_users_arrays_are_left_alone():
    mine, unsorted = X.copy(), sparse.csr_array(([1.0, 2.0, 3.0, 1.0], [1, 0, 0, 0], [0, 2, 4]))
    problem = cc.SoftMarginSVM(mine, Y)
    cc.solve(cc.SoftMarginSVM(unsorted, [0, 1]))
    assert unsorted.indices.tolist() == [1, 0, 0, 0]
    mine *= 10
    assert cc.solve(problem).w == pytest.approx(cc.solve(GOOD).w)


def test_results_are_frozen_brief_and_json_ready():
    problem = cc.SoftMarginSVM(*overlapping_iris())
    solution = cc.solve(problem)
    results = [
        problem,
        solution,
        cc.support_vectors(solution),
        cc.prove(solution),
        cc.kkt_report(solution),
        cc.formulate(problem),
        cc.compare_formulations(problem),
        cc.c_path(problem, 1, 2),
        trace := cc.descend(problem, epochs=20),
        cc.compare(problem, epochs=20),
        cc.verify(problem, 0 * trace.w, trace.b),
        cc.verify_run(problem, trace),
        cc.diagnose(*overlapping_iris(), solution.w, solution.b),
        cc.check_gradient(problem, problem.gradient),
    ]
    for result in results:
        assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) and len(repr(result)) < 2000
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(result, dataclasses.fields(result)[0].name, None)
    with pytest.raises(ValueError, match="read-only"):
        solution.w[0] = 1


FEATURES = ["age", "age group=old", "x-ray", "x", "7"]
NAMED = Dataset.of(np.eye(5), [0, 1, 0, 1, 0], features=FEATURES)


@pytest.mark.parametrize(
    ("text", "row", "low", "high"),
    [
        ("age >= 0", [1, 0, 0, 0, 0], 0, np.inf),
        ("2*age - x-ray + 1 <= 0.5x", [2, 0, -1, -0.5, 0], -np.inf, -1),
        ("age group=old=1e-1", [0, 1, 0, 0, 0], 0.1, 0.1),
        ("-3 ≤ '7'", [0, 0, 0, 0, 1], -3, np.inf),
    ],
)
def test_constraint_text(text, row, low, high):
    given = read_constraint(text, NAMED, per_class=False)
    assert (given.matrix.toarray().tolist(), given.lower[0], given.upper[0]) == ([[*row, 0]], low, high)


@pytest.mark.parametrize(
    "text", ["", "age", "ages >= 0", "age*x >= 0", "age > 0", "1 >= 0", "age >= len('a')", "age >= >= 1"]
)
def test_other_text_is_refused_and_never_run(text):
    with pytest.raises(cc.InputError, match="the constraint"):
        read_constraint(text, NAMED, per_class=False)


def test_replace_states_the_problem_that_the_constructor_would():
    mle, penalised = cc.Logistic(*overlapping_iris()), cc.Logistic(*overlapping_iris(), 2.0)
    assert mle.replace(C=2).same_as(penalised) and penalised.replace(C=None).same_as(mle) and not mle.same_as(penalised)
    assert cc.solve(GOOD.replace(constraints=[Bounds(0, 0.5)])).w.max() == 0.5
