"""One self-contained HTML page for a comparison. It loads nothing and runs no script."""

import base64
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from html import escape
from typing import Any

import numpy as np

from convexclf.analysis.study.kkt_report import kkt_report
from convexclf.analysis.support.vectors import support_vectors
from convexclf.analysis.verify.comparison import LEGEND, Comparison, gathered
from convexclf.analysis.verify.runs import RunReading
from convexclf.io.tables.source import PathLike
from convexclf.markup import Cells, html_table, paragraphs
from convexclf.report import canvas, text
from convexclf.report.boundary import plot_support
from convexclf.report.plots import plot_convergence
from convexclf.report.writing import write
from convexclf.rows import Array

MOST_ROWS = 200
PHONE_PIXELS = 600
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1b1b1b; background: white }
body { max-width: 58rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: clamp(1.4rem, 5vw, 2rem); line-height: 1.2 }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ddd }
p { margin: .5rem 0; overflow-wrap: anywhere }
.mathematics { font: 1.2rem/1.7 "STIX Two Math", "Cambria Math", serif; background: #f5f7f9; padding: .8rem 1.2rem }
.scroll { width: fit-content; max-width: 100%; max-height: 36rem; overflow: auto; margin: 1rem 0 }
/* A shadow shows where a table goes on. The white layers scroll with it, and cover the shadow at its end. */
.scroll { background: linear-gradient(white, white) right / 1rem 100% no-repeat local,
  linear-gradient(white, white) bottom / 100% 1rem no-repeat local,
  linear-gradient(to left, #0003, #0000) right / 1rem 100% no-repeat,
  linear-gradient(to top, #0003, #0000) bottom / 100% 1rem no-repeat }
table { border-collapse: collapse; font-size: .875rem; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .5rem; border-bottom: 1px solid #e6e6e6 }
th { position: sticky; top: 0; background: white }
th, td:not(:first-child) { white-space: nowrap }
img { display: block; max-width: 100%; margin: 1rem 0 }
"""


def save_report(
    comparison: Comparison | RunReading | Mapping[str, Any],
    path: PathLike,
    *,
    about: str = "",
    lines: Array | None = None,
    runs: Mapping[str, Any] | None = None,
) -> None:
    """Write one HTML page with the problem, its certificate, the runs' convergence, the boundary and the weights.

    The page loads nothing and runs no script. Its picture of the boundary shows training rows.

    Args:
        comparison: Whatever `plot_convergence` takes.
        path: The file, which is replaced in one step.
        about: Words on the data, for the top of the page.
        lines: Each row's line in its file.
        runs: More runs by label, as for `plot_convergence`.

    Raises:
        InputError: If the runs belong to different problems, or the file cannot be written.

    Example:
        >>> import convexclf as cc
        >>> problem = cc.Logistic([[0], [1], [2], [3]], [0, 1, 0, 1], C=1)
        >>> cc.save_report(cc.compare(problem, ["batch"], epochs=20), "report.html")
    """
    comparison = gathered(comparison, runs)
    parts = ["<h1>Gradient descent against the certified optimum</h1>", paragraphs(about)]
    parts += [*_problem(comparison), *_convergence(comparison), *_boundary(comparison, lines)]
    which = "maximum-margin" if comparison.goal.is_direction else "optimal"
    parts += [f"<h2>The {which} weights</h2>", _table(text.weight_rows(comparison.solution))]
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    head += f"<title>convexclf report</title><style>{STYLE}</style>"
    body = "\n".join(parts)
    write(path, f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n')


def _problem(comparison: Comparison) -> list[str]:
    problem = comparison.problem
    statement = f"{escape(f'minimise {problem.statement}')}<br>where {problem.notation}"
    if problem.is_binary and problem.data.targets is None:
        statement += " and yᵢ = ±1"
    parts = ["<h2>The problem</h2>", paragraphs(problem.heading), f'<p class="mathematics">{statement}</p>']
    if comparison.goal.is_direction:
        return [*parts, "<h2>The certificate of the maximum margin</h2>", _certificate(comparison)]
    parts += map(paragraphs, problem.in_your_units(comparison.solution.objective))
    return [*parts, "<h2>The certificate</h2>", _certificate(comparison)]


def _convergence(comparison: Comparison) -> list[str]:
    if comparison.goal.is_direction:
        notes = comparison.notes
        measures = ["angle", "objective"]
    else:
        notes = (*LEGEND, *comparison.notes)
        measures = ["suboptimality", "distance", *["objective"] * (comparison.problem.convention is not None)]
    plots = [_image(partial(plot_convergence, comparison, measure=name), f"{name} by epoch") for name in measures]
    return ["<h2>Convergence</h2>", _table(comparison.rows()), *map(paragraphs, notes), *plots]


def _boundary(comparison: Comparison, lines: Array | None) -> list[str]:
    solution = comparison.solution
    if not comparison.problem.is_binary:
        return []
    if not comparison.problem.is_plain_svm:
        return ["<h2>The boundary</h2>", _image(partial(plot_support, solution), "the boundary")]
    support = support_vectors(solution)
    if lines is None:
        listing = text.support_rows(support, np.array([*map(solution.problem.data.row_name, range(solution.rows))]))
        listing[0] = [title.replace("line", "row") for title in listing[0]]
    else:
        listing = text.support_rows(support, lines)
    picture = _image(partial(plot_support, support, lines=lines), "the boundary")
    return [
        "<h2>The boundary and its support vectors</h2>",
        picture,
        paragraphs(f"{support.summary()}\n{text.ROLES}"),
        _table(listing),
    ]


def _certificate(comparison: Comparison) -> str:
    solution = comparison.solution
    kkt = kkt_report(comparison.solution)
    figures = [
        ["quantity", "value"],
        ["objective", f"{solution.objective:.15g}"],
        ["gap: the most by which it exceeds the optimum", f"{solution.gap:.1e}"],
        ["bound on ‖w − w*‖", f"{solution.w_error:.1e}"],
        ["KKT stationarity", f"{kkt.stationarity:.1e}"],
        ["KKT complementary slackness", f"{kkt.complementary_slackness:.1e}"],
        *([["condition number", f"{comparison.condition_number:.2g}"]] if comparison.condition_number else []),
    ]
    return _table(figures) + paragraphs(
        f"Method: {solution.method}. The gap is recomputed on every row, rounding included."
    )


def _table(lines: Sequence[Sequence[str]]) -> str:
    return html_table(Cells(lines), MOST_ROWS)


def _image(draw: Callable[[Any], Any], description: str) -> str:
    """Twice, since a plot that is shrunk to a phone's width cannot be read."""
    wide = draw(canvas.off_screen())
    narrow = draw(canvas.off_screen(size=canvas.UPRIGHT))
    wide_data, narrow_data = (base64.b64encode(canvas.render(ax, "png")).decode() for ax in (wide, narrow))
    return (
        f'<picture><source media="(max-width: {PHONE_PIXELS}px)" srcset="data:image/png;base64,{narrow_data}">'
        f'<img alt="{description}" src="data:image/png;base64,{wide_data}"></picture>'
    )
