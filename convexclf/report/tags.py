"""Short texts beside points, each placed where it covers the least."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from convexclf.report.text import for_terminal
from convexclf.rows import Array

# All in typographic points.
FONT_SIZE = 7
LETTER_WIDTH = 0.64 * FONT_SIZE
MARKER_RADIUS = 5
REACHES = (9, 15, 22, 32, 44, 58)  # From a point to the near edge of its text.

ANGLES = np.radians(np.arange(45, 405, 22.5))


def tag(ax: Any, points: Array, names: Sequence[str], others: Array) -> None:
    """Name the points, away from each other's names and from the `others`. Equal points share one text.

    The figure must have been laid out.
    """
    to_page = 72 / ax.figure.dpi
    frame = ax.bbox.get_points() * to_page
    taken = ax.transData.transform(others) * to_page
    half_sizes = np.full(taken.shape, float(MARKER_RADIUS))
    distinct, groups = np.unique(points, axis=0, return_inverse=True)
    for k, point in enumerate(distinct):
        text = ", ".join(for_terminal(names[j]) for j in np.flatnonzero(groups == k).tolist())
        half_size = np.array([LETTER_WIDTH * len(text) + 2, FONT_SIZE + 1]) / 2
        origin = ax.transData.transform(point) * to_page
        offset = _best_offset(origin, half_size, taken, half_sizes, frame)
        leader = {"arrowstyle": "-", "color": "0.3", "linewidth": 0.4, "shrinkA": 0, "shrinkB": MARKER_RADIUS}
        ax.annotate(
            text,
            point,
            offset,
            textcoords="offset points",
            ha="center",
            va="center",
            fontsize=FONT_SIZE,
            parse_math=False,
            in_layout=False,
            bbox={"boxstyle": "square,pad=0.05", "facecolor": "white", "linewidth": 0, "alpha": 0.8},
            arrowprops=leader,
        )
        taken = np.vstack([taken, origin + offset])
        half_sizes = np.vstack([half_sizes, half_size])


def _best_offset(origin: Array, half_size: Array, taken: Array, half_sizes: Array, frame: Array) -> Array:
    """The nearest place in the frame that overlaps the fewest boxes."""
    directions = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])
    offsets = np.concatenate([directions * (reach + half_size) for reach in REACHES])
    centres = origin + offsets
    overlaps = (np.abs(centres[:, None] - taken) < half_size + half_sizes).all(axis=2).sum(axis=1)
    is_outside = ((centres - half_size < frame[0]) | (centres + half_size > frame[1])).any(axis=1)
    best = int(np.argmin(overlaps + len(taken) * is_outside))
    return np.asarray(offsets[best])
