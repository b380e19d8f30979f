"""One self-contained HTML page for a result. It loads nothing and runs no script."""

from collections.abc import Mapping
from html import escape
from typing import Any

from convexclf.analysis.verify.comparison import Comparison
from convexclf.analysis.verify.runs import RunReading
from convexclf.errors import InputError
from convexclf.io.tables.source import PathLike
from convexclf.markup import paragraphs
from convexclf.report import sections
from convexclf.report.writing import write
from convexclf.rows import Array

STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1b1b1b; background: white }
body { max-width: 58rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: clamp(1.4rem, 5vw, 2rem); line-height: 1.2 }
h2 { margin-top: 2.2rem; border-bottom: 1px solid #ddd }
p { margin: .5rem 0; overflow-wrap: anywhere }
.verdict { font-size: 1.15rem; border-left: .3rem solid #0072b2; background: #eef5fa; padding: .4rem 1rem }
pre { background: #f5f7f9; padding: .8rem 1.2rem; overflow: auto }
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
    result: Any, path: PathLike, *, about: str = "", lines: Array | None = None, runs: Mapping[str, Any] | None = None
) -> None:
    """Write a result as one HTML page, which opens with the verdict. The evidence and the pictures follow.

    The page loads nothing and runs no script. A picture of the boundary shows training rows.

    Args:
        result: A solution, a `Sweep` or `CPath`, a `Verdict`, a `CodeCheck`, or whatever `plot_convergence` takes.
        path: The file, which is replaced in one step.
        about: Words on the data, for the top of the page.
        lines: Each row's line in its file.
        runs: More runs by label, as for `plot_convergence`.

    Raises:
        InputError: If the result is of another kind, its runs belong to different problems, or the file cannot be
            written.

    Example:
        >>> import convexclf as cc
        >>> problem = cc.Logistic([[0], [1], [2], [3]], [0, 1, 0, 1], C=1)
        >>> cc.save_report(cc.compare(problem, ["batch"], epochs=20), "report.html")
    """
    if isinstance(result, Comparison | RunReading | Mapping):
        page = sections.of_runs(result, runs, lines)
    elif runs:
        raise InputError("runs go beside the result of compare or verify_run: give one of those, or leave runs out")
    else:
        page = sections.of_result(result, lines)
    verdict = f'<div class="verdict">{paragraphs(page.verdict)}</div>'
    body = "\n".join([f"<h1>{escape(page.title)}</h1>", verdict, paragraphs(about), *page.parts])
    head = '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    head += f"<title>{escape(page.title)}</title><style>{STYLE}</style>"
    write(path, f'<!doctype html>\n<html lang="en"><head>{head}</head><body>\n{body}\n</body></html>\n')
