"""`convexclf verify`: one line for each file of weights."""

import math
from pathlib import Path
from typing import Any

import numpy as np

import convexclf as cc
from convexclf import progress
from convexclf.analysis.verify.diagnosis import is_diagnosable
from convexclf.analysis.verify.iterates import read_iterates
from convexclf.analysis.verify.trends import FEWEST
from convexclf.certify.judgement import NOT_OPTIMAL
from convexclf.certify.solution import Solution
from convexclf.cli.grades import COLUMNS, Grade, Grades
from convexclf.cli.job import Job
from convexclf.errors import InputError
from convexclf.io.numbers import positive
from convexclf.io.weights.reader import Saved, read_weights
from convexclf.io.weights.shapes import split_saved
from convexclf.problems.problem import Problem
from convexclf.results import plain
from convexclf.rows import Array


def grade(job: Job) -> Grades:
    options = job.options
    positive("--tol", options.tol)
    if options.step is not None:
        positive("--step", options.step)
    files = [file for name in options.weights for file in _files(Path(name), ())]
    files = _without_output(files, options.out)
    solution = job.optimum()
    results = []
    for k, file in enumerate(files):
        progress.rename(f"file {k + 1} of {len(files)}")
        try:
            results.append(_grade_file(job, solution, file))
        except InputError as error:
            results.append(Grade(str(file), error=": ".join(filter(None, [error.fault, error.advice]))))
    return Grades(solution, tuple(results))


def _without_output(files: list[Path], out: str | None) -> list[Path]:
    """Earlier grades in a folder are replaced, and not graded. No other file is overwritten."""
    if out is None or not Path(out).is_file():
        return files
    others = [file for file in files if not (file.exists() and file.samefile(out))]
    if len(others) < len(files) and not Path(out).read_bytes().startswith(",".join(COLUMNS).encode()):
        raise InputError(f"--out {out} would overwrite a file of weights: choose another name")
    return others


def _grade_file(job: Job, solution: Solution, file: Path) -> Grade:
    problem = job.problem
    saved = read_weights(file, job.table.encoding)
    if (iterates := _as_run(problem, saved)) is not None:
        return _grade_run(job, solution, file, iterates, dict(saved.options))
    w, b = split_saved(saved.w, saved.b, problem.shape, has_intercept=problem.has_intercept)
    return _grade_weights(job, solution, file, w, b)


def _grade_weights(job: Job, solution: Solution, file: Path, w: Array, b: Any) -> Grade:
    problem = job.problem
    verdict = cc.verify(problem, w, b, tol=job.options.tol, solution=solution)
    if verdict.outcome != NOT_OPTIMAL:
        return Grade(str(file), verdict)
    if (slip := _slip(verdict, problem.join(*problem.read_weights(w, b)))) or not is_diagnosable(problem):
        return Grade(str(file), verdict, slip=slip)
    return Grade(str(file), verdict, cc.diagnose(problem.data, None, w, b, time_limit=job.options.time_limit))


def _as_run(problem: Problem, saved: Saved) -> Array | None:
    """The iterates, if the file has a line of weights for each of several."""
    sizes = {problem.scores_per_row * problem.rows.d}
    if saved.b is None:
        sizes = {math.prod(problem.shape), *([] if problem.has_intercept else sizes)}
    if saved.w.ndim < 2 or saved.w.size in sizes or saved.w[0].size not in sizes:
        return None
    if saved.b is not None and np.size(saved.b) != len(saved.w) * problem.scores_per_row:
        raise InputError(
            f"it has {len(saved.w):,} iterates of w and {np.size(saved.b):,} numbers for b: give b for each"
        )
    return read_iterates(problem, saved.w if saved.b is None else zip(saved.w, np.asarray(saved.b), strict=True))


def _grade_run(job: Job, solution: Solution, file: Path, iterates: Array, replay: dict[str, Any]) -> Grade:
    """The verdict is on the last iterate. What the file says of its steps comes before the command's flags."""
    problem = job.problem
    verdict = cc.verify(problem, *problem.split(iterates[-1]), tol=job.options.tol, solution=solution)
    if job.options.step is not None:
        replay = {"step": job.options.step, "momentum": job.options.momentum} | replay
    replay = {name: plain(value) for name, value in replay.items()} if "step" in replay else {}
    if len(iterates) >= FEWEST:
        found = cc.verify_run(problem, iterates, solution=solution, **replay)
        return Grade(str(file), verdict, slip=found.message, reading=found.reading, steps=found.steps)
    if replay and not (steps := cc.verify_steps(problem, iterates, **replay)):
        return Grade(str(file), verdict, slip=steps.cause, steps=steps)
    return _grade_weights(job, solution, file, *problem.split(iterates[-1]))


def _slip(verdict: "cc.Verdict", theta: Any) -> str | None:
    """Another reading of the same numbers under which they pass."""
    problem = verdict.problem
    readings = {
        "optimal with the classes swapped: see --positive" if problem.is_binary else "optimal if negated": -theta
    }
    if problem.has_intercept:
        readings["optimal if the first number is b: write w, then b"] = np.roll(theta, -1, axis=-1)
    for words, other in readings.items():
        if cc.verify(problem, *problem.split(other), tol=verdict.tol, solution=verdict.solution).ok:
            return words
    return None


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
