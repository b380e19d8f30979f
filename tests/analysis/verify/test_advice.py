"""A reading's advice, when it is followed, cures the run."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pytest
from samples import cancer, iris, overlapping_iris, standardised

import convexclf as cc
from convexclf.descent.curvature import smoothness


@dataclass(frozen=True)
class Script:
    """A training script's settings. It keeps the weights after each epoch."""

    problem: cc.Problem
    step: float
    epochs: int = 200
    sign: int = -1
    decay: str = "none"
    momentum: float = 0.0
    batch_size: int | None = None
    on_penalty: float = 1.0
    shuffles: bool = True

    @np.errstate(all="ignore")
    def read(self, **options):
        problem = self.problem
        n = len(problem.signs)
        random = np.random.default_rng(0)
        theta = velocity = np.zeros(problem.shape)
        iterates = [theta]
        for epoch in range(self.epochs):
            share = {"none": 1, "to zero": (1 - epoch / self.epochs) ** 2, "halving": 0.5**epoch}[self.decay]
            for rows in np.array_split(
                random.permutation(n) if self.shuffles else np.arange(n), n // (self.batch_size or n)
            ):
                velocity = self.momentum * velocity + self.gradient(theta, rows)
                theta = theta + self.sign * share * self.step * velocity
            iterates.append(theta)
        return cc.verify_run(problem, iterates, **options)

    def gradient(self, theta, rows):
        problem = self.problem
        slopes = problem.loss_function.dual_weight(problem.margins(*problem.split(theta)))
        cost = np.bincount(rows, minlength=len(slopes)) * problem.cost * len(slopes) / len(rows)
        on_losses = problem.combine((cost * slopes.T).T)
        return problem.scale * (self.on_penalty * problem.penalty_function.gradient(theta) - on_losses)

    def following(self, reading):
        """The script after its author has done what the message says."""
        problem = self.problem
        match reading.cure:
            case "flip_sign":
                return replace(self, sign=-1) if self.sign > 0 else replace(self, step=reading.step)
            case "shorten":
                assert f"{reading.step:.3g}" in reading.message
                return replace(self, step=reading.step)
            case "lengthen":
                return replace(self, step=self.step * float(re.search(r"about (\S+) times", reading.message)[1]))
            case "decay":
                return replace(self, decay="to zero", shuffles=True)
            case "decay_slower":
                return replace(self, decay="none")
            case "run_longer":
                return replace(self, epochs=5 * self.epochs)
            case "accelerate":
                return replace(self, momentum=0.9)
            case "standardise":
                scaled = type(problem)(*standardised(problem.X, problem.data.codes), problem.convention)
                return replace(self, problem=scaled, step=reading.step)
            case "fix_gradient":
                return replace(self, on_penalty=1.0)


def safe_step(problem):
    return 1 / (problem.scale * smoothness(problem))


LAMBDA = cc.Convention("lambda", 0.01)
LOGISTIC = cc.Logistic(*cancer(), LAMBDA)
SQUARED = cc.SoftMarginSVM(*standardised(*overlapping_iris()), LAMBDA, loss="squared_hinge")
HINGE = cc.SoftMarginSVM(*cancer(), LAMBDA)
SOFTMAX = cc.Softmax(*standardised(*iris()), LAMBDA)
RAW = cc.Logistic(*cancer(raw=True), LAMBDA)


def script(problem, times_safe, **settings):
    return Script(problem, times_safe * safe_step(problem), **settings)


TROUBLES = {
    "a slight rise": (script(LOGISTIC, 1e-2, sign=1), "diverging", "flip_sign"),
    "a rise in batches": (script(SOFTMAX, 0.3, sign=1, batch_size=32), "diverging", "flip_sign"),
    "11 times 2/L": (script(SQUARED, 22), "diverging", "shorten"),
    "11 times 2/L on softmax": (script(SOFTMAX, 22), "diverging", "shorten"),
    "overflow": (script(HINGE, 1e4), "diverging", "shorten"),
    "overshoots that add up to a move uphill": (script(SOFTMAX, 300, batch_size=32), "diverging", "flip_sign"),
    "noise": (script(LOGISTIC, 1, batch_size=32), "stalled", "decay"),
    "a fixed order": (script(LOGISTIC, 0.3, batch_size=16, shuffles=False, epochs=300), "stalled", "decay"),
    "single rows in a fixed order": (script(SQUARED, 0.1, batch_size=1, shuffles=False, epochs=60), "stalled", "decay"),
    "kinks": (script(HINGE, 22), "stalled", "decay"),
    "a timid step": (script(SQUARED, 1e-4), "crawling", "lengthen"),
    "a timid step in batches": (script(LOGISTIC, 1e-4, batch_size=32), "crawling", "lengthen"),
    "a short step": (script(SOFTMAX, 1e-2), "converging", "lengthen"),
    "an early decay": (script(LOGISTIC, 1, decay="halving"), "stalled", "decay_slower"),
    "raw features": (script(RAW, 1), "crawling", "standardise"),
    "a flat valley": (script(cc.Logistic(*standardised(*overlapping_iris())), 1), "converging", "accelerate"),
    "too few epochs": (script(SQUARED, 1), "converging", "run_longer"),
    "half the penalty": (script(SQUARED, 3, on_penalty=0.5, epochs=1000), "other_objective", "fix_gradient"),
}


@pytest.mark.parametrize(("broken", "reading", "cure"), TROUBLES.values(), ids=TROUBLES)
def test_following_the_advice_cures_the_run(broken, reading, cure):
    before = broken.read()
    assert (before.reading, before.cure) == (reading, cure) and not before
    after = broken.following(before).read()
    assert after.reading in ("converged", "converging")
    enough = 0.5 if cure == "flip_sign" else 0.05
    assert after.suboptimality[-1] < enough * before.suboptimality[-1]


def test_a_step_that_is_too_long_is_measured_against_its_limit():
    assert "is 11 times 2/L" in script(SQUARED, 22).read().message


def test_the_replay_takes_the_place_of_guesswork():
    broken = script(SQUARED, 1, on_penalty=0.5, epochs=20)
    assert broken.read().reading == "converging"
    found = broken.read(step=broken.step)
    assert found.reading == "other_objective" and "factor of 2" in found.message and found.steps.first_bad == 2
    assert replace(broken, on_penalty=1.0).read(step=broken.step).steps.ok


def test_an_epoch_of_short_steps_is_not_taken_for_one_step():
    found = script(SQUARED, 1e-5, batch_size=1, epochs=30).read()
    assert found.cure == "lengthen" and found.step is None


def test_a_nan_in_a_falling_run_is_named():
    iterates = cc.descend(SQUARED, epochs=20).iterates.copy()
    iterates[12] = np.nan
    found = cc.verify_run(SQUARED, iterates)
    assert found.cure == "guard" and "iterate 12" in found.message
