"""`check_code` passes correct code as it is written, and finds the line and the fix in code with a bug."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scripts import BATCH, BY_ROWS, FOLDED, HALF, LOGISTIC, MINIBATCH, SOFTMAX, SVM, X3, Y3, X, Y, data, line_of, load
from sklearn.linear_model import LogisticRegression

import convexclf as cc

PLAIN = "dW, db = g, h"
OPTIMISERS = {
    "plain steps": PLAIN,
    "momentum": "v, u = 0.9 * v + g, 0.9 * u + h; dW, db = v, u",
    "momentum, averaged": "v, u = 0.8 * v + 0.2 * g, 0.8 * u + 0.2 * h; dW, db = v, u",
    "momentum, with the step inside": "v, u = 0.9 * v + rate * g, 0.9 * u + rate * h; dW, db = v / rate, u / rate",
    "Nesterov momentum": "v, u = 0.9 * v + g, 0.9 * u + h; dW, db = g + 0.9 * v, h + 0.9 * u",
    "Adagrad": "s, r = s + g**2, r + h**2; dW, db = g / np.sqrt(s + 1e-6), h / np.sqrt(r + 1e-6)",
    "RMSprop": "s, r = 0.95 * s + 0.05 * g**2, 0.95 * r + 0.05 * h**2; "
    "dW, db = g / (s**0.5 + 1e-7), h / (r**0.5 + 1e-7)",
    "Adam": "v, u, s, r = 0.8 * v + 0.2 * g, 0.8 * u + 0.2 * h, 0.99 * s + 0.01 * g**2, 0.99 * r + 0.01 * h**2; "
    "dW, db = [m / (1 - 0.8**t) / (np.sqrt(q / (1 - 0.99**t)) + 1e-8) for m, q in ((v, s), (u, r))]",
    "RMSprop, from squares of 1": "s, r = 0.9 * (s + (t == 1)) + 0.1 * g**2, 0.9 * (r + (t == 1)) + 0.1 * h**2; "
    "dW, db = g / np.sqrt(s + 1e-7), h / np.sqrt(r + 1e-7)",
    "clipping": "dW, db = np.clip(g, -0.1, 0.1), np.clip(h, -0.1, 0.1)",
    "clipping and momentum": "c = min(1, 0.3 / np.sqrt((g**2).sum() + h @ h)); "
    "v, u = 0.5 * v + c * g, 0.5 * u + c * h; dW, db = v, u",
}


@pytest.mark.parametrize("name", OPTIMISERS)
def test_the_optimiser_and_the_batches_are_found(tmp_path, name):
    check = cc.check_code(SOFTMAX, load(tmp_path, MINIBATCH, PLAIN, OPTIMISERS[name]).Model().fit, X3, Y3)
    assert (check.outcome, check.optimiser, check.weights) == ("right", name.split(",")[0], ("self.W", "self.b"))
    assert check.updates >= 40 and (check.cause, check.line, check.fix) == (None, None, None)


LOOK_AHEAD = "theta, last, t = new + (t - 1) / u * (new - last), new, u"
CORRECT = {
    "plain Python, with w·x − b": (SVM, BY_ROWS),
    "b first": (LOGISTIC, FOLDED),
    "float32": (
        LOGISTIC,
        BATCH,
        "w = np.zeros(X.shape[1])",
        "X, y = X.astype('f4'), y.astype('f4'); w = np.zeros(3, 'f4')",
    ),
    "a sum": (LOGISTIC, BATCH, "w -= 0.5 * dw", "w -= 0.005 * (90 * dw)", "b -= 0.5 * db", "b -= 0.005 * (90 * db)"),
    "a rate for b": (LOGISTIC, BATCH, "b -= 0.5 * db", "b -= 0.1 * db"),
    "a tiny penalty": (LOGISTIC.replace(C=cc.Convention("lambda_half", 1e-7)), BATCH, "lam=0.05", "lam=1e-7"),
    "no penalty": (cc.Logistic(X, Y), BATCH, "lam=0.05", "lam=0"),
    "early stopping": (
        LOGISTIC,
        BATCH,
        "        w -= ",
        "        if abs(dw).max() < 1e-2:\n            break\n        w -= ",
    ),
    "a warm-up from zero": (
        LOGISTIC,
        BATCH,
        "w -= 0.5",
        "w -= min(epoch / 9, 1)",
        "b -= 0.5",
        "b -= min(epoch / 9, 1)",
    ),
    "bounds": (
        LOGISTIC.replace(constraints=["w >= -0.1", "w <= 0.1"]),
        BATCH,
        "w -= 0.5 * dw",
        "w = (w - dw / 2).clip(-0.1, 0.1)",
    ),
    "soft thresholds": (
        LOGISTIC.replace(penalty="l1"),
        BATCH,
        *(" + lam * w", "", "w -= 0.5 * dw", "w = np.sign(w - dw / 2) * np.maximum(abs(w - dw / 2) - lam / 2, 0)"),
    ),
    "the margin after the shrinking": (
        SVM,
        BY_ROWS,
        *(
            "        margin = ",
            "        w = [u * (1 - rate * lam) for u in w]\n        margin = ",
            "-= rate * lam * w[j]",
            "-= 0",
        ),
    ),
    "accelerated gradient": (
        LOGISTIC,
        FOLDED,
        *("    for epoch", "    last = theta\n    for epoch"),
        *("theta -= 0.5 * grad", "new = theta - grad; theta, last = new + epoch / (epoch + 3) * (new - last), new"),
    ),
    "FISTA": (
        LOGISTIC,
        FOLDED,
        *("    for epoch", "    last, t = theta, 1.0\n    for epoch"),
        *("theta -= 0.5 * grad", f"new, u = theta - grad, (1 + (1 + 4 * t * t) ** 0.5) / 2; {LOOK_AHEAD}"),
    ),
    "the last weights for a momentum": (
        LOGISTIC,
        FOLDED,
        *("    for epoch", "    last = theta\n    for epoch"),
        *("theta -= 0.5 * grad", "theta, last = theta - 0.5 * grad + 0.6 * (theta - last), theta"),
    ),
}


@pytest.mark.parametrize("name", CORRECT)
def test_correct_code_is_right(tmp_path, name):
    problem, *source = CORRECT[name]
    check = cc.check_code(problem, load(tmp_path, *source).train, X, Y)
    assert check.outcome == "right", str(check)


BUGS = {
    "a decayed b": (
        LOGISTIC,
        FOLDED,
        "grad[1:] += lam * theta[1:]",
        "grad += lam * theta",
        "`grad` penalises `theta[0]`",
    ),
    "a lost sign": (
        LOGISTIC,
        BATCH,
        "np.exp(-(X @ w + b))",
        "np.exp(X @ w + b)",
        "`p` does not give the probabilities",
    ),
    "a lost penalty": (LOGISTIC, BATCH, "len(y) + lam * w", "len(y)", "The penalty is missing"),
    "a frozen b": (LOGISTIC, BATCH, "b -= 0.5 * db", "pass", "`b` never moves"),
    "a wrong default": (LOGISTIC, BATCH, "lam=0.05", "lam=0.5", "10 times"),
    "a broadcast": (LOGISTIC, BATCH, "np.mean(p - y)", "p - y", "the shape of `b`"),
    "the hinge's test": (SVM, BY_ROWS, "margin < 1", "margin < 0", ""),
    "rows that are never drawn": (SVM, BY_ROWS, "randrange(len(rows))", "randrange(len(w))", "87 of the 90 rows"),
    "whole columns": (SOFTMAX, MINIBATCH, "p[np.arange(len(y)), y]", "p[:, y]", ""),
    "a term in a returned pair": (
        SOFTMAX,
        MINIBATCH,
        "+ self.lam * self.W",
        "+ self.lam / 2 * self.W",
        "lost a factor of 2",
    ),
    "a feature that the scores lack": (SVM, BY_ROWS, "zip(w, rows[i])", "zip(w[1:], rows[i])", ""),
    "an axis": (SOFTMAX, MINIBATCH, "axis=1, keep", "axis=0, keep", "probabilities"),
}


QUICK = ("a decayed b", "a lost sign", "a frozen b")


@pytest.mark.parametrize("name", [pytest.param(name, marks=[] if name in QUICK else pytest.mark.slow) for name in BUGS])
def test_a_bug_gets_its_line_and_a_fix_that_passes(tmp_path, name):
    problem, source, right, wrong, words = BUGS[name]
    rows, labels = problem.X, problem.data.codes
    module = load(tmp_path, source, right, wrong)
    check = cc.check_code(problem, module.train, rows, labels)
    assert (check.outcome, check.file, bool(check)) == ("wrong", module.__file__, False) and words in check.cause
    assert check.line == (
        11 if name == "a broadcast" else line_of(load(tmp_path, source), right)
    )  # There, where it is used.
    assert cc.check_code(problem, load(tmp_path, check.fixed_source).train, rows, labels)
    if problem is LOGISTIC:
        fixed, meant = (np.hstack(load(tmp_path, text).train(rows, labels)) for text in (check.fixed_source, source))
        assert fixed == pytest.approx(meant)


def test_the_verdict_reads_as_the_manual_shows_it(tmp_path):
    module = load(tmp_path, FOLDED, "grad[1:] += lam * theta[1:]", "grad += lam * theta")
    check = cc.check_code(None, module.train, X, Y)
    assert str(check).split("\n")[:4] == [
        f"wrong: {module.__name__}.py, line 10. `grad` penalises `theta[0]`, which is the intercept.",
        "-        grad += lam * theta",
        "+        grad[1:] += lam * theta[1:]",
        "With this change all 40 watched updates follow ½‖w‖² + 0.222222·Σ log(1 + exp(−mᵢ)).",
    ]
    assert repr(check).endswith("Fix: grad[1:] += lam * theta[1:]") and "\n" not in repr(check)
    assert str(pickle.loads(pickle.dumps(check))) == str(check) and json.dumps(check.to_dict())
    assert check.fix.startswith(f"--- {module.__file__}\n+++ {module.__file__}\n@@")


def test_without_a_fix_the_counterexample_is_shown(tmp_path, monkeypatch):
    monkeypatch.setattr("convexclf.analysis.verify.code.mending.repair.MOST_VARIANTS", 300)
    module = load(tmp_path, BATCH, "1 / (1 + np.exp(-(X @ w + b)))", "0.5 + np.arctan(X @ w + b) / np.pi")
    check = cc.check_code(LOGISTIC, module.train, X, Y)
    assert (check.outcome, check.fix, check.line) == ("wrong", None, line_of(module, "arctan"))
    shown = check.counterexample
    w, b = LOGISTIC.split(shown.weights)
    assert shown.gradient == pytest.approx(LOGISTIC.scale * LOGISTIC.join(*LOGISTIC.gradient(w, b)))
    assert shown.move @ shown.gradient > 0 and shown.rows is None
    assert shown.value == pytest.approx(0.5 + np.arctan(X @ w + b) / np.pi) and shown.quantity in str(check)


HIDDEN = {
    "only for a large b": (LOGISTIC, BATCH, "lam * w", "lam * w * (abs(b) < 1.5)"),
    "only for large scores": (LOGISTIC, BATCH, "-(X @ w + b)", "-np.clip(X @ w + b, -4, 4)"),
    "only in a short batch": (
        SOFTMAX,
        MINIBATCH,
        "X.T @ p / len(y)",
        "X.T @ p / 20",
        "p.mean(axis=0)",
        "p.sum(axis=0) / 20",
    ),
    "only from the second epoch": (SOFTMAX, MINIBATCH, "y[batch])", "y[batch if epoch == 0 else batch[::-1]])"),
    "one row is left out": (SVM, BY_ROWS, "randrange(len(rows))", "randrange(len(rows) - 1)"),
    "one class takes longer steps": (SVM, BY_ROWS, "rate = 0.1 /", "rate = 0.1 * (2 + signs[i]) /"),
    "half the penalty inside the margin": (
        SVM,
        BY_ROWS,
        "rate * lam * w[j]",
        "rate * lam * w[j] / (1 + (margin >= 1))",
    ),
    "batches that overlap": (SOFTMAX, MINIBATCH, "order[start : start + 20]", "np.arange(90)[: start + 20]"),
    "a row is left out of a short run": (
        SVM,
        BY_ROWS,
        "randrange(len(rows))",
        "randrange(len(rows) - 1)",
        "3000",
        "700",
    ),
    "a momentum of 1": (SOFTMAX, MINIBATCH, PLAIN, "v, u = v + g, u + h; dW, db = v, u"),
    "no intercept": (LOGISTIC, BATCH, " + b)", ")", "b -= 0.5 * db", "pass"),
    "an intercept too many": (LOGISTIC.replace(intercept="none"), BATCH),
}


@pytest.mark.parametrize("name", HIDDEN)
def test_a_bug_that_most_updates_hide_is_not_passed(tmp_path, monkeypatch, name):
    monkeypatch.setattr("convexclf.analysis.verify.code.mending.repair.MOST_VARIANTS", 0)
    problem, *source = HIDDEN[name]
    assert not cc.check_code(problem, load(tmp_path, *source).train, problem.X, problem.data.codes)


NEWTON = "step = np.linalg.solve(A.T * (p * (1 - p)) @ A / len(y) + lam * np.diag([0, 1, 1, 1]), grad); theta -= step"
DUAL = """
import numpy as np

def train(X, y):
    signs, w, alpha = 2 * y - 1, np.zeros(3), np.zeros(len(y))
    for epoch in range(300):
        for i in range(len(y)):
            new = np.clip(alpha[i] + (1 - signs[i] * X[i] @ w) / (X[i] @ X[i]), 0, 0.1)
            w += (new - alpha[i]) * signs[i] * X[i]
            alpha[i] = new
"""
OTHER_METHODS = {
    "Newton's": (LOGISTIC, FOLDED, "theta -= 0.5 * grad", NEWTON),
    "the gradient's signs": (LOGISTIC, FOLDED, "0.5 * grad", "0.1 / (1 + epoch) * np.sign(grad)"),
    "b from the new w": (LOGISTIC, BATCH, "b -= 0.5 * db", "b -= 0.5 * np.mean(1 / (1 + np.exp(-X @ w - b)) - y)"),
    "dual coordinate ascent": (cc.SoftMarginSVM(X, Y, 0.1, intercept="none"), DUAL),
    "other rows": (LOGISTIC, BATCH, "    b = 0.0", "    b, X = 0.0, (X - X.mean(0)) / X.std(0)"),
    "a feature map": (LOGISTIC, BATCH, "    b = 0.0", "    b = 0.0\n    X = np.tanh(X)"),
    "centred rows": (LOGISTIC, BATCH, "    b = 0.0", "    b = 0.0\n    X = X - X.mean(0)"),
    "a scale that is kept apart": (
        LOGISTIC,
        BATCH,
        *("    b = 0.0", "    b, a = 0.0, 1.0", "(X @ w + b)", "(a * (X @ w) + b)", " + lam * w", ""),
        *("w -= 0.5 * dw", "a *= 1 - 0.5 * lam; w -= 0.5 * dw / a"),
    ),
    "too long a step": (LOGISTIC, BATCH, "w -= 0.5", "w -= 50", "b -= 0.5", "b -= 50"),
}


@pytest.mark.parametrize("name", OTHER_METHODS)
def test_what_we_cannot_replay_is_not_accused(tmp_path, monkeypatch, name):
    monkeypatch.setattr("convexclf.analysis.verify.code.mending.repair.MOST_VARIANTS", 300)
    problem, *source = OTHER_METHODS[name]
    check = cc.check_code(problem, load(tmp_path, *source).train, X, Y)
    assert check.outcome == "undecided" and check.cause and check.line is None


def test_adagrad_is_known_from_a_start_where_all_rivals_tie(tmp_path):
    changes = (
        *("p = np.exp(z) / np.exp(z).sum(axis=1, keepdims=True)", "p = np.eye(3)[(z - np.eye(3)[y]).argmax(axis=1)]"),
        *(PLAIN, OPTIMISERS["Adagrad"]),
    )
    problem = cc.MulticlassSVM(X3, Y3, HALF, loss="crammer_singer")
    check = cc.check_code(problem, load(tmp_path, MINIBATCH, *changes).train, X3, Y3)
    assert (check.outcome, check.optimiser) == ("right", "Adagrad")


NAMED = """
import numpy as np

def sigmoid(t):
    return 1 / (1 + np.exp(-t))

def descend(X, y, lam):
    w, b = np.zeros(3), 0.0
    for epoch in range(200):
        z = X @ w + b
        errors = sigmoid(z) - y
        w -= 0.5 * (X.T @ errors / len(y) + lam * w)
        b -= 0.5 * errors.mean()
    return w, b

def train(X, y):
    return descend(X, y, 0.05)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("right", "wrong"), [("z = X @ w + b", "z = X @ w"), ("y, 0.05)", "y, 0.005)")])
def test_a_bug_is_mended_where_it_is_and_not_made_up_for_elsewhere(tmp_path, right, wrong):
    check = cc.check_code(LOGISTIC, load(tmp_path, NAMED, right, wrong).train, X, Y)
    assert check.fixed_source == NAMED.lstrip()


def test_values_too_large_to_remember_are_known_by_a_sample(tmp_path, monkeypatch):
    monkeypatch.setattr("convexclf.analysis.verify.code.watching.rows.REMEMBERED", 50)
    assert cc.check_code(LOGISTIC, load(tmp_path, BATCH).train, X, Y)


def test_rows_in_other_forms_are_known(tmp_path):
    train = load(tmp_path, MINIBATCH).train
    assert cc.check_code(SOFTMAX, train, sparse.csr_array(X3), Y3)
    by_frame = load(tmp_path, MINIBATCH, "X[batch], y[batch]", "X.iloc[batch].to_numpy(), y.iloc[batch].to_numpy()")
    assert cc.check_code(SOFTMAX, by_frame.train, pd.DataFrame(X3), pd.Series(Y3))
    twins = np.sign(X3)  # Equal rows, with other labels.
    assert cc.check_code(cc.Softmax(twins, Y3, HALF), train, twins, Y3)
    square = X3[:, :3]
    assert cc.check_code(cc.Softmax(square, Y3, HALF), train, square, Y3)


@pytest.mark.parametrize(("bits", "shown"), [(13, 0.05), (16, 0.2)])
def test_products_in_tf32_and_bfloat16_are_allowed_for(tmp_path, bits, shown):
    rounded = f"(a.astype('f4').view('u4') + {2 ** (bits - 1)} >> {bits} << {bits}).view('f4')"
    rounding = f"import numpy as np\n\ndef r(a):\n    return {rounded}\n"
    changes = (
        "import numpy as np\n",
        rounding,
        "X @ w",
        "r(X) @ r(w)",
        "X.T @ (p - y)",
        "r(X).T @ r(p - y)",
        "0.05",
        str(shown),
    )
    problem = LOGISTIC.replace(C=cc.Convention("lambda_half", shown))
    assert cc.check_code(problem, load(tmp_path, BATCH, *changes).train, X, Y)
    assert not cc.check_code(problem, load(tmp_path, BATCH, *changes).train, X, Y, lam=2 * shown)


@pytest.mark.parametrize(
    ("source", "problem"), [(BATCH, LOGISTIC), (BY_ROWS, SVM), (MINIBATCH, SOFTMAX)], ids=["batch", "rows", "minibatch"]
)
def test_with_no_problem_the_data_and_the_objective_are_found(tmp_path, source, problem):
    check = cc.check_code(None, load(tmp_path, source).train, problem.X, problem.data.codes)
    assert check.ok and check.remark is None and check.problem.same_as(problem)


def test_with_no_problem_a_column_of_labels_is_not_taken_for_the_rows(tmp_path):
    in_columns = ("w = np.zeros(X.shape[1])", "w, y = np.zeros((3, 1)), y.reshape(-1, 1)")
    check = cc.check_code(None, load(tmp_path, BATCH, *in_columns).train, X, Y)
    assert check.ok and check.problem.same_as(LOGISTIC)


@pytest.mark.slow
def test_with_no_problem_code_is_not_accused_because_it_could_be_cut_down(tmp_path):
    shrunk = "new = theta - grad\n        new[1:] -= new[1:].clip(-lam, lam)\n        "
    fista = shrunk + "theta, last = new + epoch / (epoch + 3) * (new - last), new"
    changes = ("        grad[1:] += lam * theta[1:]\n", "", "theta -= 0.5 * grad", fista, "print(", "lambda: (")
    train = load(tmp_path, FOLDED, "    for epoch", "    last = theta\n    for epoch", *changes, "lam / 2 *", "").train
    assert cc.check_code(None, train, X, Y).outcome != "wrong"


@pytest.mark.slow
def test_with_no_problem_a_bug_is_shown_by_its_fix(tmp_path):
    check = cc.check_code(None, load(tmp_path, BATCH, "b -= 0.5", "b += 0.5").train, X, Y)
    assert check.outcome == "wrong" and check.problem.same_as(LOGISTIC) and check.fixed_source == BATCH.lstrip()


def test_a_printed_loss_that_is_another_is_mentioned(tmp_path):
    check = cc.check_code(None, load(tmp_path, FOLDED, "lam / 2 *", "lam *").train, X, Y)
    assert check.problem.same_as(LOGISTIC) and "line 8 is another objective: ½‖w‖² + 0.111111·Σ" in str(check)
    assert (
        "leaves the penalty out" in cc.check_code(None, load(tmp_path, FOLDED, "lam / 2 *", "0 *").train, X, Y).remark
    )


def test_code_that_cannot_be_judged_says_why(tmp_path):
    def cause(train):
        check = cc.check_code(LOGISTIC, train, X, Y)
        assert check.outcome == "undecided"
        return check.cause

    namespace = {}
    exec(BATCH, namespace)
    assert "no source" in cause(namespace["train"]) and "no source" in cause(LogisticRegression().fit)
    assert "no loop" in cause(lambda X, y: LogisticRegression().fit(X, y))
    assert "NameError on line 7" in cause(load(tmp_path, BATCH, "X @ w", "Z @ w").train)
    assert "shape" in cause(load(tmp_path, BATCH, "    w = np.zeros(X", "    X = X[:, :2]\n    w = np.zeros(X").train)
    changed = load(tmp_path, BATCH)
    (tmp_path / f"{changed.__name__}.py").write_text(changed.SOURCE.replace("+ lam", "- 2 * lam"))
    assert "has changed since" in cause(changed.train)


def test_bad_arguments_are_named():
    with pytest.raises(cc.InputError, match="give the function itself"):
        cc.check_code(LOGISTIC, X)
    with pytest.raises(cc.InputError, match="hard margin"):
        cc.check_code(cc.HardMarginSVM(X, Y), print)


def test_a_closure_and_its_hidden_weights_are_reached():
    rows, labels = data(seed=1)

    def stepper():
        w, b = np.zeros(3), 0.0

        def step():
            nonlocal w, b
            errors = 1 / (1 + np.exp(-(rows @ w + b))) - labels
            w, b = w - 0.5 * (rows.T @ errors / 90 + 0.05 * w), b - 0.5 * errors.mean()

        return step

    def train():
        step = stepper()
        while True:
            step()

    assert cc.check_code(cc.Logistic(rows, labels, HALF), train)


def test_code_in_a_notebooks_cells_is_read():
    shell = pytest.importorskip("IPython").InteractiveShell()
    shell.user_ns |= {"X": X, "y": Y}
    shell.run_cell("import numpy as np\ndef sigmoid(z):\n    return 1 / (1 + np.exp(z))", store_history=False)
    shell.run_cell(BATCH.replace("1 / (1 + np.exp(-(X @ w + b)))", "sigmoid(X @ w + b)"), store_history=False)
    check = cc.check_code(LOGISTIC, shell.user_ns["train"], X, Y)
    shell.restore_sys_module_state()
    assert check.line == 3 and "np.exp(-z)" in check.fixed_source
