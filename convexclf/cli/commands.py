"""One function per command. Each returns its text and its JSON, and prints nothing."""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

import convexclf as cc
from convexclf import progress
from convexclf.analysis.study.knobs import COUNT
from convexclf.analysis.verify.goal import Goal
from convexclf.cli import inputs
from convexclf.cli.grading import grade
from convexclf.cli.job import Job, Output
from convexclf.data.numbers import positive
from convexclf.descent.registry import methods_for, usual_methods
from convexclf.errors import NotSeparableError, SeparationError, counted, listed
from convexclf.io.files import read_features
from convexclf.io.options import ReadOptions
from convexclf.report import text
from convexclf.report.writing import json_text, write
from convexclf.results import as_text, plain
from convexclf.solutions.inference import wald_columns
from convexclf.solvers.backends import SOLVERS

LEAST_C = 1e-3
GREATEST_C = 100.0


def run(options: Namespace) -> Output:
    inputs.check_outputs(options)
    if options.command == "predict":
        return predict(options)
    if options.command == "check":
        from convexclf.cli.checking import check

        return check(options)
    if options.command == "path":
        options = inputs.with_some_C(options)
    table = inputs.load(options)
    problem = inputs.state(options, table)
    job = Job(options, inputs.as_stated(table, problem), problem)
    progress.rename("solving")
    try:
        return COMMANDS[options.command](job)
    except (NotSeparableError, SeparationError) as error:
        lines = table.lines[error.rows]
        message = f"convexclf: {error}."
        if 0 < len(lines) < len(table.lines):
            message += f" In the file those rows are lines {listed(lines, 20)}."
        witness = {"error": type(error).__name__, "message": str(error), "witness": vars(error) | {"lines": lines}}
        if options.json:
            return Output(job.output(str, lambda: witness).text, message, error.exit_code)
        return Output("", f"{job.about}\n\n{message}", error.exit_code)


def _names(values: list[str] | None, default: str, everything: list[str]) -> list[str]:
    names = [name.strip() for value in values or [default] for name in value.split(",")]
    return everything if names == ["all"] else names


def compare(job: Job) -> Output:
    options = job.options
    try:
        step = options.step and float(options.step)
    except ValueError:
        step = options.step
    names = _names(options.methods, ",".join(usual_methods(job.problem)), methods_for(job.problem) or ["batch"])
    result = cc.compare(
        job.problem,
        {name: {"method": name, "step": step, "batch_size": options.batch_size} for name in names},
        epochs=options.epochs,
        seeds=options.seeds,
        solution=Goal.of(job.problem, None, options.time_limit).solution,
        progress=lambda name, epoch: progress.rename(f"{name}: epoch {epoch:,} of {options.epochs:,}"),
    )
    job.draw("plot_convergence", result)
    job.report(result)
    return job.output(result.summary, result.to_dict)


def solve(job: Job) -> Output:
    options = job.options
    if options.kkt and options.kernel:
        raise cc.InputError("--kkt covers linear problems: use explain for a kernel SVM's conditions")
    solution: Any = cc.solve(
        job.problem,
        options.formulation,
        solver=options.solver,
        time_limit=options.time_limit,
        parameter=options.parameter,
    )
    if options.out:
        cc.save_model(solution, options.out, job.table.encoding)
    job.report(solution)
    if options.kernel:
        vectors = counted(len(solution.coefficients), "support vector")
        holds_rows = options.out and options.kernel in ("poly", "rbf")
        remark = f"{options.out} holds training rows: its {vectors}." if holds_rows else ""
        return replace(job.output(solution.summary, solution.to_dict), remarks=remark)
    kkt = cc.kkt_report(solution) if options.kkt else None
    return job.output(
        lambda: text.solution_text(solution, options.all) + (f"\n\n{kkt}" if kkt else ""),
        lambda: solution.to_dict() | _wald(solution) | ({"kkt": kkt} if kkt else {}),
    )


def _wald(solution: "cc.Solution") -> dict[str, object]:
    """An MLE's table, each column in the shape of `standard_errors`."""
    if solution.standard_errors is None:
        return {}
    return {"wald": wald_columns(solution.problem.join(solution.w, solution.b), solution.standard_errors)}


def predict(options: Namespace) -> Output:
    model = cc.load_model(options.model_file)
    found = read_features(options.data, model.encoding, ReadOptions.from_arguments(options))
    if model.has_offset != (found.offset is not None):
        advice = "an offset: name its column with --offset" if model.has_offset else "no offset: leave out --offset"
        raise cc.InputError(f"the model was fitted with {advice}")
    # The rows have been standardised already, and the classes are to be spelt as a file spells them.
    unscaled = replace(model.encoding, means=None, scales=None)
    classifier: Any = replace(model, encoding=unscaled, classes=np.array(model.encoding.classes))
    predictions = classifier.predict(found.X, found.offset)
    if model.is_likelihood:
        key = "probabilities"
        titles = [f"P({label})" for label in model.encoding.classes]
        values = classifier.predict_proba(found.X, found.offset)
    else:
        key = "scores"
        values = classifier.decision_function(found.X, found.offset)
        titles = ["score"] if values.ndim == 1 else [f"score({label})" for label in model.encoding.classes]
    accuracy = None if found.labels is None else float(np.mean(predictions == found.labels))
    if options.json:
        result = json_text(
            {
                "classes": model.encoding.classes,
                "lines": found.lines,
                "predictions": predictions,
                key: values,
                "accuracy": accuracy,
            }
        )
    else:
        columns = [found.lines.tolist(), plain(predictions), *values.reshape(len(values), -1).T.tolist()]
        result = text.csv_text([["line", "prediction", *titles], *zip(*columns, strict=True)]).rstrip("\n")
    remarks = [
        *found.notes,
        *([] if accuracy is None else [f"accuracy {accuracy:.2%} on {counted(len(predictions), 'row')}"]),
    ]
    if options.out:
        write(options.out, result + "\n")
    return Output("" if options.out else result, "\n".join(remarks))


def support(job: Job) -> Output:
    options = job.options
    solution = job.optimum()
    progress.rename("finding the support vectors")
    found = cc.support_vectors(solution, time_limit=options.time_limit)
    held_out = None
    if options.leave_one_out:
        progress.rename("leaving out each support vector")
        held_out = cc.leave_one_out(solution, time_limit=options.time_limit)
    writes_rows = options.out is not None and Path(options.out).suffix.lower() == ".csv"
    proof = None
    if options.prove or (options.out and not writes_rows):
        proof = found.proof if options.time_limit is None else None  # Reading it may start a search with no limit.
        proof = proof or cc.prove(solution, time_limit=options.time_limit)
    if writes_rows:
        write(options.out, text.csv_text(text.support_records(found, job.table.lines, held_out)))
    elif options.out and proof:
        cc.save_proof(proof, options.out)
    job.draw("plot_support", found, lines=job.table.lines)

    def words() -> str:
        rows = text.support_text(found, job.table.lines, options.all, held_out)
        return rows + (f"\n\n{proof}\nre-checked independently" if proof else "")

    def document() -> dict[str, Any]:
        weights = {"w": getattr(solution, "w", None), "b": solution.b, "lines": job.table.lines}
        return weights | found.to_dict() | {"proof": proof} | ({"leave_one_out": held_out} if held_out else {})

    return job.output(words, document)


def explain(job: Job) -> Output:
    options = job.options
    found = cc.explain(job.optimum(), **({"most_rows": len(job.table.lines)} if options.all else {}))
    if options.latex and not options.json:
        return Output(found.latex)
    rows = f"Rows count from 0, and row 0 is on line {job.table.lines[0]} of the file."
    return job.output(lambda: f"{found}\n\n{rows}", lambda: found.to_dict() | {"lines": job.table.lines})


def verify(job: Job) -> Output:
    grades = grade(job)
    if job.options.out:
        write(job.options.out, text.csv_text(grades.records()))
    return job.output(grades.summary, grades.to_dict, grades.exit_code)


def formulations(job: Job) -> Output:
    solution = job.optimum()
    tables = {}
    for solver in _names(job.options.solver, "CLARABEL", list(SOLVERS)):
        progress.rename(f"solving each formulation with {solver}")
        tables[solver.upper()] = last = cc.compare_formulations(job.problem, solver=solver, solution=solution)

    def words() -> str:
        stated = {name: row for name, row in last.items() if job.options.show and row.variables}
        shown = [f"{name}\n{cc.formulate(job.problem, name, parameter=row.parameter)}" for name, row in stated.items()]
        parts = [
            job.problem.summary(),
            *shown,
            *(as_text([table.equivalent_cells()]) for table in tables.values()),
            *(as_text([cells]) for cells in last.lookalike_cells()),
            "The distance is that of the solver's own w from the certified optimum, over the optimum's length.",
        ]
        return "\n\n".join(parts)

    return job.output(
        words,
        lambda: {"formulations": {name: dict(table) for name, table in tables.items()}, "lookalikes": last.lookalikes},
    )


def path(job: Job) -> Output:
    """Exactly where the path is piecewise linear and nothing else is asked for, and otherwise at some values."""
    options = job.options
    problem = job.problem
    over = inputs.swept_over(options)
    has_range = options.C_min is not None or options.C_max is not None
    if has_range and (over != "C" or options.values):
        raise cc.InputError("--C-min and --C-max give a range of C: leave them out beside --over or --values")
    ends = (LEAST_C if options.C_min is None else options.C_min, GREATEST_C if options.C_max is None else options.C_max)
    is_exact = isinstance(problem, cc.SoftMarginSVM) and problem.is_plain_svm and over == "C"
    if is_exact and not options.values and options.cv is None:
        return _exact_path(job, *ends)
    values = (
        np.geomspace(positive("--C-min", ends[0]), positive("--C-max", ends[1]), COUNT) if has_range else options.values
    )
    swept = cc.sweep(problem, values, over, options.cv, time_limit=options.time_limit)
    if options.plot:
        from convexclf.report.sweeps import panels_of

        job.draw("plot_path", swept, panels=len(panels_of(swept)))
    job.report(swept)
    return job.output(swept.summary, swept.to_dict)


def _exact_path(job: Job, C_min: float, C_max: float) -> Output:
    options = job.options
    found = cc.c_path(
        job.problem,
        C_min,
        C_max,
        progress=lambda C: progress.rename(f"at C = {C:.3g}"),
        time_limit=options.time_limit,
    )
    job.draw("plot_path", found, panels=3)
    job.report(found)
    return job.output(
        lambda: text.path_text(found, job.table.lines, options.all),
        lambda: found.to_dict() | {"lines": job.table.lines},
    )


COMMANDS = {command.__name__: command for command in (compare, solve, support, explain, verify, formulations, path)}
