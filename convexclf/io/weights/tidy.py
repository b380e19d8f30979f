"""Every exported table of coefficients becomes one tidy form: numbers alone, with their names on the two axes.

A table may come with tests beside its coefficients, with a line for each class and feature, with its names in columns
of their own, or against another baseline level than ours.
"""

import re
from typing import Any

import numpy as np
import pandas as pd

from convexclf.data.encoding import Encoding
from convexclf.errors import InputError, listed
from convexclf.io.tables.cells import key
from convexclf.io.tables.grid import unnamed
from convexclf.io.weights.names import is_counting, is_intercept, matches

NAME_HEADINGS = (unnamed(0), "unnamed: 0", "index", "feature", "term", "variable", "class", "label", "y.level")
COEFFICIENT = re.compile(r"coef(f|ficient)?s?|estimates?|params?|betas?|log ?odds")
PERHAPS_COEFFICIENT = re.compile(r"b|w|weights?|values?|x")  # These also head a run's columns.
ODDS_RATIO = re.compile(r"odds( ?ratios?)?|or|exp (b|beta|coef|estimate)")
STATISTIC = re.compile(rf"(std|standard) ?err(or)?s?|b?se|s e|p ?val(ue)?s?|pr? z|statistic|{ODDS_RATIO.pattern}")


def tidy(table: Any, encoding: Encoding) -> Any:
    """A table that is none of those kinds, such as a run's, keeps its numbers as they are."""
    table, line_names = _without_names(table, encoding.features)
    known = [_known(names, encoding) for names in line_names]
    table = table.set_axis(line_names[np.argmax(known)])
    if max(known) < _known(table.columns, encoding):
        table = _coefficients(table.T, encoding).T
        return _on_our_baselines(table, encoding)
    if max(known) and table.index.has_duplicates and len(line_names) > 1:
        return _on_our_baselines(_wide(_coefficients(table, encoding), line_names, encoding), encoding)
    return _on_our_baselines(_coefficients(table, encoding).T, encoding).T


def _without_names(table: Any, features: tuple[str, ...]) -> tuple[Any, list[Any]]:
    """The columns of numbers; and whatever may name the lines, which is each other column and the index's levels."""
    headings = list(map(str, table.columns))
    is_text = [dtype.kind == "O" and _holds_text(table.iloc[:, j]) for j, dtype in enumerate(table.dtypes)]
    is_headed = [key(heading) in NAME_HEADINGS and heading not in features for heading in headings]
    is_names = np.logical_or(is_text, is_headed) & (len(headings) > 1)
    line_names = [pd.Index(table.iloc[:, j]) for j in np.flatnonzero(is_names)[::-1]]
    if not (line_names and is_counting(table.index)):
        line_names += [table.index.get_level_values(level) for level in range(table.index.nlevels)]
    return table.iloc[:, ~is_names], line_names


def _holds_text(column: Any) -> bool:
    return bool(column.notna().any() and pd.to_numeric(column.astype(object), errors="coerce").isna().all())


def _known(names: Any, encoding: Encoding) -> float:
    """How many features and intercepts these name. Classes only break a tie, and numbers that count are no names."""
    names = list(map(str, names.unique()))
    if is_counting(names):
        return 0
    features = sum(match is not None for match in matches(names, encoding.features)) + any(map(is_intercept, names))
    return features + 0.5 * _are_classes(names, encoding)


def _are_classes(names: Any, encoding: Encoding) -> bool:
    return set(map(key, names)) <= set(map(key, encoding.classes))


def _coefficients(table: Any, encoding: Encoding) -> Any:
    """Of a table with a line for each coefficient, the columns that hold them."""
    if _are_classes(table.columns, encoding):
        return table
    headings = [" ".join(re.findall(r"[^\W_]+", str(name).casefold())) for name in table.columns]

    def headed(pattern: re.Pattern[str]) -> list[int]:
        return [j for j, heading in enumerate(headings) if pattern.fullmatch(heading)]

    has_features = _known(table.index, encoding) >= 1
    if not (has_features or headed(STATISTIC)):
        return table
    chosen = headed(COEFFICIENT) or headed(PERHAPS_COEFFICIENT)
    if len(chosen) == 1 and (headed(COEFFICIENT) or headed(STATISTIC) or len(headings) != len(encoding.classes)):
        return table.iloc[:, chosen]
    if not chosen and len(ratios := headed(ODDS_RATIO)) == 1:
        if (table.iloc[:, ratios] <= 0).any(axis=None):
            raise InputError(
                f"{table.columns[ratios[0]]!r} holds a number that is no odds ratio: give the coefficients"
            )
        return np.log(table.iloc[:, ratios])
    if headed(STATISTIC):
        raise InputError(f"it is unclear which of {listed(table.columns)} holds the coefficients: head that one 'coef'")
    return table


def _wide(long: Any, line_names: list[Any], encoding: Encoding) -> Any:
    """From a line for each class and feature to one for each class. A spreadsheet names a class only once."""
    others = [pd.Series(names).ffill().map(key) for names in line_names if not names.equals(long.index)]
    keys = (pd.MultiIndex.from_arrays([names, long.index]) for names in others if 1 < names.nunique() < len(long))
    index = max(
        (each for each in keys if each.is_unique), key=lambda each: _known(each.levels[0], encoding), default=None
    )
    if index is None or long.shape[1] != 1:
        twice = long.index[long.index.duplicated()][0]
        raise InputError(f"{twice!r} has several lines: give each its class in a column 'class', beside one of 'coef'")
    values = long.iloc[:, 0].set_axis(index)
    classes, features = (index.unique(level) for level in (0, 1))
    if len(lacking := pd.MultiIndex.from_product([classes, features]).difference(index, sort=False)):
        raise InputError(f"class {lacking[0][0]} has no line for {lacking[0][1]!r}: give every class every coefficient")
    return values.unstack().loc[classes, features]


def _on_our_baselines(table: Any, encoding: Encoding) -> Any:
    """Where our baseline level has a weight of its own, that moves into the intercept, and no score changes."""
    for column, levels in encoding.levels.items():
        names = list(map(str, table.columns))
        indicators = [f"{column}={level}" for level in levels]
        found = matches(names, [indicators[0], *encoding.features])
        intercepts = [j for j, name in enumerate(names) if is_intercept(name) and found[j] is None]
        if 0 not in found or len(intercepts) != 1 or encoding.standardized:
            continue
        wanted = [0, *(1 + encoding.features.index(name) for name in indicators[1:])]
        places = {name: found.index(k) for name, k in zip(indicators, wanted, strict=True) if k in found}
        if len(places) < len(levels) - 1:
            continue
        theirs = table.iloc[:, list(places.values())].set_axis(list(places), axis=1)
        theirs = theirs.reindex(columns=indicators, fill_value=0.0)
        table = table.astype(float)
        table.iloc[:, intercepts[0]] += theirs.iloc[:, 0]
        others = table.iloc[:, np.delete(np.arange(len(names)), list(places.values()))]
        table = pd.concat([others, theirs.iloc[:, 1:].sub(theirs.iloc[:, 0], axis=0)], axis=1)
    return table
