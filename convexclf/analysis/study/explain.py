"""`explain`: a binary SVM's optimum as a textbook works it, with this data's numbers."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from convexclf.analysis.study.explanation import Explanation, Line, Section
from convexclf.analysis.study.figures import Figures, written
from convexclf.analysis.study.notation import Notation
from convexclf.analysis.support.vectors import check_svm
from convexclf.data.numbers import whole_number
from convexclf.errors import InputError, counted, listed
from convexclf.formulations.latex import Words
from convexclf.rows import Array
from convexclf.solutions.kernel import KernelSolution
from convexclf.solutions.solution import Solution

MOST_FEATURES = 8
SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def explain(solution: Solution | KernelSolution, *, most_rows: int = 12) -> Explanation:
    """Work a binary SVM's answer as a textbook does: the primal, the Lagrangian, the dual and each KKT condition.

    Args:
        solution: The optimum of a binary SVM, with or without a kernel.
        most_rows: With more rows than this, only support vectors are shown, those on the margin first.

    Returns:
        An `Explanation`, whose numbers are exact fractions if those are short. Its rows count from 0.

    Raises:
        InputError: If the problem is not a binary SVM.

    Example:
        >>> import convexclf as cc
        >>> solution = cc.solve(cc.HardMarginSVM([[0], [1], [3], [4]], [0, 0, 1, 1]))
        >>> "w = −1/2·(1) + 1/2·(3) = (1)" in str(cc.explain(solution))
        True
    """
    check_svm(solution, "worked answers")
    if not solution.problem.is_binary:
        raise InputError("worked answers cover two classes: keep two of them, or use kkt_report, or solve --kkt")
    solution = (solution.linear or solution) if isinstance(solution, KernelSolution) else solution
    figures = Figures.of(solution)
    notation = Notation.of(solution.problem)
    shown = _shown(figures, whole_number("most_rows", most_rows, 1))
    sections = [
        Section("The primal", _primal(figures, notation, shown)),
        Section("The Lagrangian", notation.lagrangian()),
        Section("Stationarity of the Lagrangian", notation.stationarity()),
        Section("The dual", notation.dual()),
        Section("The optimum", _optimum(figures, notation, shown)),
        _of_rows(figures, notation, shown),
    ]
    if notation.problem.constraints is not None:
        sections.append(_of_constraints(figures, notation, most_rows))
    return Explanation(tuple(sections), figures.is_exact)


def _shown(figures: Figures, most: int) -> Array:
    used = np.flatnonzero(figures.solution.problem.sample_weight)
    if len(used) <= most:
        return used
    distances = np.abs(figures.margins.astype(float) - 1)
    support = np.flatnonzero((figures.alpha > 0) | ((distances == 0) & (figures.solution.problem.cost > 0)))
    return np.sort(support[np.argsort(distances[support], kind="stable")[:most]])


def _primal(figures: Figures, notation: Notation, shown: Array) -> list[Line]:
    problem = notation.problem
    negative, positive = problem.data.class_names
    lines = [Line(f"Class {positive} has y = +1, and class {negative} has y = −1.")]
    if isinstance(solution := figures.solution, KernelSolution):
        lines.append(Line(f"The kernel is φ(x)·φ(z) = K(x, z) = {solution.kernel.text}{solution.problem.about_shift}."))
    elif problem.data.names:
        lines.append(Line(f"The weights are those of {listed(problem.data.features, MOST_FEATURES)}, in that order."))
    C = "" if problem.C is None else f", C = {written(figures.numbers([problem.C])[0])}"
    lines.append(Line("minimise", notation.objective + C))

    limits = []
    for row, x in zip(shown.tolist(), figures.rows(shown), strict=True):
        terms = [(1, f"w·φ({_at('x', row)})")] if isinstance(solution, KernelSolution) else _on_weights(x)
        score = _sum([*terms, (int(problem.has_intercept), "b")])
        slack = "" if problem.is_hard_row[row] else f" − {_at('ξ', row)}"
        limits.append(f"{score if problem.signs[row] > 0 else f'−({score})'}{problem.harm_text} ≥ 1{slack}")
    lines += [Line("" if k else "subject to", limit) for k, limit in enumerate(limits)]
    if others := np.count_nonzero(problem.sample_weight) - len(shown):
        lines.append(Line("", "…"))
        lines.append(Line(f"The like holds for {counted(int(others), 'more row')}."))
    if not problem.is_hard:
        lines.append(Line("and", "ξᵢ ≥ 0"))
    if (given := problem.constraints) is not None:
        lines += [
            Line("and", _constraint(figures, notation, k)) for k in range(min(len(given.targets), len(shown) + 8))
        ]
    return lines


def _optimum(figures: Figures, notation: Notation, shown: Array) -> list[Line]:
    problem = notation.problem
    beta = figures.alpha * problem.signs.astype(int)
    support = shown[beta[shown] != 0]
    others = np.setdiff1d(np.flatnonzero(beta), support)
    given = figures.constraints
    G = np.zeros((0, problem.rows.d + 1)) if given is None else given.matrix[np.flatnonzero(figures.prices)].toarray()
    G = figures.numbers(G)
    prices = figures.prices[figures.prices != 0]

    if isinstance(figures.solution, KernelSolution):
        terms = [(beta[row], f"φ({_at('x', row)})") for row in support.tolist()]
        lines = [Line("weights", f"w = {_sum(terms)}{' + …' * bool(len(others))}")]
    else:
        terms = [*zip(beta[support], map(_vector, figures.rows(support)), strict=True)]
        terms += zip(prices, map(_vector, G[:, :-1]), strict=True)
        rest = beta[others] @ figures.rows(others) if figures.is_exact else problem.rows.take(others).T @ beta[others]
        if (attack := figures.solution.attack) is not None:
            terms.append((-1, _vector(attack)))
        terms += [(1, _vector(rest))] * bool(len(others))
        v = beta[support] @ figures.rows(support) + prices @ G[:, :-1] + rest - (0 if attack is None else attack)
        total = f"{_sum(terms)} = {_vector(figures.w if problem.penalty_function.is_squared_norm else v)}"
        lines = [Line("weights", f"w = {total}")]
        if not problem.penalty_function.is_squared_norm:
            lines = [Line("weights", f"w = {_vector(figures.w)}"), Line("subgradient", f"v = {total}")]
        if len(others):
            lines.append(Line(f"The last vector is the sum over {counted(len(others), 'more support vector')}."))

    if problem.has_intercept:
        terms = [(value, "") for value in (*beta[support], *(prices * G[:, -1]), beta[others].sum())]
        balance = figures.b if problem.has_penalised_intercept else 0
        lines.append(Line("balance", f"{notation.on_b} = {_sum(terms)} = {written(balance)}"))
        lines.append(Line("intercept", f"b = {written(figures.b)}"))
        low, high = figures.b_interval
        if low != high:
            ends = f"{written(low)} to {written(high)}"
            lines.append(Line(f"That is the middle of the optimal b, which run from {ends}."))
    return lines + _objectives(figures, notation)


def _objectives(figures: Figures, notation: Notation) -> list[Line]:
    """The dual's two parts are each worked out from the multipliers, and the primal's from w and the slacks."""
    problem = notation.problem
    loss = problem.loss_function
    soft = np.flatnonzero(~problem.is_hard_row & (problem.sample_weight > 0))
    costs = figures.costs[soft]
    gain = figures.alpha.sum()
    if loss.is_piecewise_linear:
        losses = costs @ np.maximum(1 - figures.margins[soft], 0)
    else:
        losses = costs @ loss.value(figures.margins[soft])
        gain -= np.sum(figures.alpha[soft] ** 2 / (4 * costs))
    if problem.constraints is not None:
        gain += figures.prices @ figures.numbers(problem.constraints.targets)

    if isinstance(solution := figures.solution, KernelSolution):
        penalty = conjugate = figures.alpha @ figures.margins / 2
    elif figures.is_exact:
        penalty = conjugate = (figures.w @ figures.w + problem.has_penalised_intercept * figures.b**2) / 2
    else:
        penalty = problem.penalty_value(solution.w, solution.b)
        conjugate = problem.penalty_function.ridge @ problem.join(solution.w, solution.b) ** 2 / 2
    evidence = "exactly" if figures.is_exact else f"to a certified gap of {solution.gap:.1e}"
    return [
        Line("primal", f"{written(penalty)} + {written(losses)} = {written(penalty + losses)}"),
        Line("dual", f"{_sum([(gain, ''), (-conjugate, '')])} = {written(gain - conjugate)}"),
        Line(f"The two objectives agree {evidence}, which shows that both are optimal."),
    ]


def _of_rows(figures: Figures, notation: Notation, shown: Array) -> Section:
    problem = notation.problem
    has_beta = not problem.is_hard and problem.loss_function.is_piecewise_linear
    header = ["i", "yᵢ", "mᵢ", "αᵢ", "αᵢ(mᵢ − 1)"]
    if not problem.is_hard:
        header[3:] = ["ξᵢ", "αᵢ", "αᵢ(mᵢ − 1 + ξᵢ)", *["βᵢ", "βᵢξᵢ"] * has_beta]
    cells = [header]
    costs = figures.costs
    for row in shown.tolist():
        m = figures.margins[row]
        alpha = figures.alpha[row]
        slack = 0 if problem.is_hard_row[row] else max(1 - m, 0)
        values = [m, *[slack] * (not problem.is_hard), alpha, alpha * (slack - (1 - m))]
        if has_beta:
            beta = 0 if problem.is_hard_row[row] else costs[row] - alpha
            values += [beta, beta * slack]
        cells.append([str(row), "+1" if problem.signs[row] > 0 else "−1", *map(written, values)])
    lines = [Line("Each multiplier times its constraint's slack is zero, where", f"mᵢ = {notation.margin}")]
    if np.count_nonzero(problem.sample_weight) > len(shown):
        hidden = int(np.count_nonzero(np.delete(figures.alpha, shown)))
        lines.append(Line(f"Not shown: {counted(hidden, 'more support vector')}, and the rows with α = 0."))
    return Section("Complementary slackness, row by row", lines, cells)


def _of_constraints(figures: Figures, notation: Notation, most: int) -> Section:
    given = figures.constraints
    assert given is not None
    chosen = np.sort(np.argsort(figures.prices == 0, kind="stable")[:most])
    point = np.append(figures.w, figures.b)
    excess = figures.numbers(given.matrix[chosen].toarray()) @ point - figures.numbers(given.targets[chosen])
    excess[given.is_active(figures.w.astype(float), float(figures.b))[chosen]] = 0
    cells = [["", "gₖ·θ − tₖ", "μₖ", "μₖ(gₖ·θ − tₖ)"]]
    for k, own in zip(chosen.tolist(), excess, strict=True):
        cells.append(
            [_constraint(figures, notation, k), *map(written, (own, figures.prices[k], own * figures.prices[k]))]
        )
    lines = [Line("Each multiplier is its constraint's shadow price, and θ is w and then b.")]
    return Section("Complementary slackness of the constraints", lines, cells)


def _constraint(figures: Figures, notation: Notation, k: int) -> str:
    given = figures.constraints
    assert given is not None
    for ball in notation.problem.balls:
        if ball.row == k:
            return Words(ball.text)
    *on_w, on_b = figures.numbers(given.matrix[[k]].toarray()[0])
    relation = {">=": "≥", "<=": "≤", "=": "="}[given.relation(k)]
    return f"{_sum([*_on_weights(on_w), (on_b, 'b')])} {relation} {written(figures.numbers(given.targets)[k])}"


def _at(symbol: str, index: int) -> str:
    return symbol + str(index).translate(SUBSCRIPTS)


def _on_weights(coefficients: Iterable[Any]) -> list[tuple[Any, str]]:
    terms = [(value, _at("w", j)) for j, value in enumerate(coefficients) if value]
    return terms[:MOST_FEATURES] + [(1, "…")] * (len(terms) > MOST_FEATURES)


def _vector(values: Sequence[Any] | Array) -> str:
    return f"({', '.join([*map(written, values[:MOST_FEATURES]), *['…'] * (len(values) > MOST_FEATURES)])})"


def _sum(terms: Iterable[tuple[Any, str]]) -> str:
    """Each factor times its symbol, leaving out those that are zero."""
    text = ""
    for factor, symbol in terms:
        if factor:
            size = "" if abs(factor) == 1 and symbol else written(abs(factor)) + "·" * bool(symbol)
            text += f" {'−' if factor < 0 else '+'} {size}{symbol}"
    return text.removeprefix(" + ").replace(" − ", "−", text.startswith(" − ")) or "0"
