"""What the commands print."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from scipy import special

from convexclf.analysis.study.path import CPath
from convexclf.analysis.support.leave_one_out import LeaveOneOut
from convexclf.analysis.support.result import Support
from convexclf.errors import listed
from convexclf.results import cell, plain, short, table
from convexclf.rows import Array
from convexclf.solutions.inference import log_binomial_coefficients, wald_columns
from convexclf.solutions.solution import Solution

MOST_LINES = 60  # Of a table, unless all are asked for.
ROLES = 'A row is "always" a support vector if α > 0 in every dual optimum, and "sometimes" if only in some.'
PRICES = "A shadow price is the rate at which the certified optimum changes as the constraint's bound rises."
WALD_COLUMNS = {
    "std_err": ("std. error", ".7g"),
    "z": ("z", ".3f"),
    "p_value": ("p-value", ".3g"),
    "ci_low": ("95% from", ".5g"),
    "ci_high": ("95% to", ".5g"),
    "odds_ratio": ("odds ratio", ".5g"),
}


def solution_text(solution: Solution, everything: bool) -> str:
    problem = solution.problem
    low, high = solution.b_interval or (0, 0)
    lines = [
        problem.summary(),
        f"certified optimum {solution.objective:.15g}, gap {solution.gap:.1e}, ‖w − w*‖ ≤ {solution.w_error:.1e}",
        *problem.in_your_units(solution.objective),
        f"method: {solution.method}",
    ]
    if solution.log_likelihood is not None:
        lines.append(_likelihood_text(solution, solution.log_likelihood))
    elif not solution.w.any():
        lines.append("w = 0: every row gets the same score")
    elif problem.is_binary:
        lines.append(f"margin width {solution.margin_width:.6g}")
    if np.any(low != high):
        lines.append(f"any b in [{short(low)}, {short(high)}] is optimal; the middle is shown")
    if solution.collinear:
        lines.append(f"collinear, so their weights are one choice of many: {listed(solution.collinear)}")
    lines += [*solution.about_face, "", _cut(weight_rows(solution), everything)]
    if prices := price_rows(solution):
        lines += ["", _cut(prices, everything), PRICES]
    return "\n".join(lines)


def _likelihood_text(solution: Solution, log_likelihood: float) -> str:
    """The deviance is measured from a perfect fit, whose log-likelihood is minus the targets' entropy.

    Binomial counts add the same coefficients to both.
    """
    data = solution.problem.data
    perfect = 0.0 if data.targets is None else -float(data.weights @ special.entr(data.targets).sum(axis=1))
    perfect += log_binomial_coefficients(data)
    aic = "" if solution.aic is None else f", AIC {solution.aic:.10g}"
    return f"log-likelihood {log_likelihood:.10g}, deviance {2 * (perfect - log_likelihood):.10g}{aic}"


def price_rows(solution: Solution) -> list[list[str]]:
    """Each constraint's shadow price, and at a kink of the optimum all that it could be; the header leads."""
    given = solution.problem.constraints
    if given is None or solution.multipliers is None or (ranges := solution.multiplier_range) is None:
        return []
    is_kinked = ranges[:, 0] != ranges[:, 1]
    lines = [["constraint", "shadow price", "not unique: any price in" if is_kinked.any() else ""]]
    for row, price in enumerate(solution.multipliers):
        interval = f"[{cell(ranges[row, 0], '.7g')}, {cell(ranges[row, 1], '.7g')}]" if is_kinked[row] else ""
        lines.append([solution.problem.describe_constraint(row), f"{price:.7g}", interval])
    return lines


def weight_rows(solution: Solution) -> list[list[str]]:
    """The coefficients, the intercept first; the header leads."""
    problem = solution.problem
    theta = np.atleast_2d(problem.join(solution.w, solution.b))
    names = [*solution.features, "(intercept)"]
    order = [-1] * problem.has_intercept + list(range(len(solution.features)))
    classes = solution.classes.tolist()
    if solution.standard_errors is None:
        titles = ["weight"] if problem.is_binary else [f"class {label}" for label in classes]
        return [["feature", *titles], *([names[j], *(f"{value:.8g}" for value in theta[:, j])] for j in order)]

    wald = wald_columns(theta, np.atleast_2d(solution.standard_errors))
    lines = [["feature", "weight", *(title for title, _ in WALD_COLUMNS.values())]]
    for k in range(problem.has_reference_class, len(theta)):
        against = "" if problem.is_binary else f"class {classes[k]} against {classes[0]}: "
        for j in order:
            figures = (cell(wald[name][k, j], form) for name, (_, form) in WALD_COLUMNS.items())
            lines.append([against + names[j], f"{theta[k, j]:.8g}", *figures])
    return lines


def support_rows(support: Support, lines: Array, held_out: LeaveOneOut | None = None) -> list[list[str]]:
    """The rows on or inside the margin, or their pairs with a rival class, those on it first; the header leads."""
    data = support.solution.problem.data
    twins = {int(row): group for group in support.duplicates for row in group}
    rival = ["rival"] * (support.position.ndim - 1)
    least, greatest = np.moveaxis(support.alpha_range, -1, 0)
    is_open = ~(least == greatest)
    titles = [
        "α",
        *["in all optima"] * bool(is_open.any()),
        "ξ",
        "distance",
        *["held out", "influence"] * bool(held_out),
    ]
    found = [["line", "class", *rival, "position", "role", *titles, "same as line"]]
    for row, *rivals in support.on_or_inside().tolist():
        place = (row, *rivals)
        classes = (str(data.classes[k]) for k in (data.codes[row], *rivals))
        values = [each[place] for each in (support.alpha, support.slack, support.distance)]
        values += [held_out.margins[row], held_out.influence[row]] if held_out else []
        numbers = [cell(value, ".6g") for value in values]
        if is_open.any():
            numbers.insert(
                1, f"{cell(least[place], '.4g')} to {cell(greatest[place], '.4g')}" if is_open[place] else ""
            )
        others = listed(lines[twins[row][twins[row] != row]], 3) if row in twins else ""
        found.append([str(lines[row]), *classes, support.position[place], support.role[place], *numbers, others])
    return found


def support_text(support: Support, lines: Array, everything: bool, held_out: LeaveOneOut | None = None) -> str:
    rows = support_rows(support, lines, held_out)
    parts = [support.solution.summary(), _cut(rows, everything, left=(*range(1, rows[0].index("α")), len(rows[0]) - 1))]
    if isinstance(support.solution, Solution) and (prices := price_rows(support.solution)):
        parts.append(_cut(prices, everything))
    return "\n\n".join([*parts, f"{support.summary()}\n{ROLES}", *([held_out.summary()] if held_out else [])])


def support_records(support: Support, lines: Array, held_out: LeaveOneOut | None) -> list[list[Any]]:
    """A header, then every row of the data, or every pair of a row and a rival class."""
    data = support.solution.problem.data
    frame = support.to_frame()
    per_row = len(frame) // len(lines)
    frame = frame.reset_index(["rival"] if support.position.ndim > 1 else [])
    frame.insert(0, "class", np.repeat(data.classes[data.codes], per_row))
    frame.insert(0, "line", np.repeat(lines, per_row))
    if held_out:
        frame = frame.assign(
            held_out_margin=held_out.margins.repeat(per_row), influence=held_out.influence.repeat(per_row)
        )
    return [list(frame.columns), *plain(frame.to_numpy(object))]


def path_text(path: CPath, lines: Array, everything: bool) -> str:
    events = [[f"{event.C:.9g}", str(lines[event.row]), f"{event.before} → {event.after}"] for event in path.events]
    return f"{_cut([['C', 'line', 'moves'], *events], everything, left=(2,))}\n\n{path.summary()}"


def _cut(lines: list[list[str]], everything: bool, left: Sequence[int] = (0,)) -> str:
    if everything or len(lines) <= MOST_LINES + 1:
        return table(lines, left)
    return f"{table(lines[: MOST_LINES + 1], left)}\n... and {len(lines) - MOST_LINES - 1:,} more: use --all or --json"


def for_terminal(text: str) -> str:
    """With control characters spelt out, so that a column's name cannot move the cursor or change colours."""
    return re.sub("[\0-\t\v-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", lambda found: ascii(found[0])[1:-1], text)


def csv_text(lines: Iterable[Sequence[Any]]) -> str:
    """With an apostrophe before text that a spreadsheet would run as a formula."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(
        [f"'{item}" if isinstance(item, str) and re.match(r"\s*[=+\-@]|[\t\r]", item) else item for item in line]
        for line in lines
    )
    return buffer.getvalue()
