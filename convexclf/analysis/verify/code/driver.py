"""A loop of ours around a user's gradient function, so that its line and fix are found as a training loop's are."""

import linecache
from collections.abc import Callable
from typing import Any

DRIVER = "<convexclf descent>"  # It is watched like the user's code, and never edited.
TEXT = """
def descend(gradient_at, theta, length):
    for t in range(12):
        gradient = gradient_at(theta)
        theta = theta - length / (1 + t) * gradient / (gradient**2).sum() ** 0.5
"""


def driver() -> Callable[..., None]:
    linecache.cache[DRIVER] = (len(TEXT), None, TEXT.splitlines(keepends=True), DRIVER)
    namespace: dict[str, Any] = {}
    exec(compile(TEXT, DRIVER, "exec"), namespace)
    descend: Callable[..., None] = namespace["descend"]
    return descend
