"""The options give each column its role: label, probability, weight, offset, feature or none."""

from typing import NamedTuple

from convexclf.errors import InputError
from convexclf.io.options import ReadOptions
from convexclf.io.tables.grid import Grid
from convexclf.io.tables.lists import holds_lists


class Roles(NamedTuple):
    label: str | None
    """None if there are columns of probabilities."""
    probabilities: tuple[str, ...]
    weight: str | None
    offset: str | None
    trials: str | None
    unused: tuple[str, ...]
    """The columns other than the label that give no feature."""
    categorical: set[str]
    is_label_chosen: bool

    @property
    def numeric(self) -> list[str]:
        """The columns that give no feature and must hold numbers."""
        return [name for name in (*self.probabilities, self.weight, self.offset, self.trials) if name is not None]

    @property
    def answers(self) -> tuple[str, ...]:
        """The columns that hold what is to be predicted."""
        return tuple(name for name in (*self.probabilities, self.label, self.trials) if name is not None)


def roles_of(grid: Grid, options: ReadOptions) -> Roles:
    named_label = None if grid.label_file else options.label  # It then names a column of the second file.
    has_other_roles = any((options.weight, options.offset, options.trials, options.probabilities, options.categorical))
    if grid.first_index is not None and (has_other_roles or named_label not in (None, grid.label, "1")):
        raise InputError(
            "a LIBSVM file fixes its columns' roles: "
            "leave out --label, --probabilities, --weight, --offset, --trials and --categorical"
        )
    if options.probabilities and (options.label or options.classes or options.labels):
        raise InputError("--probabilities takes the place of a label: leave out --label, --labels and --classes")
    if options.trials and (options.probabilities or options.classes or options.positive):
        raise InputError(
            "with --trials the label counts successes: leave out --probabilities, --classes and --positive"
        )
    trials = grid.find(options.trials, "--trials") if options.trials else None
    weight = grid.find(options.weight, "--weight") if options.weight else None
    offset = grid.find(options.offset, "--offset") if options.offset else None
    probabilities = tuple(grid.find(name, "--probabilities") for name in options.probabilities)
    numeric = [name for name in (*probabilities, weight, offset, trials) if name is not None]
    if len(set(numeric)) < len(numeric):
        raise InputError(
            "one column is named twice among --probabilities, --weight, --offset and --trials: give each its own"
        )
    unused = tuple(dict.fromkeys([grid.find(name, "--drop") for name in options.drop] + numeric))
    categorical = {grid.find(name, "--categorical") for name in options.categorical} - {*unused}

    label = None
    if not probabilities:
        label = grid.find(named_label, "--label") if named_label else grid.label or _last_column(grid, unused)
        if label not in grid.names:
            raise InputError(
                "the file holds no labels", advice="save them as y, name them with --label, or give --labels"
            )
        if label in unused:
            role = {offset: "the offset", trials: "the trials"}.get(label, "dropped or be the weight")
            raise InputError(f"{grid.title(label)} is the label, so it cannot also be {role}")
    idle = [name for name in grid.index if name not in (label, *categorical, *unused)]
    return Roles(label, probabilities, weight, offset, trials, (*unused, *idle), categorical, options.label is not None)


def _last_column(grid: Grid, unused: tuple[str, ...]) -> str:
    """The last one that could be a label."""
    backwards = (name for name in reversed(grid.names) if _could_be_the_label(grid, name, unused))
    last = next(backwards, grid.names[-1])
    if last in grid.unplaced:
        stored = next((name for name in backwards if name not in grid.unplaced), last)
        raise InputError(
            f"the folder is divided by {grid.title(last)}, and does not record whether that was the last column",
            advice=f"name the label with --label (the files end in {grid.title(stored)})",
            mend={"label": grid.flag(stored)},
        )
    return last


def _could_be_the_label(grid: Grid, name: str, unused: tuple[str, ...]) -> bool:
    cells = grid.cells.get(name)
    return name not in (*unused, *grid.index) and not (cells is not None and holds_lists(cells))
