"""convexclf inside another program: it forks, threads and pickles, and its answers do not depend on the clock."""

import itertools
import json
import multiprocessing
import pickle
import subprocess
import sys
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import cvxpy as cp
import pytest
from samples import BOOK, blobs, iris, overlapping_iris, separable_iris

import convexclf as cc
from convexclf import budget
from convexclf.formulations.registry import FORMULATIONS

FORKING = """
import multiprocessing
import numpy as np
import convexclf as cc

def work(seed):
    X = np.random.default_rng(seed).standard_normal((200, 100))
    solution = cc.solve(cc.SoftMarginSVM(X, X[:, 0] > 0), "primal")
    tied = cc.solve(cc.SoftMarginSVM(np.sign(X[:, :2]), X[:, 0] > X[:, 2]), solver="HIGHS")
    return solution.objective, len(cc.support_vectors(tied).sometimes)

first = work(0)
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map_async(work, [0, 0]).get(100) == [first, first]
"""


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="this system cannot fork")
def test_a_pool_that_is_forked_after_a_solve_finishes(monkeypatch):
    monkeypatch.setenv("RAYON_NUM_THREADS", "2")
    subprocess.run([sys.executable, "-c", FORKING], check=True)


def test_concurrent_solves_leave_the_process_as_it_was(monkeypatch):
    problem = cc.SoftMarginSVM(*overlapping_iris())
    solvers = ["SCS", "CLARABEL", "OSQP", "HIGHS"]
    alone = [cc.solve(problem, solver=solver).w.tolist() for solver in solvers]

    def state():
        return sys.stdout, sys.stderr, id(warnings.filters), list(warnings.filters)

    before, seen = state(), []
    unpack = cp.Problem.unpack
    monkeypatch.setattr(cp.Problem, "unpack", lambda *arguments: (seen.append(state()), unpack(*arguments)))
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda solver: cc.solve(problem, solver=solver).w.tolist(), solvers * 4))
    assert together == alone * 4 and len(seen) >= 16 and all(during == before for during in [*seen, state()])


def test_an_inaccurate_guess_raises_no_warning():
    with warnings.catch_warnings(action="error"):
        cc.compare_formulations(cc.SoftMarginSVM(overlapping_iris()[0] * 1e3, overlapping_iris()[1]), solver="HIGHS")
        cc.solve(cc.SoftMarginSVM(overlapping_iris()[0] * 1e3, overlapping_iris()[1], 1e4), solver="OSQP")


def answers():
    problem = cc.SoftMarginSVM(*overlapping_iris())
    solution = cc.solve(problem)
    with pytest.raises(cc.SeparationError) as caught:
        cc.solve(cc.Softmax(*iris()))
    results = [
        solution,
        cc.solve(cc.SoftMarginSVM(*blobs(4000, 5))),
        cc.support_vectors(solution),
        cc.c_path(problem, 0.5, 1),
        cc.diagnose(*overlapping_iris(), solution.w, solution.b),
    ]
    return [json.dumps(result.to_dict()) for result in results], str(caught.value)


def test_a_slow_machine_gets_the_same_answers(monkeypatch):
    quick, hours = answers(), itertools.count(step=3600.0)
    for clock in ("monotonic", "perf_counter", "time"):
        monkeypatch.setattr(time, clock, lambda: next(hours))
    assert answers() == quick


def test_a_time_limit_is_a_refusal_and_never_a_verdict():
    problem = cc.SoftMarginSVM(*overlapping_iris())
    solution = cc.solve(problem, time_limit=1e3)
    for call in (
        lambda: cc.solve(problem, time_limit=1e-9),
        lambda: cc.solve(cc.HardMarginSVM(*overlapping_iris()), time_limit=1e-9),
        lambda: cc.prove(solution, time_limit=1e-9),
        lambda: cc.c_path(problem, 0.1, 1, time_limit=1e-9),
    ):
        with pytest.raises(cc.UncertifiedError, match="time limit"):
            call()
    support = cc.support_vectors(solution, time_limit=1e-9)
    assert not support.proved and "time limit" in str(support)
    with pytest.raises(cc.InputError, match="time_limit is 0"):
        cc.solve(problem, time_limit=0)


@pytest.mark.parametrize("steps", [0, 2, 5, 12, 40])
def test_a_spent_budget_ends_in_one_of_our_errors_or_the_right_answer(monkeypatch, steps):
    soft = cc.SoftMarginSVM(*overlapping_iris())
    solution = cc.solve(soft)
    roles = cc.support_vectors(solution).role
    spend = budget.Budget.spend
    monkeypatch.setattr(
        budget.Budget, "spend", lambda self, work: spend(self, max(work, min(self.allowance, 1e15) / (steps + 0.5)))
    )
    found = cc.support_vectors(solution).role
    assert ((found == roles) | (found == "undecided")).all()
    assert cc.diagnose(*overlapping_iris(), solution.w, solution.b).loss in (None, "hinge")
    for call, refutation in (
        (lambda: cc.c_path(soft, 0.1, 1), ()),
        (lambda: cc.compare_formulations(soft), ()),
        (lambda: cc.solve(cc.HardMarginSVM(*separable_iris(), constraints=["x0 >= 1"])), ()),
        (lambda: cc.solve(cc.HardMarginSVM(*overlapping_iris())), cc.NotSeparableError),
        (lambda: cc.solve(cc.Softmax(*iris())), cc.SeparationError),
    ):
        try:
            call()
        except cc.UncertifiedError:
            continue
        except refutation as error:
            assert getattr(error, "kind", "quasi") in ("quasi", "undecided")
        else:
            assert not refutation


def copied(value):
    return pickle.loads(pickle.dumps(value))


def test_problems_and_results_pickle():
    problem = cc.SoftMarginSVM(*overlapping_iris(), Fraction(1, 30))
    solution = cc.solve(problem)
    trace = cc.descend(problem, epochs=10, step=lambda t: 0.01 / t)
    for result in (
        problem,
        solution,
        trace,
        cc.solve(cc.Softmax(*iris(), 1.0)),
        cc.solve(problem.replace(constraints=["x0 >= 1"])),
        cc.support_vectors(solution),
        cc.prove(solution),
        cc.kkt_report(solution),
        cc.compare_formulations(problem),
        cc.c_path(problem, 1, 2),
        cc.compare(problem, {"own": {"step": lambda t: 0.01}}, epochs=10),
        cc.verify(problem, trace.w, trace.b),
        cc.verify_run(problem, trace),
        cc.diagnose(*overlapping_iris(), solution.w, solution.b),
        cc.check_gradient(problem, problem.gradient),
    ):
        assert str(copied(result)) == str(result)
    assert not copied(solution).w.flags.writeable and copied(trace).step(2) == 0.005
    assert Fraction(1, 30) == cc.prove(cc.solve(copied(problem))).C


@pytest.mark.parametrize("name", FORMULATIONS)
def test_a_formulation_pickles_before_and_after_its_solve(name):
    problem = cc.HardMarginSVM(*BOOK) if name == "geometric" else cc.SoftMarginSVM(*BOOK, 0.1)
    formulation = copied(cc.formulate(problem, name))
    formulation.program.solve(solver="CLARABEL")
    solved = copied(formulation)
    assert solved.program.status == "optimal" and solved.program.value == formulation.program.value
    assert solved.recover()[0] == pytest.approx(cc.solve(problem).w, abs=1e-3)


def test_a_formulation_is_solved_rightly_in_a_fresh_process():
    """There cvxpy's own variables would otherwise be given the numbers that the pickled ones have."""
    stating = "cc.formulate(cc.SoftMarginSVM([[0, 1], [1, 0], [4, 3], [5, 1]], [0, 0, 1, 1], 0.05), 'hinge')"
    lead = "import pickle, sys, convexclf as cc; "
    writing = f"sys.stdout.buffer.write(pickle.dumps({stating}))"
    reading = f"print(pickle.load(sys.stdin.buffer).program.solve() - {stating}.program.solve())"
    packed = subprocess.check_output([sys.executable, "-c", lead + writing])
    assert float(subprocess.check_output([sys.executable, "-c", lead + reading], input=packed)) == 0
