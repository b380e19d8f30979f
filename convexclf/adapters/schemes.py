"""Ways to make one classifier of binary ones: the data of each part, and how the parts' scores are counted."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from convexclf.data.dataset import Dataset
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.problems.kernels import Kernel, Precomputed
from convexclf.rows import Array


class Part(NamedTuple):
    name: str
    rows: Array
    """Its rows' places among all."""
    data: Dataset

    def on_all_rows(self, whole: Dataset) -> "Part":
        """The same part, with the other rows present at zero weight."""
        n = len(whole.codes)
        codes = np.bincount(self.rows, self.data.codes, n).astype(np.int8)
        weights = np.bincount(self.rows, self.data.weights, n)
        return Part(self.name, np.arange(n), replace(self.data, matrix=whole.matrix, codes=codes, weights=weights))


def whole(data: Dataset) -> Iterator[Part]:
    yield Part("all classes", np.arange(len(data.codes)), data)


def one_against_rest(data: Dataset) -> Iterator[Part]:
    for k, name in enumerate(data.class_names):
        own = replace(data, codes=(data.codes == k).view(np.int8), classes=np.array([False, True]))
        yield Part(f"{name} against the rest", np.arange(len(data.codes)), own)


def one_against_one(data: Dataset) -> Iterator[Part]:
    """The earlier class of each pair is the positive one, as in SVC."""
    names = data.class_names
    for first, second in combinations(range(len(names)), 2):
        rows = np.flatnonzero((data.codes == first) | (data.codes == second))
        codes = (data.codes[rows] == first).view(np.int8)
        own = Dataset(data.rows.take(rows), codes, data.classes[[second, first]], data.weights[rows], data.names)
        yield Part(f"{names[first]} against {names[second]}", rows, own)


def with_kernel(parts: Iterable[Part], C: float | None, kernel: Kernel) -> Iterator[tuple[Part, KernelSVM]]:
    """Each part's problem under one kernel. A precomputed one keeps the columns of the part's own rows."""
    for part in parts:
        data = part.data
        if isinstance(kernel, Precomputed) and len(part.rows) < data.rows.d:
            data = replace(data.with_columns(part.rows), names=None)
        yield part, KernelSVM(data, C=C, kernel=kernel.name, **vars(kernel))


def votes(scores: Array, classes: int) -> tuple[Array, Array]:
    """From each pair's score: per class, how many pairs it wins, and the sum of its scores."""
    first, second = (np.eye(classes)[side] for side in np.triu_indices(classes, 1))
    return (scores > 0) @ first + (scores <= 0) @ second, scores @ (first - second)
