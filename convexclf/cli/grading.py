"""`convexclf verify`: one line for each file of weights."""

import math
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import convexclf as cc
from convexclf import progress
from convexclf.analysis.verify.advice import for_weights
from convexclf.analysis.verify.diagnosis import is_diagnosable
from convexclf.analysis.verify.trends import FEWEST
from convexclf.analysis.verify.weights import judged
from convexclf.certify.judgement import NOT_OPTIMAL
from convexclf.cli import inputs
from convexclf.cli.grades import COLUMNS, Grade, Grades
from convexclf.cli.job import Job
from convexclf.data.numbers import positive
from convexclf.errors import InputError
from convexclf.io.weights.layouts import KernelModel, Written
from convexclf.io.weights.reader import read_weights
from convexclf.problems.kernel_svm import KernelSVM
from convexclf.problems.problem import Problem
from convexclf.results import plain
from convexclf.solutions.solution import Solution

MOST_STATISTICS = 12  # Lines that a table of coefficients and their tests may have.


def grade(job: Job) -> Grades:
    options = job.options
    positive("--tol", options.tol)
    if options.step is not None:
        positive("--step", options.step)
    files = [file for name in options.weights for file in _files(Path(name), ())]
    files = _without_output(files, options.out)
    saved = {file: _read(job, file) for file in files}
    job = _under_their_kernel(job, [each for each in saved.values() if not isinstance(each, InputError)])
    solution = job.optimum()
    results = []
    for k, file in enumerate(files):
        progress.rename(f"file {k + 1} of {len(files)}")
        try:
            results.append(_grade_file(job, solution, file, saved[file]))
        except InputError as error:
            results.append(Grade(str(file), error=": ".join(filter(None, [error.fault, error.advice]))))
    return Grades(solution, tuple(results))


def _read(job: Job, file: Path) -> Written | KernelModel | InputError:
    try:
        return read_weights(file, job.table.encoding)
    except InputError as error:
        return error


def _under_their_kernel(job: Job, saved: list[Written | KernelModel]) -> Job:
    """Where every file is a model with the same kernel, that stands for any of its flags that were left out."""
    options = job.options
    kernels = [each.kernel if isinstance(each, KernelModel) else {} for each in saved]
    kernel = kernels[0] if kernels and kernels.count(kernels[0]) == len(kernels) else {}
    if kernel and options.model.endswith("margin") and options.kernel in (None, kernel["kernel"]):
        left_out = {name: value for name, value in kernel.items() if getattr(options, name) is None}
        return replace(job, problem=inputs.state(Namespace(**vars(options) | left_out), job.table))
    return replace(job, problem=job.problem.in_features()) if options.kernel == "linear" else job  # type: ignore[attr-defined]


def _without_output(files: list[Path], out: str | None) -> list[Path]:
    """Earlier grades in a folder are replaced, and not graded. No other file is overwritten."""
    if out is None or not Path(out).is_file():
        return files
    others = [file for file in files if not (file.exists() and file.samefile(out))]
    if len(others) < len(files) and not Path(out).read_bytes().startswith(",".join(COLUMNS).encode()):
        raise InputError(f"--out {out} would overwrite a file of weights: choose another name")
    return others


def _grade_file(job: Job, solution: Solution, file: Path, saved: Written | KernelModel | InputError) -> Grade:
    if isinstance(saved, InputError):
        raise saved
    if isinstance(job.problem, KernelSVM):
        verdict = cc.verify(job.problem, saved, tol=job.options.tol, solution=solution)
        C = float(np.abs(saved.coefficients).max(initial=0)) if isinstance(saved, KernelModel) else 0.0
        is_other = not verdict and not math.isclose(C, job.problem.C or C, rel_tol=1e-4)
        return Grade(str(file), verdict, slip=f"its largest multiplier suggests -C {C:.8g}" if is_other else None)
    if isinstance(saved, KernelModel):
        flags = " ".join(f"--{name} {value}" for name, value in saved.kernel.items())
        raise InputError(
            "the model has a kernel, and the problem is linear", advice=f"verify it as an SVM with {flags}"
        )
    if (run := _as_run(job.problem, saved)) is None:
        return _grade_weights(job, solution, file, saved)
    replay = dict(saved.options)
    if job.options.step is not None:  # What the file says of its steps comes first.
        replay = {"step": job.options.step, "momentum": job.options.momentum} | replay
    return _grade_run(job, solution, file, run, plain(replay) if "step" in replay else {})


def _grade_weights(job: Job, solution: Solution, file: Path, weights: Written) -> Grade:
    problem = job.problem
    verdict = cc.verify(problem, weights, tol=job.options.tol, solution=solution)
    if verdict.outcome != NOT_OPTIMAL:
        return Grade(str(file), verdict)
    w, b = problem.read_weights(weights, None)
    theta = problem.join(w, b)
    if judged(problem, -theta, verdict.tol, solution):
        words = "optimal with the classes swapped: see --positive" if problem.is_binary else "optimal if negated"
        return Grade(str(file), verdict, slip=words)
    if not is_diagnosable(problem):
        return Grade(str(file), verdict)
    diagnosis = cc.diagnose(problem.data, None, w, b, time_limit=job.options.time_limit)
    is_as_stated = diagnosis.loss and not diagnosis.differences(problem)
    return Grade(str(file), verdict, diagnosis, for_weights(problem, theta) if is_as_stated else None)


def _as_run(problem: Problem, weights: Written) -> list[Written] | None:
    """The iterates, if the file has a line of weights for each of several."""
    w, b = weights[:2]
    sizes = {problem.scores_per_row * problem.rows.d}
    if b is None:
        sizes = {math.prod(problem.shape), *([] if problem.has_intercept else sizes)}
    if w.ndim < 2 or w.size in sizes or w[0].size not in sizes:
        return None
    if b is None:
        return [weights._replace(w=each) for each in w]
    if np.size(b) != len(w) * problem.scores_per_row:
        raise InputError(f"it has {len(w):,} iterates of w and {np.size(b):,} numbers for b: give b for each")
    return [weights._replace(w=each, b=own) for each, own in zip(w, np.reshape(b, (len(w), -1)), strict=True)]


def _grade_run(job: Job, solution: Solution, file: Path, run: list[Written], replay: dict[str, Any]) -> Grade:
    """The verdict is on the last iterate."""
    problem = job.problem
    verdict = partial(cc.verify, problem, tol=job.options.tol, solution=solution)
    last = verdict(run[-1])
    if not last and not replay and len(run) <= MOST_STATISTICS and any(map(verdict, run[:-1])):
        raise InputError(
            f"an earlier one of its {len(run):,} lines is optimal and the last is not, so it may be no run",
            advice="if the others are standard errors or tests, keep only the coefficients; for a run, give --step",
        )
    if len(run) >= FEWEST:
        reading = cc.verify_run(problem, run, solution=solution, **replay)
        return Grade(str(file), last, slip=reading.message, reading=reading.reading, steps=reading.steps)
    if replay and not (steps := cc.verify_steps(problem, run, **replay)):
        return Grade(str(file), last, slip=str(steps).replace("\n", ". "), steps=steps)
    return _grade_weights(job, solution, file, run[-1])


def _files(path: Path, above: tuple[Path, ...]) -> list[Path]:
    """A folder stands for all that is visible in it, at any depth.

    One that is empty, cannot be listed or links back to a folder above it is left to fail as unreadable.
    """
    try:
        if not path.is_dir() or path.resolve() in above:
            return [path]
        inside = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
    except OSError:
        return [path]
    return [file for entry in inside for file in _files(entry, (*above, path.resolve()))] or [path]
