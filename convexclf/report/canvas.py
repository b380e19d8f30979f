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
UPRIGHT = (4.4, 5.4)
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

    return pyplot.figure(**_options(panels, SIZE)).subplots(panels, sharex=True)


def off_screen(panels: int = 1, size: tuple[float, float] = SIZE) -> Any:
    """Axes for a file, which need no display."""
    return Figure(**_options(panels, size)).subplots(panels, sharex=True)


def _options(panels: int, size: tuple[float, float]) -> dict[str, Any]:
    return {"figsize": (size[0], size[1] * (1 + 0.35 * (panels - 1))), "layout": "constrained"}


def label(ax: Any, x: str, y: str, title: str = "") -> None:
    """Names from the user's data are never read as mathematics, whatever dollar signs they hold.

    Control characters are spelt out: no font has them, and matplotlib's warning would echo them to the terminal.
    """
    ax.set_xlabel(for_terminal(x), parse_math=False)
    ax.set_ylabel(for_terminal(y), parse_math=False)
    ax.set_title(for_terminal(title), parse_math=False, fontsize="medium", wrap=True)
    ax.spines[["top", "right"]].set_visible(False)


def legend(ax: Any, handles: Sequence[Any], labels: Sequence[str]) -> None:
    """Beside the axes, or below them in a narrow figure."""
    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    below = {"loc": "upper center", "bbox_to_anchor": (0.45, -0.16), "ncols": 2, "columnspacing": 1}
    is_narrow = ax.figure.bbox.width < ax.figure.bbox.height and ax.figure.bbox.width < 5 * ax.figure.dpi
    box = ax.legend(handles, [" "] * len(handles), fontsize="small", frameon=False, **(below if is_narrow else beside))
    for text, words in zip(box.get_texts(), map(for_terminal, labels), strict=True):
        lines = (line if len(line) <= 40 else f"{line[:39]}…" for line in words.split("\n")[:2])
        text.set(text="\n".join(lines), parse_math=False)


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
