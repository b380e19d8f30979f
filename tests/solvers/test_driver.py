"""The driver knows routes only by their place in a table, what they need and what they guess."""

from dataclasses import dataclass

import pytest
from samples import BOOK, blobs, clusters, iris, text

import convexclf as cc
from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.problems.candidate import Candidate
from convexclf.solvers.driver import first_certified
from convexclf.solvers.referee import Referee
from convexclf.solvers.registry import ROUTES, always
from convexclf.solvers.route import Request, Route, in_order

PROBLEM = cc.SoftMarginSVM(*BOOK)


@dataclass(frozen=True)
class Trial(Route):
    name: str
    error: float | None = 0.0
    """By which its guess misses the optimum. With None it gives up."""
    is_able: bool = True

    def applies(self, request):
        return self.is_able

    def candidates(self, request, budget):
        if self.error is None:
            raise Stuck(f"{self.name} gave up")
        best = cc.solve(request.problem)
        yield Candidate(best.w + self.error, best.b, best.alpha), self.name


def winner(*early, last=()):
    table = [*((route, lambda problem: False) for route in last), *((route, always) for route in early)]
    return first_certified(Request(Referee(PROBLEM)), table, Budget.of(PROBLEM)).method


def test_the_first_route_whose_guess_passes_wins():
    losers = [Trial("unable", is_able=False), Trial("wrong", 1e-3), Trial("stuck", None)]
    assert winner(*losers, Trial("quick"), Trial("slow")) == "quick"


def test_a_last_resort_runs_only_if_nothing_else_applies():
    assert winner(Trial("unable", is_able=False), last=[Trial("last")]) == "last"
    with pytest.raises(cc.UncertifiedError, match="stuck gave up"):
        winner(Trial("stuck", None), last=[Trial("last")])


@pytest.mark.parametrize("named", [{"solver": "OSQP"}, {"formulation": "dual"}])
def test_what_the_user_named_is_never_left_out(named):
    routes = in_order([(Trial("quick"), always), *ROUTES], Request(Referee(PROBLEM), **named))
    assert routes and all(getattr(route, f"takes_{name}") for route in routes for name in named)


FIRST = {
    "SmallSlackQP": [lambda: PROBLEM],
    "CvxpyProgram": [
        lambda: cc.Logistic(*BOOK),
        lambda: cc.SoftMarginSVM(*blobs(500, 9), penalty="l1"),
        lambda: cc.MulticlassSVM(*iris()),
    ],
    "AugmentedLagrangian": [
        lambda: cc.MulticlassSVM(*clusters(2000, 9, 4)),
        lambda: cc.SoftMarginSVM(*text(9000, 2000), 30),
    ],
    "SmoothedHingeNewton": [
        lambda: cc.SoftMarginSVM(*blobs(5000, 9)),
        lambda: cc.SoftMarginSVM(*blobs(5000, 9), penalty="l1", constraints=["x0 - x1 = 1"]),
        lambda: cc.SoftMarginSVM(*text(3000, 900)),
    ],
    "DualAscent": [lambda: cc.SoftMarginSVM(*blobs(100, 900)), lambda: cc.SoftMarginSVM(*text(9000, 2000), 0.01)],
    "Proximal": [lambda: cc.Logistic(*blobs(100, 900), 1, penalty="l1")],
    "Newton": [lambda: cc.Logistic(*blobs(5000, 9)), lambda: cc.Logistic(*blobs(100, 900), 1)],
    "RowSpan": [lambda: cc.SoftMarginSVM(blobs(100, 900)[0] + 50, blobs(100, 900)[1])],
    "ColumnGeneration": [lambda: cc.SoftMarginSVM(*blobs(100, 900), 1, penalty="l1")],
}


@pytest.mark.parametrize("name", FIRST)
def test_each_route_is_first_on_its_own_ground(name):
    assert {type(in_order(ROUTES, Request(Referee(make())))[0]).__name__ for make in FIRST[name]} == {name}


@pytest.mark.parametrize("kind", [cc.SoftMarginSVM, cc.Logistic, cc.Softmax])
def test_a_route_cannot_bring_an_intercept_that_the_problem_lacks(kind):
    free = cc.solve(kind(*BOOK, 1.0))
    referee = Referee(kind(*BOOK, 1.0, intercept="none"))
    assert referee.solution(referee.judge(Candidate(free.w, free.b, free.alpha)), "") is None
    with pytest.raises(TypeError, match="shape"):
        referee.judge(Candidate(free.w[None], free.b))


def test_a_route_cannot_change_what_the_referee_reads():
    request = Request(Referee(cc.SoftMarginSVM(*BOOK, loss="squared_hinge")))
    problem, design = request.problem, request.design
    penalty = problem.penalty_function
    for array in (design.ridge, design.norms, design.scale, problem.cost, problem.caps, problem.signs, penalty.l1):
        with pytest.raises(ValueError, match="read-only"):
            array *= 2


def test_with_no_route_that_applies_the_error_says_so():
    with pytest.raises(cc.UncertifiedError, match="none of the solution methods applies"):
        winner(Trial("unable", is_able=False))
