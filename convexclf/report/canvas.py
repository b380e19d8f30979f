"""What every plot needs: somewhere to draw, plain text, and a way into a file."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from convexclf.errors import check_choice
from convexclf.report.text import for_terminal

SIZE = (7.5, 4.6)
# Okabe–Ito first.
COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#000000",
    "#8c564b",
    "#7f7f7f",
)


def axes_or_new(ax: Any, panels: int = 1) -> Any:
    """The caller's axes, or new ones that pyplot shows."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.figure(**_options(panels)).subplots(panels, sharex=True)


def off_screen(panels: int = 1) -> Any:
    """Axes for a file, which need no display."""
    return Figure(**_options(panels)).subplots(panels, sharex=True)


def _options(panels: int) -> dict[str, Any]:
    return {"figsize": (SIZE[0], SIZE[1] * (1 + 0.35 * (panels - 1))), "layout": "constrained"}


def label(ax: Any, x: str, y: str, title: str = "") -> None:
    """Names from the user's data are never read as mathematics, whatever dollar signs they hold.

    Control characters are spelt out: no font has them, and matplotlib's warning would echo them to the terminal.
    """
    ax.set_xlabel(for_terminal(x), parse_math=False)
    ax.set_ylabel(for_terminal(y), parse_math=False)
    ax.set_title(for_terminal(title), parse_math=False, fontsize="medium")
    ax.spines[["top", "right"]].set_visible(False)


def legend(ax: Any, handles: Sequence[Any], labels: Sequence[str]) -> None:
    box = ax.legend(
        handles, [" "] * len(handles), fontsize="small", frameon=False, loc="upper left", bbox_to_anchor=(1, 1)
    )
    for text, words in zip(box.get_texts(), map(for_terminal, labels), strict=True):
        text.set(text=words if len(words) <= 40 else f"{words[:39]}…", parse_math=False)


def image_format(path: str) -> str:
    suffix = Path(path).suffix.removeprefix(".").lower() or "png"
    check_choice(
        "plot format", suffix, sorted(set(FigureCanvasBase.get_supported_filetypes()) - {"pgf", "raw", "rgba"})
    )
    return suffix


def render(ax: Any, form: str) -> bytes:
    buffer = io.BytesIO()
    (ax if hasattr(ax, "figure") else ax[0]).figure.savefig(buffer, format=form, dpi=130)
    return buffer.getvalue()
