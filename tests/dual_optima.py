"""All dual optima of a binary SVM by plain linear programs, and small data that is full of ties."""

import numpy as np
from scipy import optimize


def on_a_grid(seed, n=12, d=2):
    """Whole numbers from 0 to 3, so that rows repeat and many lie on one line. Each class has two rows or more."""
    random = np.random.default_rng(seed)
    X = random.integers(0, 4, (n, d)).astype(float)
    y = (X.sum(axis=1) + random.normal(0, 1, n) > 1.5 * d).astype(int)
    y[:4] = [0, 0, 1, 1]
    return X, y


def alpha_ranges(solution, features=None):
    """Every optimum has the same Σαᵢyᵢφ(xᵢ) + Σμₖgₖ, and is complementary to the same margins."""
    problem = solution.problem
    n = len(problem.signs)
    A = np.column_stack([problem.X if features is None else features, np.ones(n)]) * problem.signs[:, None]
    values = solution.alpha
    is_on = np.abs(solution.margins - 1) < 1e-9
    box = [(0, cap) if on else (value, value) for cap, on, value in zip(problem.caps, is_on, values, strict=True)]
    if (given := getattr(problem, "constraints", None)) is not None:
        is_active = np.abs(given.matrix @ np.append(solution.w, solution.b) - given.targets) < 1e-9
        A = np.vstack([A, given.matrix.toarray()[is_active]])
        values = np.append(values, solution.multipliers[is_active])
        box += zip(given.low[is_active], given.high[is_active], strict=True)
    if getattr(problem, "penalty", None) == "l1":
        zeros = np.flatnonzero(np.abs(solution.w) < 1e-9)
        values = np.append(values, -(values @ A)[zeros])
        A = np.vstack([A, np.eye(A.shape[1])[zeros]])
        box += [(-1, 1)] * len(zeros)

    def least(c):
        found = optimize.linprog(c, A_eq=A.T, b_eq=values @ A, bounds=box)
        return found.fun if found.status == 0 else -np.inf

    return np.array([[least(unit), -least(-unit)] for unit in np.eye(len(values))[:n]])


def roles_from(ranges):
    return np.select([ranges[:, 0] > 1e-7, ranges[:, 1] > 1e-7], ["always", "sometimes"], "never")
