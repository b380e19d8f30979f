"""What the HTML page says of each kind of result."""

import base64
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from html import escape
from typing import Any, NamedTuple

import numpy as np

from convexclf.analysis.study.kkt_report import kkt_report
from convexclf.analysis.study.path import CPath
from convexclf.analysis.study.sweep import Sweep
from convexclf.analysis.support.vectors import support_vectors
from convexclf.analysis.verify.code.result import CodeCheck, changed_lines
from convexclf.analysis.verify.comparison import LEGEND, Comparison, gathered
from convexclf.analysis.verify.parts import Verdicts
from convexclf.analysis.verify.runs import RunReading
from convexclf.analysis.verify.verdict import Verdict
from convexclf.errors import check_kind, listed
from convexclf.markup import Cells, html, html_table, paragraphs
from convexclf.report import canvas, text
from convexclf.report.boundary import plot_support
from convexclf.report.plots import PANELS, plot_convergence, plot_path
from convexclf.report.sweeps import panels_of
from convexclf.rows import Array
from convexclf.solutions.kernel import KernelSolution
from convexclf.solutions.solution import Solution

MOST_ROWS = 200
PHONE_PIXELS = 600
PANEL_TITLES = {
    "weights": "The weights",
    "objective": "The certified optimum",
    "held_out": "The held-out loss",
    "width": "The margin's width",
    "support": "The support vectors",
}


class Page(NamedTuple):
    title: str
    verdict: str
    """Plain text."""
    parts: list[str]
    """HTML."""


def of_result(result: Any, lines: Array | None) -> Page:
    kinds = Solution | KernelSolution | Sweep | CPath | Verdict | Verdicts | CodeCheck
    check_kind(
        result,
        kinds,
        "save_report",
        "solve, sweep, c_path, compare, verify, verify_estimator, verify_run or check_code",
    )
    if isinstance(result, CodeCheck):
        return _of_code(result)
    if isinstance(result, Sweep | CPath):
        return _of_path(result)
    if isinstance(result, Verdicts):
        parts = [
            f"<h2>{escape(name)}</h2>{paragraphs(part.summary())}"
            for name, part in zip(result.names, result.parts, strict=True)
        ]
        return Page(
            "A model's fits against their certified optima", _as_sentence(result.summary().split("\n")[0]), parts
        )
    if isinstance(result, Verdict):
        parts = ["<h2>The weights that were judged</h2>", paragraphs(result.summary())]
        parts += [*_problem(result.problem), *_optimum(result.solution, lines)]
        return Page("Weights against the certified optimum", _as_sentence(result.gist()), parts)
    scale = result.problem.scale
    verdict = f"The optimum is {scale * result.objective:.10g}, and it is certified to within {scale * result.gap:.1e}."
    return Page(f"The optimum of a {result.problem.name}", verdict, _problem(result.problem) + _optimum(result, lines))


def of_runs(result: Any, runs: Mapping[str, Any] | None, lines: Array | None) -> Page:
    comparison = gathered(result, runs)
    given = result if isinstance(result, Mapping) else {"your run": result}
    readings = [f"{name}: {each.message}" for name, each in given.items() if isinstance(each, RunReading)]
    verdict = [*readings, *_about_ends(comparison)] if len(comparison.runs) > len(readings) else readings
    is_direction = comparison.goal.is_direction
    measures = ["suboptimality", "distance", *["objective"] * (comparison.problem.convention is not None)]
    notes = comparison.notes if is_direction else (*LEGEND, *comparison.notes)
    parts = ["<h2>Convergence</h2>", _table(comparison.rows()), *map(paragraphs, notes)]
    for name in ["angle", "objective"] if is_direction else measures:
        parts.append(_image(partial(plot_convergence, comparison, measure=name), f"{name} by epoch"))
    parts += _problem(comparison.problem)
    parts += _optimum(
        comparison.solution, lines, "maximum margin" if is_direction else "optimum", comparison.condition_number
    )
    return Page("Gradient descent against the certified optimum", "\n".join(verdict), parts)


def _about_ends(comparison: Comparison) -> list[str]:
    ended = {name: run for name, run in comparison.runs.items() if not run.diverged}
    diverged = [name for name in comparison.runs if name not in ended]
    if comparison.goal.is_direction:
        opening = (
            "The classes are separated, so there is no optimum. The runs end at these angles to the maximum margin"
        )
        ends = [f"{name} {run.angle:.3g}°" for name, run in ended.items()]
    else:
        opening = "The runs end this far above the certified optimum, as a share of it"
        ends = [
            f"{name} {run.suboptimality[-1]:.1e}" + (" (it breaks the margin)" if run.violation else "")
            for name, run in sorted(ended.items(), key=lambda item: item[1].suboptimality[-1])
        ]
    return [f"{opening}: {listed(ends, 20)}."] * bool(ends) + [f"These diverged: {listed(diverged)}."] * bool(diverged)


def _of_code(check: CodeCheck) -> Page:
    first, _, rest = check.summary().partition("\n")
    edit = changed_lines(check.fix or "")
    parts = []
    if edit:
        parts += ["<h2>The fix</h2>", f"<pre>{escape(chr(10).join(edit))}</pre>"]
    parts.append(paragraphs("\n".join(line for line in rest.split("\n") if line not in edit)))
    if edit and check.counterexample is not None:
        parts += ["<h2>An update that goes wrong</h2>", f"<pre>{escape(check.counterexample.summary())}</pre>"]
    parts += [] if check.problem is None else _problem(check.problem)
    return Page("A check of training code", _as_sentence(first), parts)


def _of_path(path: Sweep | CPath) -> Page:
    def draw(panel: str, ax: Any) -> Any:
        plot_path(path, ax, panel=panel).set_title(PANEL_TITLES[panel], fontsize="medium")
        return ax

    panels = panels_of(path) if isinstance(path, Sweep) else PANELS
    parts = [_image(partial(draw, panel), PANEL_TITLES[panel]) for panel in panels]
    parts += ["<h2>The values</h2>", html(path._blocks(), MOST_ROWS), *_problem(path.problem)]
    return Page("How the optimum changes", _as_sentence(path.heading), parts)


def _as_sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:].removesuffix('.')}."


def _problem(problem: Any) -> list[str]:
    statement = f"{escape(f'minimise {problem.statement}')}<br>where {problem.notation}"
    if problem.is_binary and problem.data.targets is None:
        statement += " and yᵢ = ±1"
    return ["<h2>The problem</h2>", paragraphs(problem.heading), f'<p class="mathematics">{statement}</p>']


def _optimum(
    solution: Any, lines: Array | None, name: str = "optimum", condition_number: float | None = None
) -> list[str]:
    figures = [
        ["quantity", "value"],
        ["objective", f"{solution.objective:.15g}"],
        ["gap: the most by which it exceeds the optimum", f"{solution.gap:.1e}"],
        ["bound on ‖w − w*‖", f"{solution.w_error:.1e}"],
    ]
    weights = []
    if isinstance(solution, Solution):
        kkt = kkt_report(solution)
        figures.append(["KKT stationarity", f"{kkt.stationarity:.1e}"])
        figures.append(["KKT complementary slackness", f"{kkt.complementary_slackness:.1e}"])
        weights = [f"<h2>The weights of the {name}</h2>", _table(text.weight_rows(solution))]
        weights += [_table(prices), paragraphs(text.PRICES)] if (prices := text.price_rows(solution)) else []
    figures += [["condition number", f"{condition_number:.2g}"]] if condition_number else []
    return [
        *map(paragraphs, solution.problem.in_your_units(solution.objective)),
        f"<h2>The certificate of the {name}</h2>",
        _table(figures),
        paragraphs(f"Method: {solution.method}. The gap is recomputed on every row, rounding included."),
        *_boundary(solution, lines),
        *weights,
    ]


def _boundary(solution: Any, lines: Array | None) -> list[str]:
    problem = solution.problem
    if not problem.is_binary:
        return []
    if isinstance(solution, Solution) and not problem.is_plain_svm:
        return ["<h2>The boundary</h2>", _image(partial(plot_support, solution), "the boundary")]
    support = support_vectors(solution)
    if lines is None:
        listing = text.support_rows(support, np.array([*map(problem.data.row_name, range(problem.rows.n))]))
        listing[0] = [title.replace("line", "row") for title in listing[0]]
    else:
        listing = text.support_rows(support, lines)
    return [
        "<h2>The boundary and its support vectors</h2>",
        _image(partial(plot_support, support, lines=lines), "the boundary"),
        paragraphs(f"{support.summary()}\n{text.ROLES}"),
        _table(listing),
    ]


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
