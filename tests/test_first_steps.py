"""What a new user meets on the way from a file to a verdict."""

import numpy as np
import pytest
from samples import FIXTURES, overlapping_iris, path_of
from scipy import sparse
from sklearn.preprocessing import scale

import convexclf as cc

X, Y = overlapping_iris()
X = scale(X)
SVM = cc.SoftMarginSVM(X, Y, C=cc.Convention("lambda", 0.01))


def hinge_run(step, penalty_slope=0.02, updates=3000):
    rows = SVM.signs[:, None] * np.column_stack([X, np.ones(len(X))])
    run = [np.zeros(5)]
    for t in range(1, updates + 1):
        gradient = penalty_slope * np.append(run[-1][:-1], 0) - (rows @ run[-1] < 1) @ rows / len(rows)
        run.append(run[-1] - step(t) * gradient)
    return np.array(run)


def test_a_hinge_run_converges_to_a_tolerance_that_is_given():
    step = cc.Decay(1, 0.5)
    run = hinge_run(step)
    assert not cc.verify_run(SVM, run) and cc.verify_run(SVM, run, tol=1e-3, step=step)
    assert not cc.verify_run(SVM, run[:50], tol=1e-3)
    run[-100:-1:7] += 3
    assert not cc.verify_run(SVM, run, tol=1e-3)


@pytest.mark.parametrize("seed", range(10))
def test_a_run_that_is_printed_to_six_digits_follows_after_it_has_converged(seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(40, 2))
    problem = cc.Logistic(rows, rows @ [1, -1] + random.normal(size=40) > 0, C=1)
    run = cc.descend(problem, epochs=300, step=0.03).iterates
    assert cc.verify_steps(problem, np.char.mod("%g", run).astype(float), step=0.03)


def test_a_loop_with_a_named_bug_fails_however_near_it_ends(cli):
    run = hinge_run(lambda t: 0.1, penalty_slope=0.019)
    assert cc.verify(SVM, run[-1, :-1], run[-1, -1], tol=0.01)
    assert not cc.verify_run(SVM, run, tol=0.01, step=0.1)
    np.savez("data.npz", X=X, y=Y)
    np.save("run.npy", run)
    command = ["verify", "data.npz", "run.npy", "--convention", "lambda", "-C", 0.01, "--tol", 0.01]
    assert cli(*command)[0] == 0
    code, out, _ = cli(*command, "--step", 0.1)
    assert code == 1 and "FAIL" in out


@pytest.mark.parametrize("text", ["-x3 >= {}", "{} <= -x3", "-2*x2 - x3 >= {}", "{} <= x0 - x2", "x2 <= {}"])
def test_a_shadow_price_is_the_slope_in_the_bound_as_it_was_typed(text):
    low, high = (cc.solve(cc.SoftMarginSVM(X, Y, constraints=[text.format(bound)])) for bound in (0.5, 0.500001))
    assert low.shadow_prices[0][0] == pytest.approx((high.objective - low.objective) / 1e-6, rel=1e-3)


def test_the_dual_of_an_mle_returns_its_optimum():
    problem = cc.Logistic(*overlapping_iris())
    assert cc.formulate(problem, "dual").program.solve("CLARABEL") == pytest.approx(cc.solve(problem).objective, 1e-4)


def test_an_optimum_beside_a_corner_of_the_path_is_named():
    data = cc.read_table(path_of("SAheart.data"), cc.ReadOptions(drop="row.names", standardize=True)).dataset
    solution = cc.solve(cc.SoftMarginSVM(data, C=0.11))
    assert cc.diagnose(data.X, data.codes, solution.w, solution.b).loss == "hinge"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cc.SoftMarginSVM("data.csv"), "read_table"),
        (lambda: cc.Logistic(cc.read_table(FIXTURES / "inputs" / "matlab-a.mat")), r"\.dataset"),
        (lambda: cc.verify(SVM, cc.solve(SVM)), "its w and its b"),
        (lambda: cc.KernelSVM(X, Y, C=SVM.convention), "equivalent_C"),
        (lambda: cc.kkt_report(SVM), "solve"),
        (lambda: cc.plot_support(SVM), "solve"),
        (lambda: cc.plot_path(SVM), "c_path"),
        (lambda: cc.save_model(SVM, "unwritten"), "solve"),
        (lambda: cc.save_proof(cc.solve(SVM), "unwritten"), "prove"),
        (
            lambda: cc.solve(
                cc.Logistic(sparse.eye_array(9000, 4002), np.arange(9000) % 2, 1, penalty_factor=[1] + [0] * 4001)
            ),
            "no penalty",
        ),
    ],
)
def test_a_slip_gets_a_message_that_says_what_to_do(call, message):
    with pytest.raises(cc.InputError, match=message):
        call()
