"""Every call on every kind of problem. A call is refused exactly where a reason below says that it must be.

Run this file as a script to write the table of `docs/coverage.md` again.
"""

from functools import cache
from pathlib import Path

import numpy as np
import pytest
from samples import blobs, clusters

import convexclf as cc

PAGE = Path(__file__).parent.parent / "docs" / "coverage.md"
MARK = "| problem |"
X, Y = blobs(30, 3)
APART = X + 3 * Y[:, None], Y
THREE = clusters(30, 3, 3, spacing=1)

PROBLEMS = {
    "soft margin": lambda: cc.SoftMarginSVM(X, Y),
    "hard margin": lambda: cc.HardMarginSVM(*APART),
    "squared hinge": lambda: cc.SoftMarginSVM(X, Y, loss="squared_hinge"),
    "L1 penalty": lambda: cc.SoftMarginSVM(X, Y, penalty="l1"),
    "elastic net": lambda: cc.SoftMarginSVM(X, Y, penalty="elastic_net"),
    "‖w‖₂, or group lasso": lambda: cc.SoftMarginSVM(X, Y, penalty="group_lasso", groups=[0, 0, 1]),
    "‖w‖∞": lambda: cc.SoftMarginSVM(X, Y, penalty="linf"),
    "no penalty": lambda: cc.SoftMarginSVM(X, Y, penalty="none"),
    "a zero factor": lambda: cc.SoftMarginSVM(X, Y, penalty_factor=[0, 1, 2]),
    "bounds": lambda: cc.SoftMarginSVM(X, Y, constraints=["x0 >= 1"]),
    "linear constraints": lambda: cc.SoftMarginSVM(X, Y, constraints=["x0 + x1 >= 1"]),
    "hard rows": lambda: cc.SoftMarginSVM(X, Y, hard_rows=[0]),
    "a ball": lambda: cc.SoftMarginSVM(X, Y, constraints=["norm2(w) <= 1"]),
    "robust margin": lambda: cc.SoftMarginSVM(X, Y, robust=0.1),
    "hard margin, L1": lambda: cc.HardMarginSVM(*APART, penalty="l1"),
    "hard margin, robust": lambda: cc.HardMarginSVM(*APART, robust=0.1),
    "logistic MLE": lambda: cc.Logistic(X, Y),
    "MLE in a ball": lambda: cc.Logistic(X, Y, constraints=["norm2(w) <= 1"]),
    "robust logistic": lambda: cc.Logistic(X, Y, robust=0.1),
    "logistic, group lasso": lambda: cc.Logistic(X, Y, 1, penalty="group_lasso"),
    "softmax MLE": lambda: cc.Softmax(*THREE),
    "multi-class SVM": lambda: cc.MulticlassSVM(*THREE),
    "RBF kernel": lambda: cc.KernelSVM(X, Y),
}


def standard_errors(solution):
    if getattr(solution, "standard_errors", None) is None:
        raise cc.InputError("there are none")


def by_program(name):
    return lambda solution: cc.solve(solution.problem, name)


def sweep(solution):
    problem = solution.problem
    cc.sweep(problem, [0.05, 0.1], "robust" if problem.is_hard else "C")


def verify(solution):
    assert cc.verify(solution.problem, getattr(solution, "w", solution.alpha), solution.b)
    assert cc.verify(solution.problem, cc.formulate(solution.problem).program)


def replay(solution):
    cc.verify_steps(solution.problem, np.zeros((3, *getattr(solution.problem, "shape", (4,)))), 0.1)


EVERYWHERE = {"dual": by_program("dual"), "verify": verify, "sweep": sweep}
CALLS = {
    "`nu`": by_program("nu"),
    "`geometric`": by_program("geometric"),
    "`hulls`, `unsquared-norm`": lambda solution: [by_program(name)(solution) for name in ("hulls", "unsquared-norm")],
    "`c_path`": lambda solution: cc.c_path(solution.problem, 0.5, 1),
    "`kkt_report`": cc.kkt_report,
    "`support_vectors`": cc.support_vectors,
    "`explain`": cc.explain,
    "`prove`": cc.prove,
    "`leave_one_out`": cc.leave_one_out,
    "standard errors": standard_errors,
    "`descend`": lambda solution: cc.descend(solution.problem, epochs=2),
    "`verify_steps`": replay,
}

LIKELIHOODS = ["logistic MLE", "MLE in a ball", "robust logistic", "logistic, group lasso", "softmax MLE"]
HARD = ["hard margin", "hard margin, L1", "hard margin, robust"]
NO_RIDGE = ["L1 penalty", "‖w‖₂, or group lasso", "‖w‖∞", "no penalty", "a zero factor", "hard margin, L1"]
CURVED = ["‖w‖₂, or group lasso", "a ball", "robust margin", "hard margin, robust"]
TEXTBOOK = ["soft margin", "hard margin"]
MORE = ["multi-class SVM"]
KERNEL = ["RBF kernel"]


def but(*groups):
    return [name for name in PROBLEMS if not any(name in group for group in groups)]


# Each reason with the calls and the problems that it is for. The first that fits is shown.
REASONS = {
    "A likelihood has no margin to lie on, and every row has a multiplier.": (
        ["`nu`", "`geometric`", "`hulls`, `unsquared-norm`", "`support_vectors`", "`explain`", "`prove`"],
        LIKELIHOODS,
    ),
    "A kernel's w is no list of numbers. `explain` shows its optimality conditions.": (
        ["`geometric`", "`hulls`, `unsquared-norm`", "`kkt_report`", "`descend`", "`verify_steps`"],
        KERNEL,
    ),
    "The widest band is that of one hyperplane with no slack.": (["`geometric`"], but(HARD)),
    "ν bounds the share of rows with slack. It stands for a C only if rescaling w multiplies the penalty by the "
    "square, and one hinge by the factor itself.": (
        ["`nu`"],
        [*HARD, *MORE, "squared hinge", "L1 penalty", "elastic net", "‖w‖₂, or group lasso", "‖w‖∞", "no penalty"],
    ),
    "These are the Euclidean geometry of two hulls, which any other term changes.": (
        ["`hulls`, `unsquared-norm`"],
        but(TEXTBOOK),
    ),
    "There is no C, or w is not piecewise linear in it, or it jumps. Use `sweep`.": (
        ["`c_path`"],
        [*HARD, *LIKELIHOODS, *NO_RIDGE, *CURVED, "squared hinge"],
    ),
    "The optimum or the kernel is irrational, so no fractions state it.": (["`prove`"], [*CURVED, *KERNEL]),
    "Without a ridge w need not be unique, so neither is a held-out margin.": (
        ["`leave_one_out`"],
        [*NO_RIDGE, "logistic, group lasso"],
    ),
    "They rest on a likelihood that is maximised with no penalty.": (
        ["standard errors"],
        but(["logistic MLE", "MLE in a ball", "softmax MLE"]),
    ),
    "Projecting on these constraints is a program as hard as the problem.": (
        ["`descend`", "`verify_steps`"],
        ["linear constraints", "hard rows"],
    ),
    "A hard margin has constraints in place of a gradient.": (["`verify_steps`"], HARD),
}
UNBUILT = {
    "`c_path`": ["elastic net", "bounds", "linear constraints", "hard rows", *MORE, *KERNEL],
    "`explain`": MORE,
    "`prove`": [*NO_RIDGE, *MORE, "squared hinge", "elastic net"],
    "`verify_steps`": [*CURVED, "‖w‖∞", "MLE in a ball", "robust logistic", "logistic, group lasso"],
}


def entry(name, call):
    for number, (calls, names) in enumerate(REASONS.values(), 1):
        if call in calls and name in names:
            return str(number)
    return "not built" if name in UNBUILT.get(call, ()) else "yes"


def table():
    lines = [["problem", *CALLS], ["---"] * (len(CALLS) + 1)]
    lines += [[name, *(entry(name, call) for call in CALLS)] for name in PROBLEMS]
    reasons = (f"{number}. {reason}\n" for number, reason in enumerate(REASONS, 1))
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + "\n" + "".join(reasons)


@cache
def solved(name):
    return cc.solve(PROBLEMS[name]())


@pytest.mark.parametrize("name", PROBLEMS)
def test_a_call_works_unless_the_table_says_why_not(name):
    for call in EVERYWHERE.values():
        call(solved(name))
    for title, call in CALLS.items():
        try:
            call(solved(name))
        except cc.InputError as refusal:
            assert entry(name, title) != "yes", f"{title}: {refusal}"
        else:
            assert entry(name, title) == "yes", title


def test_the_manual_has_this_table():
    assert PAGE.read_text(encoding="utf-8").endswith(table())


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text(encoding="utf-8").split(MARK)[0] + table(), encoding="utf-8")
