"""`check_code` on loops whose gradients are right, and whose runs still do not end at the optimum."""

import pytest
from scripts import BATCH, FOLDED, LOGISTIC, MINIBATCH, SOFTMAX, X3, Y3, X, Y, line_of, load

import convexclf as cc

STOPPING = "        if abs(dw).max() < 1e-6:\n            break\n        w -= "
STEPPED = BATCH.replace("        p = ", "        rate = 2 / (epoch + 1) ** 0.5\n        p = ").replace(
    "0.5 * d", "rate * d"
)


def test_a_loop_that_is_left_at_once_gets_its_test_mended(tmp_path):
    module = load(tmp_path, BATCH, "        w -= ", STOPPING.replace("<", ">"))
    check = cc.check_code(LOGISTIC, module.train, X, Y)
    assert (check.outcome, check.line) == ("wrong", line_of(module, "abs(dw)")) and "first pass" in check.cause
    assert STOPPING in check.fixed_source


def test_a_return_inside_the_loop_is_named_without_a_fix(tmp_path, monkeypatch):
    monkeypatch.setattr("convexclf.analysis.verify.code.mending.repair.MOST_VARIANTS", 0)
    module = load(tmp_path, MINIBATCH, "        return self", "            return self")
    check = cc.check_code(SOFTMAX, module.train, X3, Y3)
    assert (check.outcome, check.line, check.fix) == ("wrong", line_of(module, "return self"), None)


@pytest.mark.slow
def test_steps_that_keep_growing_are_wrong(tmp_path):
    module = load(tmp_path, STEPPED, "2 / (epoch + 1) ** 0.5", "2 * (epoch + 1)")
    check = cc.check_code(LOGISTIC, module.train, X, Y)
    assert (check.outcome, check.line) == ("wrong", line_of(module, "rate = ")) and "keeps growing" in check.cause
    assert cc.check_code(LOGISTIC, load(tmp_path, check.fixed_source).train, X, Y)


GOOD_ENOUGH = "        if np.mean((X @ w + b > 0) == y) > 0.6:\n            break\n    return"
ON_PURPOSE = {
    "one pass, beside a test that never fires": (BATCH, "range(200)", "range(1)", "        w -= ", STOPPING),
    "a test of the accuracy": (BATCH, "    return", GOOD_ENOUGH),
    "a second try that is not needed": (
        BATCH.replace("\n    ", "\n        ").replace("0.05):\n", "0.05):\n    while True:\n"),
        *("range(200)", "range(4)"),
    ),
}


@pytest.mark.parametrize("name", ON_PURPOSE)
def test_code_that_stops_early_on_purpose_is_not_accused(tmp_path, name):
    check = cc.check_code(LOGISTIC, load(tmp_path, *ON_PURPOSE[name]).train, X, Y)
    assert check.outcome != "wrong" and "crash" not in str(check)


def test_steps_that_die_out_at_the_optimum_are_right(tmp_path):
    assert cc.check_code(LOGISTIC, load(tmp_path, STEPPED, "2 / (epoch + 1) ** 0.5", "2 * 0.9**epoch").train, X, Y)


DOUBTS = {
    "steps that die out": (STEPPED, "2 / (epoch + 1) ** 0.5", "0.3 * 0.8**epoch", "die out"),
    "a dictionary": (BATCH, "return w, b", "return {'w': -w, 'b': b}", "what it returns is"),
    "a step that turns negative": (STEPPED, "2 / (epoch + 1) ** 0.5", "np.cos(epoch / 70)", "later on the run climbs"),
    "b from the wrong end": (FOLDED, "return theta", "return theta[:-1], theta[-1]", "what it returns is"),
    "the start": (BATCH, "return w, b", "return 0 * w, 0", "what it returns is"),
}


@pytest.mark.parametrize("name", DOUBTS)
def test_a_result_that_the_loop_does_not_explain_is_not_passed(tmp_path, name):
    *source, words = DOUBTS[name]
    check = cc.check_code(LOGISTIC, load(tmp_path, *source).train, X, Y)
    assert check.outcome == "undecided" and words in check.cause


@pytest.mark.parametrize(
    "returned", ["theta[1:], theta[0]", "theta[0], theta[1:]", "theta, [1.0, 0.5]", "theta[1:]", "0.9"]
)
def test_the_weights_may_be_returned_in_any_form(tmp_path, returned):
    assert cc.check_code(LOGISTIC, load(tmp_path, FOLDED, "return theta", f"return {returned}").train, X, Y)


def test_a_short_run_is_right_and_gets_a_remark(tmp_path):
    check = cc.check_code(LOGISTIC, load(tmp_path, STEPPED, "2 / (epoch + 1) ** 0.5", "1e-4").train, X, Y)
    assert check.ok and "above the optimum" in check.remark


def test_a_crash_after_the_watched_updates_gets_a_remark(tmp_path):
    check = cc.check_code(LOGISTIC, load(tmp_path, BATCH, "return w, b", "return w, bias").train, X, Y)
    assert check.ok and "NameError on line 12" in check.remark
