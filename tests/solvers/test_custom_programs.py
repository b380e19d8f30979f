"""A registered formulation gets the credit for an optimum only if it reaches that optimum itself."""

import cvxpy as cp
import pytest
from samples import BOOK, overlapping_iris, relative, separable_iris

import convexclf as cc
from convexclf.formulations import registry


@pytest.fixture
def register(monkeypatch):
    """Registers the hinge loss with a change: a function of the parts that is added, or a further constraint."""
    monkeypatch.setattr(registry, "FORMULATIONS", dict(registry.FORMULATIONS))

    def changed(inside=lambda parts: 0, added=lambda parts: 0, limit=None):
        def state(parts, parameter):
            losses = cp.pos(1 - parts.margins + inside(parts))
            objective = cp.Minimize(parts.penalty + parts.problem.C * parts.s @ losses + added(parts))
            return cc.Formulation.of(parts, objective, {"limit": limit(parts)} if limit else None)

        cc.register_formulation("mine", state)

    return changed


OTHER_PROGRAMS = {
    "robust": {"inside": lambda parts: 0.3 * parts.norm},
    "slightly robust": {"inside": lambda parts: 0.003 * parts.norm},
    "penalised b": {"added": lambda parts: cp.square(parts.b) / 2},
    "bounded": {"limit": lambda parts: parts.w[3] <= 1},
}


@pytest.mark.parametrize("name", OTHER_PROGRAMS)
def test_a_formulation_with_another_optimum_gets_no_credit(register, name):
    register(**OTHER_PROGRAMS[name])
    problem = cc.SoftMarginSVM(*overlapping_iris())
    with pytest.raises(cc.InputError, match="another optimum") as caught:
        cc.solve(problem, "mine")
    own = cc.formulate(problem, "mine").program.solve(solver="CLARABEL")
    message = str(caught.value)
    assert f"{own:.8g}"[:6] in message and f"{cc.solve(problem).objective:.10g}" in message
    assert "formulate(problem, 'mine')" in message and "program.solve" in message


@pytest.mark.parametrize("solver", ["CLARABEL", "OSQP", "HIGHS", "SCS"])
@pytest.mark.parametrize(("offset", "C"), [(0, 1), (0, 1e-6), (0, 1e3), (1e5, 1)])
def test_an_equivalent_formulation_is_never_accused(register, solver, offset, C):
    register(added=lambda parts: 7)
    problem = cc.SoftMarginSVM(overlapping_iris()[0] + offset, overlapping_iris()[1], C)
    found = cc.solve(problem, "mine", solver=solver)
    assert found.method.startswith("mine program") and relative(found.w, cc.solve(problem).w) < 1e-8


def test_a_program_that_is_not_convex_is_bad_input(register):
    register(added=lambda parts: -parts.norm)
    with pytest.raises(cc.InputError, match="convex"):
        cc.solve(cc.SoftMarginSVM(*BOOK), "mine")


def test_a_program_in_its_own_variables_or_with_a_shorter_margin_gets_no_credit(register):
    def own_variables(parts, parameter):
        w, b = cp.Variable(4), cp.Variable()
        losses = cp.pos(1 - cp.multiply(parts.y, parts.X @ w + b))
        objective = cp.Minimize(cp.sum_squares(w) / 2 + 0.3 * cp.norm(w) + cp.sum(losses))
        return cc.Formulation.of(parts, objective, weights=lambda: (w.value, float(b.value)))

    def half_margin(parts, parameter):
        return cc.Formulation.of(parts, cp.Minimize(parts.penalty), {"margin": parts.margins >= 0.5})

    problems = {own_variables: cc.SoftMarginSVM(*overlapping_iris()), half_margin: cc.HardMarginSVM(*separable_iris())}
    for state, problem in problems.items():
        cc.register_formulation("mine", state)
        with pytest.raises(cc.InputError, match="another optimum"):
            cc.solve(problem, "mine")
