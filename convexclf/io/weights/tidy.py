"""Every exported table of coefficients becomes one tidy form: numbers alone, with their names on the two axes.

A table may come with tests beside its coefficients, with a line for each class and feature, with its names in columns
of their own, or against another baseline level than ours.
"""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from convexclf.data.encoding import Encoding
from convexclf.errors import InputError, listed
from convexclf.io.tables.cells import key
from convexclf.io.tables.grid import unnamed
from convexclf.io.weights.names import is_counting, is_intercept, matches

NAME_HEADINGS = (unnamed(0), "unnamed: 0", "index", "feature", "term", "variable", "class", "label", "y.level")
COEFFICIENT = r"coef(f|ficient)?s?|estimates?|params?|betas?|log ?odds"
PERHAPS_COEFFICIENT = r"b|w|weights?|values?|x"  # These also head a run's columns.
SECOND_COEFFICIENT = rf"(?!.*\b(abs|exp|se|std|standard\w*|err\w*)\b)(.+ )?({COEFFICIENT})( .+)?"
ODDS_RATIO = r"odds( ?ratios?)?|a?or|exp (b|beta|coef|estimate)"
STATISTIC = rf"(std|standard) ?err(or)?s?|b?se|s e|p ?val(ue)?s?|pr? z|statistic|{ODDS_RATIO}"
BESIDE_AN_ESTIMATE = rf"{STATISTIC}|[ztp]|wald|df|sig|(.* )?(ci|conf|low(er)?|high|upper)( .*)?|[\d ]+"


class Tidy(NamedTuple):
    table: Any
    is_recoded: bool
    """Whether its levels had other indicators than ours. That changes no score, but it does change a penalty."""


def tidy(table: Any, encoding: Encoding) -> Tidy:
    """A table that is none of those kinds, such as a run's, keeps its numbers as they are."""
    table, line_names = _without_names(table, encoding)
    known = [_known(names, encoding) for names in line_names]
    table = table.set_axis(line_names[np.argmax(known)])
    if max(known) < _known(table.columns, encoding):
        return _on_our_baselines(_coefficients(table.T, encoding).T, encoding)
    if max(known) and table.index.has_duplicates and len(line_names) > 1:
        return _on_our_baselines(_wide(_coefficients(table, encoding), line_names, encoding), encoding)
    by_column, is_recoded = _on_our_baselines(_coefficients(table, encoding).T, encoding)
    return Tidy(by_column.T, is_recoded)


def _without_names(table: Any, encoding: Encoding) -> tuple[Any, list[Any]]:
    """The columns of numbers; and whatever may name the lines, from the last such column to the index's first level."""
    is_names = np.array(
        [kind.kind == "O" and _holds_text(table.iloc[:, j]) for j, kind in enumerate(table.dtypes)], bool
    )
    texts = (table.iloc[:, j] for j in np.flatnonzero(is_names))
    if any(column.duplicated().any() and _known(column, encoding) >= 1 for column in texts):  # The table is long.
        is_names |= [own.nunique() > 1 and _are_classes(own.dropna().unique(), encoding) for _, own in table.items()]
    features = set(encoding.features)
    for j, heading in enumerate(map(str, table.columns)):
        is_names[j] |= heading not in features and key(heading) in NAME_HEADINGS
    is_names &= len(is_names) > 1
    line_names = [pd.Index(table.iloc[:, j]) for j in np.flatnonzero(is_names)[::-1]]
    if not (line_names and is_counting(table.index)):
        line_names += [table.index.get_level_values(level) for level in reversed(range(table.index.nlevels))]
    return table.iloc[:, ~is_names], line_names


def _holds_text(column: Any) -> bool:
    return bool(column.notna().any() and pd.to_numeric(column.astype(object), errors="coerce").isna().all())


def _known(names: Any, encoding: Encoding) -> float:
    """How many features and intercepts these name. Classes only break a tie, and numbers that count are no names."""
    names = list(map(str, names.unique()))
    if is_counting(names):
        return 0
    others = [name for name, match in zip(names, matches(names, encoding.features), strict=True) if match is None]
    return len(names) - len(others) + any(map(is_intercept, others)) + 0.5 * _are_classes(names, encoding)


def _are_classes(names: Any, encoding: Encoding) -> bool:
    return set(map(key, encoding.classes)).issuperset(map(key, names))


def _headed(table: Any, pattern: str) -> list[int]:
    """The columns whose headings match, if each is read as lower-case words."""
    headings = (" ".join(re.findall(r"[^\W_]+", str(name).casefold())) for name in table.columns)
    return [j for j, heading in enumerate(headings) if re.fullmatch(pattern, heading)]


def _coefficients(table: Any, encoding: Encoding) -> Any:
    """Of a table with a line for each coefficient, the columns that hold them."""
    statistics = _headed(table, STATISTIC)
    if _are_classes(table.columns, encoding) or not (statistics or _known(table.index, encoding) >= 1):
        return table
    chosen = _headed(table, SECOND_COEFFICIENT)
    is_plain = bool(statistics) or table.shape[1] != len(encoding.classes)
    if (is_plain and not chosen) or (chosen == _headed(table, "beta") and _headed(table, "b")):  # β is standardised.
        chosen = _headed(table, PERHAPS_COEFFICIENT)
    if len(chosen) == 1:
        return _with_intercept(table, chosen[0])
    ratios = _headed(table, ODDS_RATIO)
    if not chosen and len(ratios) == 1 and len(_headed(table, BESIDE_AN_ESTIMATE)) == table.shape[1]:
        if (table.iloc[:, ratios] <= 0).any(axis=None):
            raise InputError(f"{table.columns[ratios[0]]!r} holds a number that is no odds ratio: give coefficients")
        return np.log(table.iloc[:, ratios])
    if statistics:
        raise InputError(f"it is unclear which of {listed(table.columns)} holds the coefficients: head that one 'coef'")
    return table


def _with_intercept(table: Any, chosen: int) -> Any:
    """The chosen column, and as its last line an intercept that another column repeats on every line."""
    coefficients = table.iloc[:, [chosen]]
    others = [j for j, name in enumerate(table.columns) if j != chosen and (is_intercept(name) or key(name) == "b")]
    if not others:
        return coefficients
    if len(others) > 1 or table.iloc[:, others[0]].nunique() != 1:
        raise InputError(f"{table.columns[others[0]]!r} is no one intercept: give that a line of its own")
    b = table.iloc[:, others[0]].dropna().iloc[0]
    return pd.concat([coefficients, pd.DataFrame(b, ["(intercept)"], coefficients.columns)])


def _wide(long: Any, line_names: list[Any], encoding: Encoding) -> Any:
    """From a line for each class and feature to one for each class. A spreadsheet names a class only once."""
    others = [pd.Series(names).ffill().map(key) for names in line_names if not names.equals(long.index)]
    grouping = [names for names in others if names.nunique() < len(long) or _are_classes(names, encoding)]
    keys = [pairs for names in grouping if (pairs := pd.MultiIndex.from_arrays([names, long.index])).is_unique]
    if not keys or long.shape[1] != 1:
        twice = long.index[long.index.duplicated()][0]
        raise InputError(f"{twice!r} has several lines: give each its class in a column 'class', beside one of 'coef'")
    index = max(keys, key=lambda each: _are_classes(each.levels[0], encoding))
    classes, features = (index.unique(level) for level in (0, 1))
    if len(lacking := pd.MultiIndex.from_product([classes, features]).difference(index, sort=False)):
        raise InputError(f"class {lacking[0][0]} has no line for {lacking[0][1]!r}: give every class every coefficient")
    return long.iloc[:, 0].set_axis(index).unstack().loc[classes, features]


def _on_our_baselines(table: Any, encoding: Encoding) -> Tidy:
    """Where our baseline level has a weight of its own, that moves into the intercept."""
    is_recoded = False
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
        is_recoded |= bool(theirs.iloc[:, 0].any())
        table = table.astype(float)
        table.iloc[:, intercepts[0]] += theirs.iloc[:, 0]
        others = table.iloc[:, np.delete(np.arange(len(names)), list(places.values()))]
        table = pd.concat([others, theirs.iloc[:, 1:].sub(theirs.iloc[:, 0], axis=0)], axis=1)
    return Tidy(table, is_recoded)
