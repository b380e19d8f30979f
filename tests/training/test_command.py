"""`convexclf check`, on a script, a notebook and a folder."""

import csv
import json
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from scripts import BATCH, FOLDED, X, Y

OBJECTIVE = ("--model", "logistic", "--convention", "lambda_half", "-C", 0.05)
LOADING = 'table = np.loadtxt("data.csv", delimiter=",")\nnp.save("w.npy", train(table[:, :-1], table[:, -1]))\n'
DECAYED = FOLDED.replace("grad[1:] += lam * theta[1:]", "grad += lam * theta")


@pytest.fixture
def folder(cli):
    np.savetxt("data.csv", np.c_[X, Y], delimiter=",", fmt=["%.17g"] * 3 + ["%d"])
    return Path()


@pytest.mark.slow
def test_a_script_saved_on_windows_is_checked_with_no_flags(cli, folder):
    Path("train.py").write_bytes(f"# λ{DECAYED}{LOADING}".replace("\n", "\r\n").encode("utf-8-sig"))
    code, out, _ = cli("check", "train.py")
    assert code == 1 and out.startswith("wrong: train.py, line 11. `grad` penalises `theta[0]`")
    assert sorted(path.name for path in folder.iterdir()) == ["data.csv", "train.py"]


@pytest.mark.slow
def test_a_notebook_names_its_cell_and_flags_state_the_objective(cli, folder):
    sources = [
        ("markdown", "# Mine"),
        ("code", "%matplotlib inline\n! ls\ndisplay(7\n%int(2))"),
        ("code", BATCH.replace("+ lam", "- lam")),
    ]
    cells = [
        {"cell_type": kind, "source": text.splitlines(True)}
        for kind, text in (*sources, ("code", LOADING.replace("np.save", "%time np.save")))
    ]
    Path("mine.IPYNB").write_text(json.dumps({"cells": cells}))
    code, out, _ = cli("check", "mine.IPYNB", *OBJECTIVE, "--json")
    result = json.loads(out)
    assert (code, result["outcome"], result["cell"], result["line"]) == (1, "wrong", 3, 9)


SUBMISSIONS = {
    "=bug.py": (DECAYED, "wrong", "penalises"),
    "crash.py": ("import os\ndef train(X, y):\n    os._exit(7)", "undecided", "code 7"),
    "library.py": (
        "from sklearn.linear_model import LogisticRegression as L\ndef train(X, y):\n    L().fit(X, y)",
        "undecided",
        "no loop",
    ),
    "mine/right.py": (f"{BATCH}train(np.load('lost.npy'), 0)\nif __name__ == '__main__':\n    input()", "right", ""),
    "pair/main.py": ("from util import fit\ndef train(X, y):\n    return fit(X, y)", "wrong", "util.py, line 11."),
    "sum.py": (
        f"total = 0\nfor _ in range(100):\n    total += 5e-4{BATCH.replace('0.05', 'total')}",
        "undecided",
        "cut short",
    ),
    "typo.py": ("def train(X, y)\n", "undecided", "line 1 is not valid"),
}


@pytest.mark.slow
def test_each_submission_costs_only_its_own_row(cli, folder):
    Path("class/mine").mkdir(parents=True)
    Path("class/pair").mkdir()
    Path("class/pair/util.py").write_text(DECAYED.replace("train", "fit"))
    for name, (text, *_) in SUBMISSIONS.items():
        Path("class", name).write_text(text)
    code, out, _ = cli("check", "class", "--data", "data.csv", "--entry", "train", *OBJECTIVE, "--out", "grades.csv")
    rows = list(csv.DictReader(Path("grades.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert code == 4 and list(rows[0]) == ["file", "outcome", "line", "cause"] and rows[0]["line"] == "11"
    assert rows[0]["file"] == "'=bug.py" and "=bug.py" in out
    for row, (_, outcome, words) in zip(rows, SUBMISSIONS.values(), strict=True):
        assert row["outcome"] == outcome and words in row["cause"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "flags", "words"),
    [
        ("import threading\nthreading.Event().wait()", ("--timeout", 1), "after 1 s"),
        ("import threading\nheld = b'x' * 2**29\nthreading.Event().wait()", ("--memory", 0.4), "more than 0.4 GB"),
    ],
)
def test_the_limits_stop_a_file(cli, text, flags, words):
    Path("slow.py").write_text(text)
    code, out, _ = cli("check", "slow.py", *flags)
    assert code == 4 and words in out


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("none.py",), "cannot read none.py"),
        (("train.py", "--entry", "train"), "--data"),
        (("train.py", "--out", "train.py"), "would overwrite"),
        (("train.py", "--out", "helper.py"), "would overwrite"),
        (("train.py", "--timeout", 0), "--timeout"),
        (("train.ipynb",), "not a notebook"),
    ],
)
def test_bad_input_is_named(cli, flags, words):
    Path("train.py").write_text(BATCH)
    Path("train.ipynb").write_text(BATCH)
    code, _, err = cli("check", *flags)
    assert code == 2 and words in err and Path("train.py").read_text() == BATCH


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux allows such a name.")
def test_a_name_that_is_not_utf_8_still_gets_its_row(cli):
    Path("class").mkdir()
    Path(os.fsdecode(b"class/m\xfcller.py")).write_text("x = 1")
    assert cli("check", "class", "--out", "grades.csv")[0] == 4 and r"m\xfcller.py" in Path("grades.csv").read_text()


def test_the_grades_do_not_overwrite_a_submission_through_a_link(cli):
    Path("class").mkdir()
    Path("class/train.py").write_text(BATCH)
    Path("grades.csv").symlink_to("class/train.py")
    code, _, err = cli("check", "class", "--out", "grades.csv")
    assert code == 2 and "would overwrite" in err and Path("class/train.py").read_text() == BATCH
