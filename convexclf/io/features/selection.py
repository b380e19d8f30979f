"""Which columns and rows are used for training. Every column is read before any is refused."""

from dataclasses import dataclass

import numpy as np

from convexclf.errors import InputError, counted, listed
from convexclf.io.features import targets
from convexclf.io.features.columns import Column, check_levels, read_column, read_levels, read_lists
from convexclf.io.features.identifiers import is_row_id
from convexclf.io.features.missing import Gaps
from convexclf.io.features.roles import Roles
from convexclf.io.options import ReadOptions
from convexclf.io.tables.grid import Grid
from convexclf.io.tables.lists import holds_lists
from convexclf.io.troubles import noting, refuse_any
from convexclf.rows import Array


@dataclass(frozen=True, eq=False)
class Selection:
    columns: dict[str, Column]
    """Every column of cells that is used, on the rows that are kept."""
    rows: Array
    notes: list[str]


def select(grid: Grid, roles: Roles, options: ReadOptions, needs: targets.Needs, *, is_strict: bool) -> Selection:
    """If `is_strict`, or if there is a refusal anyway, what would only get a note is refused too."""
    troubles: list[InputError] = []
    columns, wanted, notes = _read(grid, roles, options, troubles)
    features = [name for name in columns if name not in (roles.label, *roles.unused)]
    in_bulk = len(grid.names) - len({*grid.cells, *roles.unused})  # The features in a sparse matrix, or on a cluster.
    ids = [name for name in features if name not in roles.categorical and is_row_id(name, columns[name])]
    gaps = Gaps.of(grid, columns, wanted)
    costly = gaps.costly(set(features), in_bulk)

    if troubles or is_strict or gaps.are_in_the_way(may_drop_rows=options.drop_missing):
        has_better_features = in_bulk or {*features} - {*ids, *costly}
        spare = [name for name in ids if name not in costly and has_better_features]
        troubles += [_of_id(grid, name) for name in spare]
        troubles += [gaps.of_column(name) for name in costly]
        rest = gaps.without([*spare, *costly])
        if rest.are_in_the_way(may_drop_rows=options.drop_missing):
            troubles.append(rest.of_rows())
    if troubles and not features and not in_bulk:  # Leaving the faulty columns out would leave nothing.
        for trouble in troubles:
            trouble.mend = None if "drop" in (trouble.mend or {}) else trouble.mend
    if troubles:
        refuse_any(_with_the_labels(troubles, grid, roles, columns, wanted, options, needs))

    notes += gaps.notes()
    if costly:
        flags = " ".join(f"--drop {grid.flag(name)}" for name in costly)
        notes.append(f"With {flags}, {counted(int(gaps.without(costly).complete.sum()), 'row')} would be kept.")
    notes += [
        f"Used {grid.title(name)} as a feature, but it looks like a row id: --drop {grid.flag(name)} removes it."
        for name in ids
    ]
    kept = gaps.complete
    columns = {name: column.take(kept) for name, column in columns.items()}
    notes += [f"In {grid.title(name)}, read {listed(own.merged)}." for name, own in columns.items() if own.merged]
    return Selection(columns, np.flatnonzero(kept), notes)


def _read(
    grid: Grid, roles: Roles, options: ReadOptions, troubles: list[InputError]
) -> tuple[dict[str, Column], Array, list[str]]:
    """The columns that can be read, a mask of the rows that are wanted, and notes. Refusals go to `troubles`."""
    columns = {}
    wanted = np.ones(len(grid.lines), dtype=bool)
    notes: list[str] = []
    if roles.label is not None:
        with noting(troubles):
            label = targets.read_label(grid, roles, options)
            wanted, notes = targets.wanted_rows(label, options.classes)
            columns[roles.label] = label
        if any(trouble.mend for trouble in troubles):  # Under another label, the other columns fare differently.
            refuse_any(troubles)
    skipped = {roles.label, *roles.unused} - {*roles.numeric}
    for name in grid.cells:
        if name in roles.numeric:
            with noting(troubles, can_be_mended=False):
                columns[name] = read_column(grid, name, numeric=True)
        elif name not in skipped:
            with noting(troubles):
                columns[name] = _feature(grid, name, wanted, is_chosen=name in roles.categorical)
    if grid.spread is not None and options.drop_missing:
        is_complete = grid.spread.rows.map(lambda block: ~np.isnan(block).any(axis=1))
        if lost := int(np.sum(wanted & ~is_complete)):
            notes.append(f"Dropped {counted(lost, 'row')} with a missing feature.")
        wanted = wanted & is_complete
    return columns, wanted, notes


def _feature(grid: Grid, name: str, wanted: Array, *, is_chosen: bool) -> Column:
    if holds_lists(grid.cells[name]):
        return read_lists(grid, name)
    if grid.label_file is not None and _is_the_label(grid, name):
        raise grid.unusable(name, f"{grid.title(name)} is the same as the labels", grid.to_drop(name))
    column = read_levels(grid, name) if is_chosen else read_column(grid, name)
    if column.levels is not None:
        check_levels(grid, name, column.take(wanted & ~column.is_missing), is_chosen=is_chosen)
    return column


def _is_the_label(grid: Grid, name: str) -> bool:
    own, labels = (grid.cells[each].reset_index(drop=True) for each in (name, grid.label or ""))
    return bool(own.equals(labels))


def _of_id(grid: Grid, name: str) -> InputError:
    return grid.unusable(name, f"{grid.title(name)} looks like a row id", f"if it is one, {grid.to_drop(name)}")


def _with_the_labels(
    troubles: list[InputError], grid: Grid, roles: Roles, columns: dict[str, Column], wanted: Array,
    options: ReadOptions, needs: targets.Needs,
) -> list[InputError]:  # fmt: skip
    """The troubles, after any of the label. One that calls for another label, or for other rows, stands alone."""
    of_label: list[InputError] = []
    if all(name in columns for name in roles.answers):
        known = Gaps.of(grid, {name: columns[name] for name in roles.answers}, wanted).complete
        answers = {name: columns[name].take(known) for name in roles.answers}
        with noting(of_label):
            targets.of_answers(grid, roles, answers, np.flatnonzero(known), options, needs)
        if not known.any():
            return of_label or troubles
    return of_label if any(trouble.mend for trouble in of_label) else [*of_label, *troubles]
