"""From parsed arguments to data and a problem."""

import inspect
import math
import os
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from convexclf.data.dataset import Dataset
from convexclf.errors import InputError
from convexclf.io.features.targets import Needs
from convexclf.io.features.training import Table
from convexclf.io.files import read_for_model, table_from_frame
from convexclf.io.options import ReadOptions
from convexclf.io.tables import source
from convexclf.problems.conventions import Convention
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.problems.kinds import HardMarginSVM, Logistic, MulticlassSVM, SoftMarginSVM, Softmax
from convexclf.problems.problem import Problem

MODELS: dict[str, Any] = {
    "soft-margin": SoftMarginSVM,
    "hard-margin": HardMarginSVM,
    "multiclass": MulticlassSVM,
    "logistic": Logistic,
    "softmax": Softmax,
}
FLAGS = {"C": "-C", "loss": "--loss", "constraints": "--constraint", "hard_rows": "--hard-line", "groups": "--group"}
KERNEL_OPTIONS = {"poly": ("gamma", "degree", "coef0"), "rbf": ("gamma",)}
DEMO = "scikit-learn's breast-cancer set"


def check_outputs(options: Namespace) -> None:
    """Before any work: every output can be written, and is neither an input nor another output."""
    taken = [name for name in (options.data, options.labels, getattr(options, "model_file", None)) if name]
    for flag in ("out", "plot", "report"):
        if (name := getattr(options, flag, None)) is None:
            continue
        path = Path(name)
        if path.is_dir() or not path.absolute().parent.is_dir():
            raise InputError(f"--{flag} {name!r} is not a file in a folder that exists: give another path")
        for other in taken:
            if _is_or_holds(Path(other), path):
                action = "write into the input folder" if os.path.isdir(other) else "overwrite"
                raise InputError(f"--{flag} {name} would {action} {other}: choose another name")
        taken.append(name)
    if getattr(options, "plot", None):
        from convexclf.report.canvas import image_format

        image_format(options.plot)


def _is_or_holds(taken: Path, path: Path) -> bool:
    """Under any name or link. Every file in a folder of data is read as a part of it."""
    if any(place.resolve().is_relative_to(taken.resolve()) for place in (path, path.absolute().parent)):
        return True
    files = taken.rglob("*") if taken.is_dir() else [taken]
    return path.exists() and any(file.exists() and file.samefile(path) for file in files)


def swept_over(options: Namespace) -> str | int:
    return int(options.over) if (options.over or "").isdecimal() else options.over or "C"


def with_some_C(options: Namespace) -> Namespace:
    """For a path over C, whose problem needs one to be stated. A hard margin is where the soft margin's path ends."""
    if swept_over(options) != "C":
        return options
    if options.C is not None and options.convention is None:
        raise InputError("path runs over C, so it takes no -C: use --C-min and --C-max")
    model = "soft-margin" if options.model == "hard-margin" else options.model
    return Namespace(**vars(options) | {"model": model, "C": options.C or 1.0})


def load(options: Namespace) -> Table:
    reading = ReadOptions.from_arguments(options)
    kind = MODELS[options.model]
    needs = Needs(classes=kind not in (Logistic, Softmax), two=kind.is_binary)
    if getattr(options, "scheduler", None) is not None:
        from convexclf.io.folders import read_spread

        with source.reading(options.data):
            return read_spread(Path(options.data).absolute(), reading, needs)
    if options.data is not None:
        return read_for_model(options.data, reading, needs, partial(state, options))
    from sklearn.datasets import load_breast_cancer

    demo = load_breast_cancer(as_frame=True)
    return table_from_frame(
        demo.data.assign(diagnosis=demo.target_names[demo.target]), replace(reading, standardize=True), needs
    )


def state(options: Namespace, table: Table | Dataset) -> Any:
    """A linear problem, or a `KernelSVM` for the commands that take a kernel."""
    data = table if isinstance(table, Dataset) else table.dataset
    kind = MODELS[options.model]
    if data.offset is not None and kind is not Logistic:
        raise InputError(f"--model {options.model} takes no --offset: leave it out, or use --model logistic")
    given = {"C": options.C, "loss": options.loss, "penalty": options.penalty, "constraints": options.constraint}
    given |= {
        "l1_ratio": options.l1_ratio,
        "penalty_factor": _by_name(options.penalty_factor, "--penalty-factor", float),
    }
    given |= {
        "groups": _by_name(options.group, "--group", str),
        "robust": options.robust,
        "robust_norm": options.robust_norm,
    }
    given |= {"hard_rows": options.hard_line and [_row_on(table, line) for line in options.hard_line]}
    given = {name: value for name, value in given.items() if value is not None}
    if unknown := [_flag(name) for name in given if name not in inspect.signature(kind).parameters]:
        raise InputError(f"--model {options.model} takes no {unknown[0]}: leave it out, or choose another model")
    if options.convention is not None:
        if options.C is None:
            raise InputError("--convention says how to read -C: give its value with -C")
        given["C"] = Convention(options.convention, options.C)
    if given.get("C") == math.inf and kind is SoftMarginSVM:
        raise InputError("-C inf is the hard margin", advice="give --model hard-margin in its place")
    if kind is MulticlassSVM and given.get("C") == math.inf:
        given["C"] = None
    if of_kernel := _kernel_options(options):
        others = [*(set(given) - {"C"}), *filter(vars(options).get, ("convention", "intercept"))]
        if kind not in (SoftMarginSVM, HardMarginSVM) or others:
            flag = _flag(others[0]) if others else f"--model {options.model}"
            raise InputError(f"--kernel takes no {flag}: it is the plain soft or hard margin")
        return KernelSVM(data, C=None if kind is HardMarginSVM else given.get("C", 1.0), **of_kernel)
    return kind(data, intercept=options.intercept, **given)


def _kernel_options(options: Namespace) -> dict[str, Any]:
    given = {name: getattr(options, name, None) for name in ("kernel", "gamma", "degree", "coef0")}
    given = {name: value for name, value in given.items() if value is not None}
    for name in given.keys() - {"kernel", *KERNEL_OPTIONS.get(given.get("kernel") or "", ())}:
        kernels = " or ".join(kernel for kernel, names in KERNEL_OPTIONS.items() if name in names)
        raise InputError(f"--{name} needs --kernel {kernels}")
    if given.get("kernel") == "precomputed" and options.standardize:
        raise InputError("--standardize would change a precomputed kernel into another matrix: leave it out")
    return given


def _row_on(table: Table | Dataset, line: int) -> int:
    if isinstance(table, Dataset) or line not in table.lines:
        raise InputError(f"--hard-line {line}: no row that is used lies on that line of the file")
    return int(table.lines.tolist().index(line))


def as_stated(table: Table, problem: Problem) -> Table:
    """The table with the problem's targets, which are probabilities where the file left that open."""
    if problem.data.targets is None or table.dataset.targets is not None:
        return table
    encoding = replace(table.encoding, classes=tuple(problem.classes.tolist()))
    note = f"Read the labels as probabilities: --categorical {table.label} keeps them as the names of classes."
    return replace(table, dataset=problem.data, encoding=encoding, notes=(*table.notes, note))


def _by_name(texts: list[str] | None, flag: str, kind: Callable[[str], Any]) -> dict[str, Any] | None:
    """A name may hold an equals sign itself, as an indicator's does."""
    if texts is None:
        return None
    values = {}
    for text in texts:
        try:
            name, value = text.rsplit("=", 1)
            values[name.strip()] = kind(value.strip())
        except ValueError:
            what = flag.split("-")[-1]
            raise InputError(f"{flag} {text}: write a feature's name and its {what}, such as age=0") from None
    return values


def _flag(option: str) -> str:
    return FLAGS.get(option, f"--{option.replace('_', '-')}")
