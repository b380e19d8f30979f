"""A loss cannot be certified with another's formula, such as one that it inherited or that was copied with its file."""

from functools import partial

import numpy as np

from convexclf.problems.losses.base import Loss, SlackLoss

TAIL = 4.0 ** np.arange(2, 21)
MARGINS = np.concatenate([np.arange(-8, 8.1, 0.125), TAIL, -TAIL])
TOLERANCE = 1e-11


def check_consistent(loss: Loss) -> None:
    """Raise `TypeError` unless all that the certificate reads from a binary loss agrees with its `value`.

    The check is on a grid of margins out to ±10¹², so it catches a slip and is no proof.
    """
    needed = ("text", "smoothness", "max_slope", "slack_text" if loss.has_slack else "text")
    faults = [f"it has no {name}" for name in dict.fromkeys(needed) if not hasattr(loss, name)]
    if type(loss).scalar_dual_weight is Loss.scalar_dual_weight:
        faults.append("it has no scalar_dual_weight")
    with np.errstate(all="ignore"):
        faults = faults or [fault for fault, holds in _facts(loss).items() if not holds]
    if faults:
        raise TypeError(f"the loss {type(loss).__name__} cannot be certified: {'; '.join(faults)}")


def _facts(loss: Loss) -> dict[str, object]:
    margins = MARGINS[loss.value(MARGINS) < 1e100]
    values = loss.value(margins)
    weights = loss.dual_weight(margins)
    slack = np.maximum(1 - margins, 0)
    clipped = np.minimum((loss.smoothness or 0) * slack, loss.max_slope)

    # Every margin against every margin's dual weight. The diagonal has each with its own.
    m, p = (grid.ravel() for grid in np.meshgrid(margins, weights))
    gaps = loss.value(m) + loss.conjugate(p) + p * m
    allowed = TOLERANCE * (1 + loss.value(m) + np.abs(loss.conjugate(p)) + np.abs(p * m))
    bounds = loss.gap_bound(loss.level - m, np.zeros_like(m), p, np.ones_like(m))
    is_moderate = np.abs(margins) < 700  # Uncompiled, math.exp raises beyond this.
    scalars = [loss.scalar_dual_weight(margin) for margin in margins[is_moderate]]
    agree = partial(np.allclose, rtol=TOLERANCE, atol=TOLERANCE)
    return {
        "it derives from another loss, and not from Loss or SlackLoss": type(loss).__base__ in (Loss, SlackLoss),
        "its conjugate is below the true one": (gaps >= -allowed).all(),
        "its value, dual weight and conjugate disagree": (gaps <= allowed)[:: len(margins) + 1].all(),
        "its gap_bound is too small": (bounds >= gaps - allowed).all(),
        "its dual weight leaves [0, max_slope]": ((weights >= 0) & (weights <= loss.max_slope)).all(),
        "its scalar form is another loss's": agree(scalars, weights[is_moderate]),
        "its curvature exceeds its smoothness": (loss.curvature(margins) <= (loss.smoothness or 0)).all(),
        "a loss with a kink must set is_piecewise_linear": loss.smoothness is not None or loss.is_piecewise_linear,
        "it is another loss in terms of the shortfall": agree(loss.value_at_shortfall(loss.level - margins), values),
        "it is not zero from m = 1 on": not loss.has_slack or not values[slack == 0].any(),
        "it is not piecewise linear": not loss.is_piecewise_linear or agree(values, loss.max_slope * slack),
        "it is not piecewise quadratic": not loss.is_piecewise_quadratic or agree(weights, clipped),
        "only the logistic and softmax losses have the likelihood's certificate": not loss.is_likelihood,
    }
