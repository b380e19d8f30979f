"""What a command is given, and what it hands back."""

import os
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import convexclf as cc
from convexclf import progress
from convexclf.cli import inputs
from convexclf.io.features.training import Table
from convexclf.problems.problem import Problem
from convexclf.report.writing import json_text, write
from convexclf.solutions.solution import Solution


@dataclass(frozen=True)
class Output:
    text: str
    remarks: str = ""
    """For stderr."""
    exit_code: int = 0


@dataclass(frozen=True)
class Job:
    options: Namespace
    table: Table
    problem: Problem

    @property
    def about(self) -> str:
        return f"{self.options.data or inputs.DEMO}: {self.table}"

    @property
    def about_in_public(self) -> str:
        """With the file's name in place of its path, for a page that people send on."""
        name = Path(os.path.abspath(self.options.data)).name if self.options.data else inputs.DEMO
        return f"{name}: {self.table}"

    def optimum(self) -> Solution:
        return cc.solve(self.problem, time_limit=self.options.time_limit)

    def output(self, words: Callable[[], str], document: Callable[[], dict[str, Any]], exit_code: int = 0) -> Output:
        """Whichever form was asked for, after the facts about the data."""
        if not self.options.json:
            return Output(f"{self.about}\n\n{words()}", exit_code=exit_code)
        data = self.table.dataset
        facts = {"label": self.table.label, "classes": data.classes, "features": data.features, "rows": len(data.codes)}
        facts |= {
            "positive_class": data.classes[-1] if self.problem.is_binary else None,
            "data_notes": self.table.notes,
        }
        return Output(json_text(facts | document()), exit_code=exit_code)

    def draw(self, plot: str, result: Any, panels: int = 1, **options: Any) -> None:
        if self.options.plot:
            from convexclf.report import canvas

            progress.rename("drawing")
            ax = getattr(cc, plot)(result, canvas.off_screen(panels), **options)
            write(self.options.plot, canvas.render(ax, canvas.image_format(self.options.plot)))

    def report(self, result: Any) -> None:
        if self.options.report:
            progress.rename("writing the report")
            cc.save_report(result, self.options.report, about=self.about_in_public, lines=self.table.lines)
