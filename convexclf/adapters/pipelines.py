"""The rows that a pipeline's last step was trained on.

In training each earlier step gives its `fit_transform`, and afterwards its `transform`. Those differ where a step is
randomised or cross-fitted, so a copy is fitted again to see whether they do.
"""

import contextlib
import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from convexclf.errors import InputError, listed
from convexclf.io.arrays import as_matrix


def training_rows(pipeline: Any, X: Any, y: Any) -> Any:
    """Each step is given a copy of X, since one with ``copy=False`` would change the caller's."""
    steps = [step for _, step in pipeline.steps[:-1] if step not in (None, "passthrough")]
    if not steps:
        return X
    front = pipeline[:-1]
    try:
        with _same_random_state():
            applied = front.transform(copy.deepcopy(X))
            refitted = clone(front).set_params(memory=None, verbose=False)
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
        advice="give them a random_state and fit again, or verify the last step on the rows that it saw",
    )


def _are_same(first: Any, second: Any) -> bool:
    """To half the digits of the type that they are held in."""
    is_single = str(getattr(first, "dtype", getattr(first, "dtypes", ""))).count("float32") > 0
    A, B = (as_matrix(each if sparse.issparse(each) else np.asarray(each)) for each in (first, second))
    allowed = np.sqrt(np.finfo(np.float32 if is_single else float).eps) * abs(A).max()
    return A.shape == B.shape and bool(abs(A - B).max() <= allowed)


@contextlib.contextmanager
def _same_random_state() -> Iterator[None]:
    """A step with no seed draws from NumPy's own generator, which belongs to the caller."""
    state = np.random.get_state()
    try:
        yield
    finally:
        np.random.set_state(state)
