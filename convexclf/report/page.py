"""One self-contained HTML page for a comparison. It loads nothing and runs no script."""

import base64
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

from convexclf.analysis.study.kkt_report import kkt_report
from convexclf.analysis.support.vectors import support_vectors
from convexclf.analysis.verify.comparison import Comparison, gathered
from convexclf.analysis.verify.runs import RunReading
from convexclf.io.tables.source import PathLike
from convexclf.report import canvas, text
from convexclf.report.boundary import plot_support
from convexclf.report.plots import plot_convergence
from convexclf.report.writing import write
from convexclf.rows import Array

MOST_ROWS = 200
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1b1b1b; max-width: 58rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ddd } img { max-width: 100% } p { overflow-wrap: anywhere }
.mathematics { font: 1.2rem/1.7 "STIX Two Math", "Cambria Math", serif; background: #f5f7f9; padding: .8rem 1.2rem }
.scroll { max-height: 26rem; overflow: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .7rem; text-align: right; border-bottom: 1px solid #e6e6e6 }
th { position: sticky; top: 0; background: white } th:first-child, td:first-child { text-align: left }
"""


def save_report(
    comparison: Comparison | RunReading | Mapping[str, Any],
    path: PathLike,
    *,
    about: str = "",
    lines: Array | None = None,
    runs: Mapping[str, Any] | None = None,
) -> None:
    """Write the page, for whatever `plot_convergence` takes, with any `runs` of your own beside the others.

    `about` describes the data, and `lines` are the rows' lines in their file.
    """
    comparison = gathered(comparison, runs)
    solution = comparison.solution
    problem = comparison.problem
    is_direction = comparison.goal.is_direction
    parts = [f"<h1>Gradient descent against the certified optimum</h1>{_paragraphs(about)}", "<h2>The problem</h2>"]
    statement = f"{escape(f'minimise {problem.statement}')}<br>where {problem.notation}"
    if problem.is_binary and problem.data.targets is None:
        statement += " and yᵢ = ±1"
    parts += [_paragraphs(problem.heading), f'<p class="mathematics">{statement}</p>']
    if not is_direction:
        parts += [*map(_paragraphs, problem.in_your_units(solution.objective))]
    heading = "The certificate of the maximum margin" if is_direction else "The certificate"
    parts += [f"<h2>{heading}</h2>", _certificate(comparison), "<h2>Convergence</h2>", _table(comparison.rows())]
    notes = ["The “to” columns count epochs until that suboptimality."] * (not is_direction)
    parts.append(_paragraphs("\n".join([*notes, *comparison.notes])))
    measures = ["angle", "objective"] if is_direction else ["suboptimality", "distance"]
    measures += ["objective"] * (problem.convention is not None and not is_direction)
    parts += [
        _image(plot_convergence(comparison, canvas.off_screen(), measure=name), f"{name} by epoch") for name in measures
    ]
    if problem.is_plain_svm:
        support = support_vectors(solution)
        listing = text.support_rows(support, np.arange(solution.rows) if lines is None else lines)
        listing[0] = [title.replace("line", "row") if lines is None else title for title in listing[0]]
        parts += [
            "<h2>The boundary and its support vectors</h2>",
            _image(plot_support(support, canvas.off_screen()), "the boundary"),
        ]
        parts += [_paragraphs(support.summary()), _table(listing)]
    elif problem.is_binary:
        parts += ["<h2>The boundary</h2>", _image(plot_support(solution, canvas.off_screen()), "the boundary")]
    parts += [
        f"<h2>The {'maximum-margin' if is_direction else 'optimal'} weights</h2>",
        _table(text.weight_rows(solution)),
    ]
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    head += f"<title>convexclf report</title><style>{STYLE}</style>"
    write(
        path, f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n' + "\n".join(parts) + "\n</body></html>\n"
    )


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
    return _table(figures) + _paragraphs(
        f"Method: {solution.method}. The gap is recomputed on every row, rounding included."
    )


def _paragraphs(words: str) -> str:
    return "".join(f"<p>{escape(line)}</p>" for line in words.splitlines())


def _table(lines: Sequence[Sequence[str]]) -> str:
    rows = (
        "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in line)
        for tag, line in zip(["th", *["td"] * MOST_ROWS], lines, strict=False)
    )
    more = f"<p>… and {len(lines) - 1 - MOST_ROWS:,} more.</p>" if len(lines) > MOST_ROWS + 1 else ""
    return f'<div class="scroll"><table>{"".join(f"<tr>{row}</tr>" for row in rows)}</table></div>{more}'


def _image(ax: Any, description: str) -> str:
    encoded = base64.b64encode(canvas.render(ax, "png")).decode()
    return f'<p><img alt="{description}" src="data:image/png;base64,{encoded}"></p>'
