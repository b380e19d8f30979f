"""What linear and kernel problems share: labelled rows, each with a cost."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from convexclf.data.dataset import Dataset
from convexclf.errors import InputError, listed
from convexclf.problems.conventions import Convention
from convexclf.results import Record, frozen
from convexclf.rows import Array, Matrix, Rows
from convexclf.rows.threads import by_runs


class BaseProblem(Record):
    data: Dataset
    C: float | None
    convention: Convention | None

    name: ClassVar[str]
    for_more_classes: ClassVar[str] = "MulticlassSVM"
    is_binary: ClassVar[bool] = True

    def _check_classes(self) -> None:
        if self.is_binary and len(self.classes) != 2:
            raise InputError(
                f"y has {len(self.classes):,} classes ({listed(self.classes)}) and the {self.name} problem takes two: "
                f"check that those are the labels, and keep two of them, or use {self.for_more_classes}"
            )

    @property
    def is_hard(self) -> bool:
        """Whether the margins are constraints: an SVM with no C."""
        return self.C is None

    @property
    def heading(self) -> str:
        raise NotImplementedError

    @property
    def statement(self) -> str:
        """The objective as text."""
        raise NotImplementedError

    @property
    def scores_per_row(self) -> int:
        return 1 if self.is_binary else len(self.classes)

    @property
    def X(self) -> Matrix:
        """The features as they are solved: in float64, with any indicators and standardising."""
        return self.data.X

    @property
    def rows(self) -> Rows:
        return self.data.rows

    @property
    def classes(self) -> Array:
        return self.data.classes

    @property
    def sample_weight(self) -> Array:
        return self.data.weights

    @cached_property
    def signs(self) -> Array:
        """Each row's yᵢ, which is +1 for the positive class and −1 for the other. With more classes it is 1."""
        if not self.is_binary:
            return frozen(np.ones(self.rows.n))
        return frozen(by_runs(lambda codes: codes * 2.0 - 1.0, self.data.codes))

    @cached_property
    def cost(self) -> Array:
        """Each row's factor C·sᵢ. A hard margin is a hinge at an infinite cost."""
        if self.is_hard:
            return frozen(np.where(self.sample_weight > 0, np.inf, 0.0))
        if not any(self.sample_weight.strides):  # One number stands for all the rows, and takes no memory.
            return np.broadcast_to((self.C or 1.0) * self.sample_weight[0], self.rows.n)
        return frozen((self.C or 1.0) * self.sample_weight)

    @property
    def orientation(self) -> str:
        """Which class the weights count toward, as every summary says it."""
        names = self.data.class_names
        return f"positive class {names[1]}" if self.is_binary else f"classes {listed(names)}"

    def summary(self) -> str:
        return f"{self.heading}: minimise {self.statement}"

    @cached_property
    def scale(self) -> float:
        """The user's objective over ours."""
        return 1.0

    @property
    def your_statement(self) -> str:
        return self.statement

    def in_your_units(self, optimum: float, reached: float | None = None) -> list[str]:
        """A summary's line, if there is a convention: these values of our objective, in its units."""
        if self.convention is None:
            return []
        at_weights = "" if reached is None else f"{self.scale * reached:.10g} at these weights and "
        return [f"your objective, {self.your_statement}, is {at_weights}{self.scale * optimum:.10g} at the optimum"]
