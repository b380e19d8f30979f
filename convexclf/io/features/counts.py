"""Binomial counts: the label column holds each row's successes, and another column its trials."""

import re

import numpy as np

from convexclf.errors import InputError
from convexclf.io.features.roles import Roles
from convexclf.io.tables.cells import key
from convexclf.io.tables.grid import Grid
from convexclf.rows import Array

TRIALS_HEADING = re.compile(r"[nm]|(n(um(ber)?)?[ ._]?)?(trials?|total|tested|attempts|exposed)|size|number")
FEW_CLASSES = 3  # A label with no more values than this holds classes.


def rates(grid: Grid, counts: dict[str, Array], rows: Array) -> Array:
    """From the successes and then the trials, by their columns' names. `rows` are their places in the grid."""
    for name, values in counts.items():
        if (is_odd := (values < 0) | (values != values.round())).any():
            row = int(np.argmax(is_odd))
            fault = f"{grid.place(rows[row], name)} holds {values[row]:.10g}, which is no count"
            raise InputError(fault, advice="correct it; if the label holds rates, give the trials as --weight")
    (label, successes), (_, trials) = counts.items()
    if (is_over := successes > trials).any():
        row = int(np.argmax(is_over))
        fault = f"{grid.place(rows[row], label)} has {successes[row]:.0f} successes in {trials[row]:.0f} trials"
        raise InputError(fault, advice="name the successes with --label, and successes plus failures with --trials")
    return np.asarray(successes / np.maximum(trials, 1))


def likely_trials(grid: Grid, roles: Roles) -> str | None:
    """A column that is headed as trials are, and that the label would then never pass."""
    if roles.label is None or roles.trials is not None:
        return None
    used = [name for name in grid.cells if name not in roles.unused]
    for name in used:
        label = roles.label if name != roles.label or roles.is_label_chosen else used[-2 % len(used)]
        if TRIALS_HEADING.fullmatch(key(name)) and label != name:
            successes = grid.cells[label]
            trials = grid.cells[name]
            are_counts = successes.dtype.kind == trials.dtype.kind == "i" and successes.nunique() > FEW_CLASSES
            if are_counts and ((successes >= 0) & (successes <= trials)).all():
                return name
    return None
