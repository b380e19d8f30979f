"""`convexclf verify` grades every file, and no failure of its own is a verdict."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from samples import BOOK

from convexclf.cli import commands


@pytest.fixture
def book(cli):
    pd.DataFrame(BOOK[0], columns=["u", "v"]).assign(y=BOOK[1]).to_csv("book.csv", index=False)
    Path("right.json").write_text(json.dumps({"w": [0, 2], "b": -3}))
    return ["book.csv", "--model", "hard-margin"]


def test_a_folder_is_graded_at_every_depth(cli, book):
    Path("class/anna/week 1").mkdir(parents=True)
    Path("class/.git").mkdir()
    Path("class/.git/HEAD").write_text("not weights")
    Path("right.json").rename("class/right.json")
    Path("class/anna/week 1/w.json").write_text(json.dumps({"w": [1, 1], "b": 0}))
    code, out, _ = cli("verify", *book, "--json", "--", "class")
    assert code == 1
    assert {Path(row["file"]).name: row["ok"] for row in json.loads(out)["results"]} == {
        "w.json": False,
        "right.json": True,
    }


@pytest.mark.parametrize("make", [Path.mkdir, lambda path: path.symlink_to("."), lambda path: path.symlink_to("gone")])
def test_what_cannot_be_graded_in_a_folder_is_not_skipped(cli, book, make):
    Path("class").mkdir()
    Path("right.json").rename("class/right.json")
    make(Path("class/other"))
    code, out, _ = cli("verify", *book, "--", "class")
    assert code == 2 and "unreadable" in out and " ok " in out


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="this system has no device that is always full")
@pytest.mark.parametrize("streams", [["stdout"], ["stdout", "stderr"]])
def test_a_full_disk_is_no_verdict(book, streams):
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "convexclf", "verify", *book, "--", "right.json"]
        done = subprocess.run(command, **{"stderr": subprocess.PIPE} | dict.fromkeys(streams, full), text=True)
    assert done.returncode == 2 and (done.stderr is None or "cannot write the result" in done.stderr)


@pytest.mark.parametrize("fault", [ZeroDivisionError, MemoryError])
def test_a_crash_is_no_verdict(cli, book, monkeypatch, fault):
    def crash(*arguments):
        raise fault

    monkeypatch.setattr(commands, "run", crash)
    assert cli("verify", *book, "--", "right.json")[0] == 5


def test_the_command_does_not_call_undecided_weights_wrong(cli, book):
    code, out, _ = cli("verify", *book, "--tol", "1e-17", "--", "right.json")
    assert code == 4 and "undecided" in out


def test_a_model_that_was_standardised_on_other_rows_is_not_judged_on_these(cli, book):
    assert cli("solve", *book, "--standardize", "--out", "model.json")[0] == 0
    assert cli("verify", *book, "--standardize", "--", "model.json")[0] == 0
    pd.read_csv("book.csv").eval("v = 2 * v").to_csv("book.csv", index=False)
    code, out, _ = cli("verify", *book, "--standardize", "--", "model.json")
    assert code == 2 and "other means and scales" in out
