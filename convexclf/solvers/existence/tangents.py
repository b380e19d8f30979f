"""Curved constraints conflict with linear ones exactly when some of their tangents do. This guesses which."""

import contextlib

import cvxpy as cp
import numpy as np

from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.formulations.curved import NORMS
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.solvers import backends

SURELY_MET = 0.999  # Of the radii.


def linearised(problem: Problem, separated: Array, budget: Budget) -> Problem:
    """The problem under linear constraints that its own imply, so that a conflict in it is one in the problem.

    The tangents are taken at the point that needs the radii stretched least, among those that meet the linear
    constraints and give the rows `separated` a margin of 1.
    """
    if (given := problem.constraints) is None or not given.curved:
        return problem
    design = problem.design
    theta = cp.Variable(design.size)
    stretch = cp.Variable()
    G, targets, _ = given.inequalities()
    constraints = [problem.rows_on_theta(G) @ theta >= targets]
    if len(separated):
        constraints.append(design.sparse_rows(separated) @ theta >= 1)
    for term in given.curved:
        constraints.append(NORMS[type(term)](problem.rows_on_theta(term.selection) @ theta) <= stretch * term.radius)
    w = np.zeros(problem.rows.d)
    with contextlib.suppress(Stuck):  # The rest may conflict among themselves.
        backends.run(cp.Problem(cp.Minimize(stretch), constraints), backends.DEFAULT, budget, tight=True)
        if stretch.value < SURELY_MET:
            return problem.replace(constraints=given.linear)
        w = design.to_user(theta.value)[0]
    return problem.replace(constraints=given.around(w))
