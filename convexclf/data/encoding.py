"""The record of how a file's columns became features, which a saved model keeps."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from convexclf.data import labels
from convexclf.errors import InputError


@dataclass(frozen=True)
class Encoding:
    """All that is needed to turn a new file into the same features."""

    columns: tuple[str, ...]
    """Every column of the training file, in its order."""
    label: str | None
    classes: tuple[Any, ...]
    """The positive class is the last."""
    named: bool = True
    """Whether the names came from the file. If not, columns are matched by position."""
    unused: tuple[str, ...] = ()
    """The columns that give no feature: those dropped, the weights, the offset and any table of probabilities."""
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Per categorical column. Every level but the first has an indicator."""
    means: tuple[float, ...] | None = None
    scales: tuple[float, ...] | None = None
    """A standardised feature is (x − mean) / scale."""
    first_index: int | None = None
    """The index of the first feature, if the training file was LIBSVM."""
    offset: str | None = None
    """The column that is added to each score. It is saved only if there is one."""

    @classmethod
    def plain(cls, features: Sequence[str], classes: Any) -> Encoding:
        """For a model fitted on arrays. The default names x0, x1, ... are matched by position."""
        named = any(name != f"x{j}" for j, name in enumerate(features))
        return cls(tuple(features), None, tuple(labels.as_scalars(np.asarray(classes))), named)

    @cached_property
    def sources(self) -> tuple[str, ...]:
        """The columns that features come from."""
        others = {self.label, *self.unused}
        return tuple(name for name in self.columns if name not in others)

    @cached_property
    def features(self) -> tuple[str, ...]:
        """The features' names; an indicator's is `column=level`."""
        names: list[str] = []
        for name in self.sources:
            names += [f"{name}={level}" for level in self.levels[name][1:]] if name in self.levels else [name]
        return tuple(names)

    @property
    def standardized(self) -> bool:
        return self.scales is not None

    @property
    def changes_columns(self) -> bool:
        """Whether the features are anything but a frame's columns of numbers, as they stood."""
        return bool(self.levels or self.standardized or self.label or self.unused)

    def to_dict(self) -> dict[str, Any]:
        """The fields as JSON values."""
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        if self.offset is None:
            del values["offset"]
        values["levels"] = {name: list(levels) for name, levels in self.levels.items()}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in values.items()}

    @classmethod
    def from_dict(cls, saved: Any) -> Encoding:
        """The inverse of `to_dict`. Anything that it could not have written is refused."""
        _require(isinstance(saved, dict) and saved.keys() | {"offset"} == _VALID.keys(), "set of fields")
        for name, valid in _VALID.items():
            _require(valid(saved.get(name)), name)
        values: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in saved.items()}
        values["levels"] = {name: tuple(levels) for name, levels in saved["levels"].items()}
        self = cls(**values)
        _require(self.label is None or self.label in self.columns, "label")
        _require(set(self.unused) <= set(self.columns), "unused")
        _require(self.offset is None or self.offset in self.unused, "offset")
        _require(set(self.levels) <= set(self.sources), "levels")
        _require(bool(self.features), "columns")
        sizes = {None if part is None else len(part) for part in (self.means, self.scales)}
        _require(sizes in ({None}, {len(self.features)}), "means or scales")
        return self


def _require(holds: bool, part: str) -> None:
    if not holds:
        raise InputError(f"the saved encoding is damaged (its {part}): save the model again")


def _is_list(value: Any, *types: type) -> bool:
    return isinstance(value, list) and all(type(item) in types for item in value)


def _is_distinct(value: Any, least: int, *types: type) -> bool:
    return _is_list(value, *types) and len(set(value)) == len(value) >= least


def _is_numbers(value: Any, above: float) -> bool:
    return value is None or (_is_list(value, int, float) and all(above < item < 1e308 for item in value))


_VALID: dict[str, Callable[[Any], bool]] = {
    "columns": lambda value: _is_distinct(value, 1, str),
    "label": lambda value: value is None or isinstance(value, str),
    "classes": lambda value: _is_distinct(value, 2, str) or _is_distinct(value, 2, int, float, bool),
    "named": lambda value: isinstance(value, bool),
    "unused": lambda value: _is_distinct(value, 0, str),
    "levels": lambda value: isinstance(value, dict) and all(_is_distinct(item, 1, str) for item in value.values()),
    "means": lambda value: _is_numbers(value, -math.inf),
    "scales": lambda value: _is_numbers(value, 0),
    "first_index": lambda value: value is None or (type(value) is int and value in (0, 1)),
    "offset": lambda value: value is None or isinstance(value, str),
}
