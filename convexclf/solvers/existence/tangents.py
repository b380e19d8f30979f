"""Balls conflict with linear constraints exactly when some of their tangents do. This guesses which."""

import cvxpy as cp
import numpy as np

from convexclf.budget import Budget
from convexclf.errors import Stuck
from convexclf.formulations.norms import harm, norm_of
from convexclf.problems.problem import Problem
from convexclf.rows import Array
from convexclf.solvers import backends

SURELY_MET = 0.999  # Of the radii.


def linearised(problem: Problem, separated: Array, budget: Budget) -> Problem:
    """The problem under linear constraints that its own imply, so that a conflict in it is one in the problem.

    The tangents are taken at the point that needs the radii stretched least, among those that meet the linear
    constraints and give the rows `separated` a margin of 1.
    """
    if (given := problem.constraints) is None or not given.balls:
        return problem
    design = problem.design
    theta = cp.Variable(design.size)
    stretch = cp.Variable()
    G, targets, _ = given.inequalities()
    constraints = [problem.rows_on_theta(G) @ theta >= targets]
    w = cp.multiply(theta[: problem.rows.d], 1 / design.scale)
    if len(separated):
        constraints.append(design.sparse_rows(separated) @ theta >= 1 + harm(problem, w))
    links = {}
    for ball in given.balls:
        copy = cp.Variable(problem.rows.d)  # The multipliers of its link to w are along the normal.
        links[ball.row] = w == copy
        constraints += [links[ball.row], norm_of(ball.norm, copy) <= stretch * ball.radius]
    try:
        backends.run(cp.Problem(cp.Minimize(stretch), constraints), backends.DEFAULT, budget, tight=True)
    except Stuck:  # The rest may conflict among themselves.
        return problem.replace(constraints=given.around(np.zeros(problem.rows.d), {}))
    if stretch.value < SURELY_MET:
        return problem.replace(constraints=given.linear)
    pulls = {ball: links[ball.row].dual_value for ball in given.balls}
    normals = {ball.row: pull / (ball.norm.dual_bound(pull) or 1.0) for ball, pull in pulls.items()}
    return problem.replace(constraints=given.around(w.value, normals))
