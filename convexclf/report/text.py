"""What the commands print."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from convexclf.analysis.study.path import CPath
from convexclf.analysis.support.vectors import Support
from convexclf.certify.solution import Solution
from convexclf.errors import listed
from convexclf.io.features.training import Table
from convexclf.results import cell, short, table
from convexclf.rows import Array

MOST_LINES = 60  # Of a table, unless all are asked for.


def data_text(source: str, data: Table) -> str:
    """Which column is the label, which class is positive and which features were used."""
    dataset = data.dataset
    classes = data.dataset.classes.tolist()
    counts = [f"{label} ({count:,})" for label, count in zip(classes, np.bincount(dataset.codes), strict=True)]
    labels = (
        f"positive class {counts[1]}, negative {counts[0]}" if len(classes) == 2 else f"classes {listed(counts, 20)}"
    )
    kind = "standardised features" if data.encoding.standardized else "features"
    lines = [
        f"{source}: {len(data.lines):,} rows; label column {data.label!r}; {labels}",
        f"{len(dataset.features):,} {kind}: {listed(dataset.features, 12)}",
    ]
    return "\n".join([*lines, *data.notes])


def solution_text(solution: Solution, everything: bool) -> str:
    problem = solution.problem
    low, high = solution.b_interval
    lines = [
        problem.summary(),
        f"certified optimum {solution.objective:.15g}, gap {solution.gap:.1e}, ‖w − w*‖ ≤ {solution.w_error:.1e}",
        f"method: {solution.method}",
    ]
    if solution.log_likelihood is not None:
        lines.append(f"log-likelihood {solution.log_likelihood:.10g}, deviance {-2 * solution.log_likelihood:.10g}")
    else:
        lines.append(
            f"margin width {solution.margin_width:.6g}" if solution.w.any() else "w = 0: every row gets the same score"
        )
    if np.any(low != high):
        lines.append(f"any b in [{short(low)}, {short(high)}] is optimal; the middle is shown")
    if solution.collinear:
        lines.append(f"collinear, so their weights are one choice of many: {listed(solution.collinear)}")
    lines += ["", _cut(weight_rows(solution), everything)]
    if prices := price_rows(solution):
        lines += ["", _cut(prices, everything)]
    return "\n".join(lines)


def price_rows(solution: Solution) -> list[list[str]]:
    """Each constraint's shadow price, and at a kink of the optimum all that it could be; the header leads."""
    given = solution.problem.constraints
    if given is None or solution.multipliers is None or (ranges := solution.multiplier_range) is None:
        return []
    is_kinked = ranges[:, 0] != ranges[:, 1]
    lines = [["constraint", "shadow price", "not unique: any price in" if is_kinked.any() else ""]]
    for row, price in enumerate(solution.multipliers):
        interval = f"[{cell(ranges[row, 0], '.7g')}, {cell(ranges[row, 1], '.7g')}]" if is_kinked[row] else ""
        lines.append([given.describe(row, solution.features), f"{price:.7g}", interval])
    return lines


def weight_rows(solution: Solution) -> list[list[str]]:
    problem = solution.problem
    errors = solution.standard_errors
    theta = np.atleast_2d(problem.join(solution.w, solution.b))
    names = [*solution.features, "(intercept)"]
    titles = ["weight"] if problem.is_binary else [f"class {label}" for label in solution.classes.tolist()]
    columns = [["feature", *names]]
    for k, title in enumerate(titles):
        columns.append([title, *(f"{value:.8g}" for value in theta[k])])
        if errors is not None and (problem.is_binary or k):
            columns.append(["std. error", *(cell(value, ".7g") for value in np.atleast_2d(errors)[k])])
    lines = [list(line) for line in zip(*columns, strict=True)]
    header, *of_w, of_b = lines
    return [header, of_b, *of_w] if problem.has_intercept else [header, *of_w]


def support_rows(support: Support, lines: Array) -> list[list[str]]:
    """The rows on or inside the margin, those on it first; the header leads."""
    data = support.solution.problem.data
    shown = np.flatnonzero((support.position != "outside") & (support.position != "unused"))
    shown = shown[np.argsort(support.position[shown] != "on", kind="stable")]
    twins = {int(row): group for group in support.duplicates for row in group}
    found = [["line", "class", "position", "role", "α", "ξ", "distance", "same as line"]]
    for row in shown.tolist():
        numbers = (cell(values[row], ".6g") for values in (support.alpha, support.slack, support.distance))
        others = listed(lines[twins[row][twins[row] != row]], 3) if row in twins else ""
        found.append(
            [
                str(lines[row]),
                str(data.classes[data.codes[row]]),
                support.position[row],
                support.role[row],
                *numbers,
                others,
            ]
        )
    return found


def support_text(support: Support, lines: Array, everything: bool) -> str:
    rows = _cut(support_rows(support, lines), everything, left=(1, 2, 3, 7))
    return f"{support.solution.summary()}\n\n{rows}\n\n{support.summary()}"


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
