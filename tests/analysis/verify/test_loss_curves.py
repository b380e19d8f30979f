"""`verify_losses` reads a history of losses alone."""

import numpy as np
import pytest
from samples import overlapping_iris, standardised

import convexclf as cc

X, Y = standardised(*overlapping_iris())
PROBLEM = cc.Logistic(X, Y, cc.Convention("lambda", 0.01))
RUN = cc.descend(PROBLEM, epochs=400, step=2.0)
LOSSES = RUN.your_objective


def losses_of(problem):
    return cc.descend(problem, "nesterov", epochs=400).your_objective


def test_a_converged_history_passes_in_the_users_units():
    found = cc.verify_losses(PROBLEM, list(LOSSES))
    assert found and found.reading == "converged" and LOSSES[0] == pytest.approx(np.log(2))
    assert found.suboptimality == pytest.approx(LOSSES / cc.solve(PROBLEM).your_objective - 1, abs=1e-11)
    assert cc.verify_losses(PROBLEM, LOSSES.astype(np.float32)) and cc.verify_losses(PROBLEM, LOSSES.round(4))


HISTORIES = {
    "converging": LOSSES[:20],
    "crawling": cc.descend(PROBLEM, epochs=100, step=1e-5).your_objective,
    "stalled": cc.descend(PROBLEM, "sgd", epochs=300, step=0.5).your_objective,
    "diverging": LOSSES[:20][::-1],
}


@pytest.mark.parametrize("reading", HISTORIES)
def test_a_history_above_the_optimum_is_read(reading):
    found = cc.verify_losses(PROBLEM, HISTORIES[reading])
    assert found.reading == reading and not found


def test_a_loss_that_overflows_is_named_by_its_index():
    found = cc.verify_losses(PROBLEM, [0.7, 3.0, 80.0, np.inf, np.nan])
    assert found.reading == "diverging" and "loss 3" in found.message


OTHERS = {
    "without its penalty": LOSSES - 0.01 * np.sum(RUN.iterates[:, :-1] ** 2, axis=1),
    "half the penalty": losses_of(PROBLEM.replace(C=cc.Convention("lambda_half", 0.01))),
    "twice the penalty": losses_of(PROBLEM.replace(C=cc.Convention("lambda", 0.02))),
    "sum for the mean": 100 * LOSSES,
    "sum of the losses": losses_of(PROBLEM.replace(C=cc.Convention("lambda_sum", 0.01))),
    "no penalty": losses_of(PROBLEM.replace(C=cc.Convention("lambda", 0))),
}


@pytest.mark.parametrize("words", OTHERS)
def test_another_objective_is_named_by_its_limit(words):
    found = cc.verify_losses(PROBLEM, OTHERS[words])
    assert found.reading == "other_objective" and not found and words in found.other


def test_one_loss_below_the_optimum_fails_a_history_and_names_nothing():
    dipped = LOSSES.copy()
    dipped[50] = 0.99 * LOSSES[-1]
    for losses in (dipped, 0.777 * LOSSES):
        found = cc.verify_losses(PROBLEM, losses)
        assert found.reading == "other_objective" and found.other is None and found.suboptimality.min() < 0


@pytest.mark.parametrize("losses", [[], np.ones((3, 3)), ["low"], None])
def test_what_is_no_history_is_refused(losses):
    with pytest.raises(cc.InputError, match="losses"):
        cc.verify_losses(PROBLEM, losses)


def test_few_digits_neither_pass_nor_accuse():
    assert cc.verify_losses(PROBLEM, LOSSES.astype(np.float32).round(4))
    assert {cc.verify_losses(PROBLEM, LOSSES.round(places)).reading for places in (2, 3)} == {"undecided"}
