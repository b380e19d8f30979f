"""A failure is never reported as a fact, a proof is about the numbers that were given, and credit is earned."""

import json
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from samples import BOOK, FIXTURES, blobs, iris, overlapping_iris, relative, separable_iris
from scipy.optimize import Bounds, LinearConstraint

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


@pytest.mark.parametrize("step", [1, 60, 86_400])
def test_an_idle_constraint_beside_unix_times_denies_no_hyperplane(step):
    X, y = np.column_stack([1.7e9 + step * np.arange(6), [3, 1, 2, 2, 3, 1]]), [0, 0, 0, 1, 1, 1]
    try:
        found = cc.solve(cc.HardMarginSVM(X, y, constraints=["x0 >= 0"]))
    except cc.UncertifiedError as error:
        assert step < 86_400 and "centring" in str(error)
    else:
        assert found.margins.min() >= 1 - 1e-9


def test_constraints_that_meet_far_away_are_not_called_unmeetable():
    limits = [LinearConstraint([[1, 1], [-1, -1 - 1e-10]], [1, 0])]
    with pytest.raises(cc.UncertifiedError):
        cc.solve(cc.Logistic(*BOOK, 1.0, constraints=limits), tol=1e-30)


def test_conflicting_constraints_come_with_their_multipliers():
    with pytest.raises(cc.InputError) as caught:
        cc.solve(cc.SoftMarginSVM(*BOOK, constraints=["x0 >= 1", "x1 >= 3", "2*x0 + 2*x1 <= 6", "x1 <= 9"]))
    assert caught.value.multipliers == pytest.approx({"x0 >= 1": 1, "x1 >= 3": 1, "2*x0 + 2*x1 <= 6": 0.5})


def test_a_typed_constraint_is_summed_exactly():
    assert cc.solve(cc.SoftMarginSVM(*BOOK, constraints=["x0 + 0.1 <= 0.3", "x0 >= 0.2"])).w[0] == 0.2


def test_whole_numbers_far_from_zero_are_not_called_inseparable():
    with pytest.raises(cc.UncertifiedError, match="centring"):
        cc.solve(cc.HardMarginSVM(4e15 + np.array([[0.0], [1], [4], [7]]), [0, 0, 1, 1]), tol=1e-17)


@pytest.mark.parametrize("power", [30, 44, 52])
def test_a_hair_of_overlap_is_not_separation(power):
    try:
        found = cc.solve(cc.Logistic([[0], [1], [1 + 2.0**-power], [2]], [0, 1, 0, 1]))
    except cc.UncertifiedError:
        assert power > 30
    else:
        assert found.objective == pytest.approx(2 * np.log(2))
    with pytest.raises(cc.SeparationError) as caught:
        cc.solve(cc.Logistic([[0], [1 + 2.0**-power], [1], [2]], [0, 1, 0, 1]))
    assert caught.value.kind == "complete"


def test_typed_ties_are_ties_for_existence_too(tmp_path):
    """The first three rows lie on one line in decimal, and in binary they do not."""
    X, y = [[0.0, 0.3], [0.1, 0.2], [0.3, 0.0], [1, 1], [0, 0]], [0, 1, 0, 1, 0]
    pd.DataFrame(X, columns=["u", "v"]).assign(y=y).to_csv(tmp_path / "line.csv", index=False)
    for standardize in (False, True):
        data = cc.read_table(tmp_path / "line.csv", cc.ReadOptions(standardize=standardize)).dataset
        with pytest.raises(cc.NotSeparableError) as overlap:
            cc.solve(cc.HardMarginSVM(data))
        with pytest.raises(cc.SeparationError) as separation:
            cc.solve(cc.Logistic(data))
        assert overlap.value.rows.tolist() == [0, 1, 2] and separation.value.rows.tolist() == [3, 4]
        assert np.abs(data.X[:3] @ separation.value.direction[:2] + separation.value.direction[2]).max() < 1e-15


def test_a_computed_column_does_not_hide_overlap():
    X, y = blobs(300, 4)
    with pytest.raises(cc.NotSeparableError):
        cc.solve(cc.HardMarginSVM(np.column_stack([X, X[:, 0] + X[:, 1], X.mean(axis=1)]), y))


def test_a_path_far_from_zero_finds_the_hard_margin():
    X, y = iris()[0][:100, :2], iris()[1][:100]
    near, far = (cc.c_path(cc.SoftMarginSVM(X + offset, y), 1e-2, 1e3) for offset in (0, 1e8))
    assert far.hard_margin_C == pytest.approx(near.hard_margin_C, rel=1e-5) and "no hard margin" not in str(far)


def test_a_hard_margin_that_cannot_be_certified_is_unknown_and_not_absent():
    path = cc.c_path(cc.SoftMarginSVM([[0], [1], [1 + 2.0**-50], [2]], [0, 0, 1, 1]), 0.1, 10)
    assert path.hard_margin_C is not None and "no hard margin" not in str(path)
    assert path.hard_margin == "unknown" or path.hard_margin_C == pytest.approx(2.0**101)


FOUR_TIES = [[3, 4], [2, 2], [4, 4], [1, 4], [2, 1], [4, 3], [4, 1]], [1, 1, 1, 1, 0, 0, 0]


def standardised_table(folder, X, y, **columns):
    pd.DataFrame(X).add_prefix("f").assign(**columns, y=y).to_csv(folder / "data.csv", index=False)
    options = cc.ReadOptions(standardize=True, weight="s" if columns else None)
    return cc.read_table(folder / "data.csv", options).dataset


def test_standardising_keeps_the_ties_that_were_typed(cli):
    data = standardised_table(Path(), *FOUR_TIES)
    code, out, _ = cli(
        "support", "data.csv", "--model", "hard-margin", "--standardize", "--json", "--out", "proof.json"
    )
    found = json.loads(out)
    assert code == 0 and found["proved"] and found["on_margin"] == [1, 2, 4, 5]
    assert (len(found["always"]), len(found["sometimes"])) == (2, 2)
    proof = cc.load_proof("proof.json")
    assert np.array(proof.w, float) == pytest.approx(found["w"], rel=1e-14) and "√" in str(proof)
    assert cc.check_proof(proof, data) and cc.check_proof(proof, *FOUR_TIES)
    assert not cc.check_proof(proof, data.X, FOUR_TIES[1])


def test_a_standardised_proof_from_a_file_opens_and_is_checked_whole(tmp_path):
    document = json.loads((FIXTURES / "proof_v2.json").read_text())
    data = standardised_table(tmp_path, *FOUR_TIES)
    assert cc.check_proof(document, data) and cc.Proof.from_dict(document).to_dict() == document
    for change in ({"variances": document["variances"][::-1]}, {"means": ["0", "0"]}):
        assert not cc.check_proof(document | change, data) and not cc.check_proof(document | change, *FOUR_TIES)


@pytest.mark.parametrize("intercept", ["free", "penalized", "none"])
def test_a_tie_that_depends_on_the_standard_deviation(tmp_path, intercept):
    """The variance is 2/3, so at C = 1/3 the outer rows just reach the margin, with their multipliers at the cap."""
    data = standardised_table(tmp_path, [[-0.1], [0.2], [0.2], [0.5]], [0, 0, 1, 1], s=[1, 0.5, 0.5, 1])
    proof = cc.prove(cc.solve(cc.SoftMarginSVM(data, C=Fraction(1, 3), intercept=intercept)))
    assert proof.on_margin.tolist() == [0, 3] and proof.alpha[0] == Fraction(1, 3)


def test_fractions_are_proved_as_fractions():
    third = Fraction(1, 3)
    proof = cc.prove(cc.solve(cc.SoftMarginSVM(*BOOK, Fraction(1, 30)).replace(intercept="free")))
    assert Fraction(1, 30) == proof.C == max(proof.alpha)
    X, y = [[third, 2 * third], [1, 0], [0, 1], [1, 1]], [0, 0, 0, 1]
    for form in (X, pd.DataFrame(X)):
        proof = cc.prove(cc.solve(cc.HardMarginSVM(form, y)))
        assert proof.on_margin.tolist() == [0, 1, 2, 3] and proof.w == (2, 2)
    assert cc.check_proof(proof, X, y) and not cc.check_proof(proof, np.array(X, float), y)
    weighted = cc.prove(cc.solve(cc.SoftMarginSVM(*BOOK, Decimal("0.01"), sample_weight=[third] * 6)))
    assert max(weighted.alpha) == Fraction(1, 300)


def test_a_converted_C_is_proved_exactly(cli):
    assert Fraction(5, 6) == cc.prove(cc.solve(cc.SoftMarginSVM(*BOOK, cc.equivalent_C("lambda", 0.1, 6)))).C
    pd.DataFrame(BOOK[0], columns=["u", "v"]).assign(y=BOOK[1]).to_csv("book.csv", index=False)
    for options in (["-C", "5/6"], ["-C", "0.1", "--convention", "lambda"]):
        assert json.loads(cli("support", "book.csv", "--prove", "--json", *options)[1])["proof"]["C"] == "5/6"


def test_prove_returns_nothing_that_the_checker_refuses(monkeypatch):
    from convexclf.certify.proof import document as proof

    solution = cc.solve(cc.SoftMarginSVM(*BOOK))
    monkeypatch.setattr(proof, "holds", lambda *arguments: False)
    with pytest.raises(cc.UncertifiedError, match="checker refused"):
        cc.prove(solution)
    assert not cc.support_vectors(solution).proved and "checker refused" in str(cc.support_vectors(solution))


def test_a_row_that_is_needed_by_a_hair_is_always_needed():
    """The negative row lies 1e-12 along the edge from the first positive one to the second."""
    support = cc.support_vectors(cc.solve(cc.HardMarginSVM([[0, 1], [1, 1], [2, 1], [1e-12, -1]], [1, 1, 1, 0])))
    assert support.role.tolist() == ["always", "sometimes", "sometimes", "always"]
    support = cc.support_vectors(cc.solve(cc.HardMarginSVM([[0, 1], [1, 1], [1e-12, -1]], [1, 1, 0])))
    assert support.role.tolist() == ["always"] * 3


def test_dropping_the_rows_that_are_never_support_vectors_can_move_b():
    X, y = np.array([[-1.0], [1], [3]]), np.array([0, 1, 1])
    whole = cc.solve(cc.SoftMarginSVM(X, y, 0.2))
    kept = np.setdiff1d([0, 1, 2], cc.support_vectors(whole).never)
    part = cc.solve(cc.SoftMarginSVM(X[kept], y[kept], 0.2))
    assert part.w == pytest.approx(whole.w) and part.b_interval == pytest.approx((-0.6, 0.6))
    assert whole.b_interval == pytest.approx((-0.2, 0.6))


KINKS = {
    "hinge": (lambda **limits: cc.SoftMarginSVM([[-1], [1]], [0, 1], 2.0, **limits), 1.0),
    "hard margin": (lambda **limits: cc.HardMarginSVM([[-1], [1]], [0, 1], **limits), 1.0),
    "l1": (lambda **limits: cc.Logistic([[-1], [1], [1], [-1]], [0, 1, 0, 0], 0.5, penalty="l1", **limits), 0.0),
    "no kink": (lambda **limits: cc.Logistic([[-1], [1]], [0, 1], 2.0, **limits), 3.0),
    "many rows": (lambda **limits: cc.SoftMarginSVM(separable_iris()[0][:, :1], separable_iris()[1], **limits), 2.0),
}


@pytest.mark.parametrize("name", KINKS)
def test_the_price_range_holds_the_two_derivatives(name):
    state, value = KINKS[name]

    def optimum(at):
        try:
            return cc.solve(state(constraints=[Bounds(at, at)])).objective
        except cc.InputError:
            return np.inf

    solution = cc.solve(state(constraints=[Bounds(value, value)]))
    ((low, high),) = solution.shadow_price_range[0]
    slopes = [(optimum(value + step) - solution.objective) / step for step in (-1e-7, 1e-7)]
    assert [low, high] == pytest.approx(slopes, rel=1e-5, abs=1e-5) and (low == high) == (name == "no kink")
    assert low <= solution.shadow_prices[0][0] <= high


def test_constraints_that_repeat_each_other_share_one_price(cli):
    solution = cc.solve(cc.Logistic(*overlapping_iris(), 1.0, constraints=["x0 >= 1", "2*x0 >= 2", "x1 <= 50"]))
    price = cc.solve(cc.Logistic(*overlapping_iris(), 1.0, constraints=["x0 >= 1"])).shadow_prices[0][0]
    assert np.vstack(solution.shadow_price_range) == pytest.approx(np.array([[0, price], [0, price / 2], [0, 0]]))
    assert replace(solution, multipliers=None).shadow_price_range is None
    Path("two.csv").write_text("x,y\n-1,a\n1,b\n")
    assert "[-3, 1]" in cli("solve", "two.csv", "-C", 2, "--constraint", "x = 1")[1]


@pytest.mark.parametrize("scale, last", [(1, "0.1234567890123456"), (Fraction(1, 10**30), "0.1")])
def test_fractions_that_print_as_their_floats_keep_their_ties(scale, last):
    X = [
        [scale * Fraction(text) for text in row]
        for row in [["0.1", "0.5"], ["0.5", "0.1"], ["0.3", "0.3"], [last, last]]
    ]
    with pytest.raises(cc.SeparationError) as caught:
        cc.solve(cc.Logistic(X, [1, 1, 0, 0]))
    assert caught.value.kind == "quasi"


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


def test_an_l1_weight_that_is_zero_to_rounding_makes_a_kink():
    X, y = [[-2, 2], [2, 1], [-2, 1], [1, -1], [-2, 2]], [1, 0, 1, 0, 1]
    solution = cc.solve(cc.Logistic(X, y, 1.0, penalty="l1", constraints=["x0 >= 1", "x0 + x1 <= 1"]))
    assert np.diff(solution.shadow_price_range[0]).item() == pytest.approx(2)


def test_overlap_is_shown_among_many_columns_of_which_some_are_computed():
    X, y = blobs(600, 40)
    X = np.column_stack([X, X[:, 0] + X[:, 1], X.mean(axis=1)])
    with pytest.raises(cc.NotSeparableError) as caught:
        cc.solve(cc.HardMarginSVM(X, y))
    weights = caught.value.weights
    assert len(caught.value.rows) == 44 and np.abs((weights * (2 * y - 1)) @ X).max() < 1e-13
    assert (weights @ y, weights.sum()) == pytest.approx((1, 2))


def test_rows_that_only_their_rounding_separates_are_not_called_inseparable():
    random = np.random.default_rng(0)
    X = random.standard_normal((40, 3)) @ random.standard_normal((3, 30))
    with pytest.raises(cc.UncertifiedError):
        cc.solve(cc.HardMarginSVM(X, np.arange(40) % 2))
