"""One suite for every descent method, then the step rules and the theorems."""

import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from samples import blobs, cancer, iris, overlapping_iris, public, separable_iris, standardised
from scipy import sparse

import convexclf as cc
from convexclf.descent.registry import METHODS, methods_for

SMALL = standardised(*overlapping_iris())
PROBLEMS = {
    "soft": cc.SoftMarginSVM(*SMALL),
    "squared": cc.SoftMarginSVM(*SMALL, loss="squared_hinge", intercept="penalized"),
    "logistic": cc.Logistic(*SMALL, 1.0, sample_weight=np.arange(100) % 3),
    "mle": cc.Logistic(*blobs(100, 3), intercept="none"),
    "softmax": cc.Softmax(*standardised(*iris()), 1.0),
}
PAIRS = [(name, method) for name, problem in PROBLEMS.items() for method in methods_for(problem)]
REAL = {
    "cancer": cancer,
    "pima": lambda: standardised(*public("pima-indians-diabetes.csv")),
    "banknote": lambda: standardised(*public("banknote_authentication.csv")),
    "sonar": lambda: standardised(*public("sonar.csv")),
}


@pytest.mark.parametrize(("name", "method"), PAIRS)
def test_every_method_converges_and_records_what_it_did(name, method):
    problem = PROBLEMS[name]
    run = cc.compare(problem, [method]).runs[method]
    trace = run.trace
    assert run.suboptimality[-1] < 1e-2
    assert len(trace.objective) == len(trace.seconds) == len(trace.iterates) == 1001 and not trace.iterates[0].any()
    assert trace.objective[7] == pytest.approx(problem.objective(*problem.split(trace.iterates[7])))
    assert np.array_equal(trace.iterates[-1], problem.join(trace.w, trace.b))


@pytest.mark.parametrize("method", METHODS)
def test_seeds_repeat_and_layout_is_irrelevant(method):
    X, y = SMALL

    def run(matrix, seed=0):
        return cc.descend(cc.Logistic(matrix, y, 1.0), method, epochs=5, seed=seed)

    first = run(X)
    assert np.array_equal(run(X).iterates, first.iterates)
    assert run(sparse.csr_array(X)).iterates == pytest.approx(first.iterates, abs=1e-10)
    assert np.array_equal(run(X, seed=1).w, first.w) != first.is_stochastic


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize("size", [1, 32])
def test_the_compiled_loop_takes_the_stated_steps(name, size):
    problem, random = PROBLEMS[name], np.random.default_rng(3)
    n, theta, step = problem.X.shape[0], np.zeros(problem.shape), 1e-4
    for _ in range(2):
        for batch in np.split(random.permutation(n), range(size, n, size)):
            weights = np.isin(np.arange(n), batch) * problem.sample_weight * n / len(batch)
            estimate = problem.replace(data=replace(problem.data, weights=weights))
            theta = theta - step * problem.join(*estimate.gradient(*problem.split(theta)))
    trace = cc.descend(problem, "minibatch" if size > 1 else "sgd", epochs=2, step=step, seed=3)
    assert trace.iterates[-1] == pytest.approx(theta, abs=1e-12)


@pytest.mark.parametrize("kind", [cc.SoftMarginSVM, cc.Logistic])
@pytest.mark.parametrize("data", REAL)
def test_default_steps_on_real_data(data, kind):
    problem = kind(*REAL[data](), 1.0)
    targets = dict.fromkeys(["batch", "sgd", "minibatch"], 1e-2)
    targets |= dict.fromkeys(["nesterov", "svrg", "newton"] if kind is cc.Logistic else [], 1e-9)
    for method, run in cc.compare(problem, targets.keys()).runs.items():
        assert run.suboptimality[-1] <= targets[method], method


@pytest.mark.parametrize("method", ["batch", "sgd", "minibatch"])
def test_the_hard_margin_as_a_growing_penalty(method):
    run = cc.compare(cc.HardMarginSVM(*standardised(*separable_iris())), [method]).runs[method]
    assert run.trace.objective[0] == np.inf and run.trace.violation[0] == 1
    assert run.suboptimality[-1] < 0.05 and run.violation < 0.05
    stuck = cc.descend(cc.HardMarginSVM(*SMALL), method, epochs=200)
    assert stuck.objective[-1] == np.inf and stuck.violation[-1] >= 1 and np.isfinite(stuck.iterates).all()


@pytest.mark.parametrize(("name", "method"), [(name, method) for name in PROBLEMS for method in ("batch", "sgd")])
def test_divergence_names_a_step_that_is_safe(name, method):
    trace = cc.descend(PROBLEMS[name], method, step=50.0, epochs=100)
    assert trace.diverged and np.isfinite(trace.iterates).all() and np.isfinite(trace.objective).all()
    safe = cc.descend(
        PROBLEMS[name], method, step=float(re.search(r"step of (\S+) is safe", trace.status)[1]), epochs=100
    )
    assert not safe.diverged and safe.objective[-1] < safe.objective[0]


def test_step_rules():
    problem = PROBLEMS["logistic"]
    by_function = cc.descend(problem, "sgd", step=lambda t: 0.01 / t**0.5, epochs=3)
    assert by_function.iterates == pytest.approx(
        cc.descend(problem, "sgd", step=cc.Decay(0.01, 0.5), epochs=3).iterates
    )
    rules = {name: {"method": "batch", "step": name} for name in ("constant", "1/t", "1/sqrt(t)", "backtracking")}
    assert all(run.suboptimality[-1] < 1e-2 for run in cc.compare(problem, rules).runs.values())


@pytest.mark.parametrize(
    ("name", "method", "tol", "reached"), [("logistic", "nesterov", 1e-7, 1e-9), ("soft", "sgd", 1e-4, 1e-2)]
)
def test_a_run_stops_on_its_own_criterion(name, method, tol, reached):
    run = cc.compare(PROBLEMS[name], {method: {"tol": tol}}).runs[method]
    assert run.status.startswith("converged") and len(run.distance) < 1000 and run.suboptimality[-1] < reached


@pytest.mark.parametrize("intercept", ["free", "penalized", "none"])
@pytest.mark.parametrize("C", [0.01, 1.0])
def test_deterministic_runs_obey_their_bounds(C, intercept):
    plans = {
        f"{m} {step}": {"method": m, "step": step} for m in ("batch", "nesterov") for step in (None, "constant", 1e-4)
    }
    for run in cc.compare(cc.Logistic(*cancer(), C, intercept=intercept), plans, epochs=300).runs.values():
        assert (run.suboptimality <= run.bound.values).all()
        assert (run.bound.values / run.suboptimality).min() < 100  # A bound that is never near proves little.


def test_pegasos_obeys_its_bound_in_the_mean():
    run = cc.compare(cc.SoftMarginSVM(*SMALL, intercept="none"), ["pegasos"], epochs=400, seeds=10).runs["pegasos"]
    assert (run.suboptimality <= run.bound.values).all() and run.bound.values[-1] < 1
    assert (run.band[0, 1:] < run.suboptimality[1:]).all() and (run.suboptimality[1:] < run.band[1, 1:]).all()


def test_no_bound_is_claimed_where_no_theorem_holds():
    assert all(run.bound is None for run in cc.compare(PROBLEMS["soft"], ["batch", "pegasos"], epochs=3).runs.values())
    assert cc.compare(PROBLEMS["logistic"], {"batch": {"step": 0.5}}, epochs=3).runs["batch"].bound is None


def test_the_condition_number_is_the_hessians():
    (X, y), problem = SMALL, cc.Logistic(*SMALL, 2.0)
    result = cc.compare(problem, ["batch"], epochs=1)
    p, A = result.solution.predict_proba(X), np.column_stack([X, np.ones(len(y))])
    assert result.condition_number == pytest.approx(
        np.linalg.cond(2 * (A.T * p.prod(axis=1)) @ A + np.diag([1, 1, 1, 1, 0]))
    )


def test_raw_features_are_blamed_only_when_they_are_raw():
    assert "--standardize" in str(cc.compare(cc.SoftMarginSVM(*cancer(raw=True)), epochs=20))
    assert "--standardize" not in str(cc.compare(cc.SoftMarginSVM(*cancer()), epochs=2))


def test_batch_descent_loads_neither_the_solver_nor_numba():
    code = "import convexclf as cc, sys; cc.descend(cc.Logistic([[0], [1]], [0, 1]))"
    code += "; print({'cvxpy', 'numba'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "set()\n"
