"""Which feature, class or intercept a name stands for, as other programs spell it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from convexclf.data import labels
from convexclf.errors import InputError, listed
from convexclf.io.tables.cells import key, place_of
from convexclf.rows import Array

INTERCEPT_NAMES = ("intercept", "(intercept)", "const", "constant", "_cons", "bias")
WRAPPERS = (
    (r"""Q\((["'])(.*?)\1\)""", r"\2"),  # patsy's Q("a b")
    (r"^C\((.*?)(?:,\s*(?:contr\.)?[Tt]reatment\b.*)?\)(?=\[)", r"\1"),  # patsy's C(site, Treatment("east"))[T.north]
    (r"""^(?:as\.)?factor\((.*?)\)|^relevel\((.*?),\s*(?:ref\s*=\s*)?(["']).*?\3\)""", r"\1\2"),  # R's factor(rank)2
    (r"`", ""),  # R's `a b`
    (r"^[\w-]+?__", ""),  # A ColumnTransformer's num__age
)
"""What programs put around a column's name, and the name without it."""


def is_intercept(name: object) -> bool:
    """A plain b is not counted here, since it may be a feature or a class."""
    return key(name) in INTERCEPT_NAMES


def feature_order(names: Sequence[str], features: Sequence[str], *, may_end_in_b: bool = False) -> Array | None:
    """The place among `names` of each feature and then of the intercept, if one is named. None if no feature is.

    With `may_end_in_b`, a last name that is left over is the intercept's, whatever it is.
    """
    found = matches(names, features)
    if not any(match is not None for match in found) or _counts_from_one(names, features):
        return None
    places: dict[int | None, int] = {match: place for place, match in enumerate(found) if match is not None}
    others = [place for place, match in enumerate(found) if places.get(match) != place]
    intercepts = [
        place
        for place in others
        if found[place] is None
        and (is_intercept(names[place]) or key(names[place]) == "b" or (may_end_in_b and place == len(names) - 1))
    ]
    faults = []
    if missing := [feature for j, feature in enumerate(features) if j not in places]:
        faults.append(f"none is named {listed(map(repr, missing))}")
    if unknown := [names[place] for place in others if place not in intercepts[:1]]:
        faults.append(f"there is no feature left for {listed(map(repr, unknown))}")
    if faults:
        raise InputError(
            f"the weights' names match the features only in part ({'; '.join(faults)}): "
            "name one weight after each feature, or give plain numbers in the features' order and then b"
        )
    return np.array([places[j] for j in range(len(features))] + intercepts)


def intercept_last(names: Sequence[str]) -> Array:
    """The names' own order, but for an intercept, which statsmodels and R list first."""
    return np.argsort(list(map(is_intercept, names)), kind="stable")


def class_order(theirs: Any, ours: Sequence[Any]) -> list[int] | None:
    """The place among theirs of each of our classes, or None if they are not the same classes."""
    given = labels.as_scalars(np.asarray(theirs))
    places = [place for label in ours if (place := place_of(label, given)) is not None]
    return places if len(set(places)) == len(ours) == len(given) else None


def is_counting(names: Any, start: int = 0) -> bool:
    return list(map(str, names)) == [str(number + start) for number in range(len(names))]


def matches(names: Sequence[str], features: Sequence[str]) -> list[int | None]:
    """Each name's feature: spelt exactly as we do, or else in the one way that no two features share."""
    exact = {feature: j for j, feature in enumerate(features)}
    if len(exact) < len(features):
        return list(range(len(features))) if list(names) == list(features) else [None] * len(names)
    loose: dict[str, int | None] = {}
    if not exact.keys() >= set(names):
        for j, feature in enumerate(features):
            for spelling in set(map(key, _spellings(feature))):
                loose[spelling] = None if spelling in loose else j
    return [exact[name] if name in exact else loose.get(key(name), loose.get(key(_bare(name)))) for name in names]


def _counts_from_one(names: Sequence[str], features: Sequence[str]) -> bool:
    """statsmodels calls an array's columns x1, x2, ..., and we call them x0, x1, ...."""
    others = [name for name in names if not is_intercept(name) and key(name) != "b"]
    numbered = [f"x{j}" for j in range(len(features) + 1)]
    return list(features) == numbered[:-1] and others == numbered[1:]


def _spellings(feature: str) -> Iterator[str]:
    """Ours, patsy's, ``get_dummies``'s and R's. R's readers also put a dot for any other sign in a column's name."""
    for name in (feature, _with_dots(feature)):
        yield from (name, f"{name}[T.True]", f"{name}TRUE")
    for sign in re.finditer("=", feature):
        column = feature[: sign.start()]
        level = feature[sign.end() :]
        for text in (level, f"{level}.0") if level.lstrip("-").isdecimal() else (level,):
            yield from (f"{column}[T.{text}]", f"{column}[{text}]", f"{column}_{text}")
            yield from (column + text, _with_dots(column) + text)


def _with_dots(name: str) -> str:
    return re.sub(r"\W", ".", name) if name[:1].isalpha() else name


def _bare(name: str) -> str:
    for wrapper, inside in WRAPPERS:
        name = re.sub(wrapper, inside, name)
    return name
