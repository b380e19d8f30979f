"""A tensor's own device guesses. The processor stands in for one."""

import pickle

import pytest
from samples import clusters

import convexclf as cc
from convexclf.data import foreign
from convexclf.solvers import device

torch = pytest.importorskip("torch")
X, Y = clusters(3000, 20, 5)


@pytest.fixture(autouse=True)
def no_host(monkeypatch):
    monkeypatch.setattr(foreign, "HOSTS", ())


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16])
@pytest.mark.parametrize("kind", [cc.Logistic, cc.Softmax])
def test_a_likelihood_under_a_ridge_is_guessed_there_and_certified_here(kind, dtype):
    rows = torch.tensor(X, dtype=dtype, requires_grad=True)
    labels = torch.tensor(Y % 2 if kind.is_binary else Y)
    solution = cc.solve(kind(rows, labels, 1.0))
    assert "on the device" in solution.method
    assert solution.w == pytest.approx(cc.solve(kind(rows.detach().double().numpy(), labels, 1.0)).w, abs=1e-9)
    assert pickle.loads(pickle.dumps(solution)).problem.data.resident is None


@pytest.mark.parametrize("classes", [2, 5])
def test_the_estimator_fits_there_too(classes):
    fits = [cc.LogisticClassifier(class_weight="balanced").fit(each, Y % classes) for each in (torch.tensor(X), X)]
    assert "on the device" in fits[0].solution_.method and fits[0].coef_ == pytest.approx(fits[1].coef_, abs=1e-9)


def test_other_problems_and_folds_are_solved_on_the_host():
    rows = torch.tensor(X)
    assert "device" not in cc.solve(cc.Softmax(rows, Y, 1.0, penalty="l1")).method
    swept, on_host = (cc.sweep(cc.Softmax(each, Y, 1.0), [0.1, 1], cv=2) for each in (rows, X))
    assert swept.held_out == pytest.approx(on_host.held_out) and "device" in swept.best.method


def test_a_tensor_that_is_edited_later_cannot_change_the_answer():
    problem = cc.Softmax(rows := torch.tensor(X), Y, 1.0)
    rows *= 2
    assert cc.solve(problem).w == pytest.approx(cc.solve(cc.Softmax(X, Y, 1.0)).w, abs=1e-9)


def test_a_device_that_runs_out_of_memory_leaves_it_to_the_host(monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError("out of memory")

    monkeypatch.setattr(device.ResidentRows, "adjoint", full)
    assert cc.solve(cc.Softmax(torch.tensor(X), Y, 1.0)).method == "Newton's method"
