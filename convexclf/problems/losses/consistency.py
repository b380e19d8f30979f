"""A loss cannot be certified with another's formula, such as one that it inherited or that was copied with its file."""

import numpy as np

from convexclf.problems.losses.base import Loss

MARGINS = np.concatenate([np.arange(-4, 4.1, 0.125), [-9.0, 9.0]])
TOLERANCE = 1e-11


def check_consistent(loss: Loss) -> None:
    """Raise `TypeError` unless all that the certificate reads from a binary loss agrees with its `value`."""
    values = loss.value(MARGINS)
    weights = loss.dual_weight(MARGINS)
    m, p = (grid.ravel() for grid in np.meshgrid(MARGINS, weights))
    gaps = loss.value(m) + loss.conjugate(p) + p * m
    allowed = TOLERANCE * (1 + loss.value(m) + np.abs(p * m))
    slack = np.maximum(1 - MARGINS, 0)

    facts = {
        "its conjugate is below the true one": (gaps >= -allowed).all(),
        "its value, dual weight and conjugate disagree": (gaps <= allowed)[:: len(MARGINS) + 1].all(),
        "its gap_bound is too small": (loss.gap_bound(loss.level - m, 0 * m, p, 1 + 0 * m) >= gaps - allowed).all(),
        "its dual weight leaves [0, max_slope]": ((weights >= 0) & (weights <= loss.max_slope)).all(),
        "it is another loss in terms of the shortfall": np.allclose(
            loss.value_at_shortfall(loss.level - MARGINS), values
        ),
        "it is not zero from m = 1 on": not loss.has_slack or not values[slack == 0].any(),
        "it is not piecewise linear": not loss.is_piecewise_linear or np.allclose(values, loss.max_slope * slack),
        "it is not piecewise quadratic": not loss.is_piecewise_quadratic
        or np.allclose(weights, np.minimum((loss.smoothness or 0) * slack, loss.max_slope)),
        "only the logistic and softmax losses have the likelihood's certificate": not loss.is_likelihood,
    }
    if faults := [fault for fault, holds in facts.items() if not holds]:
        raise TypeError(f"the loss {type(loss).__name__} cannot be certified: {'; '.join(faults)}")
