"""The rows that a pipeline's last step was trained on.

In training each earlier step gives its `fit_transform`, and afterwards its `transform`. Those differ where a step is
randomised or cross-fitted, so a copy is fitted again to see whether they do.
"""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

import numpy as np

from convexclf.data.arrays import as_matrix, is_frame
from convexclf.errors import InputError, listed
from convexclf.io import frames
from convexclf.rows import as_rows


def training_rows(pipeline: Any, X: Any, y: Any) -> Any:
    """Each step is given a copy of X, since one with ``copy=False`` would change the caller's."""
    steps = [step for _, step in pipeline.steps[:-1] if step not in (None, "passthrough")]
    if not steps:
        return X
    front = pipeline[:-1]
    try:
        with _same_random_state():
            applied = front.transform(copy.deepcopy(X))
            refitted = copy.deepcopy(front).set_params(memory=None, verbose=False)
            trained_on = refitted.fit_transform(copy.deepcopy(X), y)
            applied_again = refitted.transform(copy.deepcopy(X))
            if _are_same(trained_on, applied_again):
                return applied
            is_repeatable = _are_same(trained_on, refitted.fit_transform(copy.deepcopy(X), y))
    except (ValueError, TypeError, AttributeError, RuntimeError) as error:
        raise InputError(f"the pipeline cannot transform X ({error}): give its training data") from error
    if is_repeatable and _are_same(applied, applied_again):
        return trained_on
    raise InputError(
        f"the pipeline's steps ({listed(type(step).__name__ for step in steps)}) gave the classifier other rows in "
        "training than they give now, and those cannot be made again",
        advice="give them a whole number as random_state and fit again, or verify the last step on its own rows",
    )


def _are_same(first: Any, second: Any) -> bool:
    """Each column to half the digits of its type, or to the rounding of the largest one."""
    is_single = "float32" in str(set(first.dtypes) if is_frame(first) else getattr(first, "dtype", ""))
    precision = np.finfo(np.float32 if is_single else float).eps
    A, B = (
        as_matrix(frames.read_frame(frames.as_pandas(each))[0] if is_frame(each) else each) for each in (first, second)
    )
    if A.shape != B.shape:
        return False
    sizes = as_rows(A).column_maxima()
    allowed = np.sqrt(precision) * sizes + 4 * precision * sizes.max()
    return bool((as_rows(A - B).column_maxima() <= allowed).all())


@contextlib.contextmanager
def _same_random_state() -> Iterator[None]:
    """A step with no seed draws from NumPy's own generator, which belongs to the caller."""
    state = np.random.get_state()
    try:
        yield
    finally:
        np.random.set_state(state)
