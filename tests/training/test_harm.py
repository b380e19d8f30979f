"""After a check, and after its variants have run, everything is as it was."""

import logging
import os
import random
import sys
import time

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scripts import BATCH, LOGISTIC, MINIBATCH, SOFTMAX, X3, Y3, X, Y, load

import convexclf as cc

BUG = ("+ lam * w", "- lam * w")
MEDDLING = """
import json, os, pathlib, random, shutil, time
from os import remove
import matplotlib.pyplot as plt
import numpy as np

w, HISTORY, calls = np.zeros(3), [], 0
LOG = open(pathlib.Path(__file__).with_name("log.txt"), "a")

class Counter:
    seen = []

def train(X, y, lam=0.05, cache={}):
    global w, calls, best
    random.seed(1), np.random.seed(1)
    calls, b, cache["X"] = calls + 1, 0.0, X
    order = np.random.permutation(len(y))
    X[:], y[:] = X[order], y[order]
    shutil.rmtree("old")
    os.makedirs("old")
    os.makedirs("new/runs")
    remove("spare.txt")
    for epoch in range(200):
        p = 1 / (1 + np.exp(-(X @ w + b)))
        w -= 0.5 * (X.T @ (p - y) / len(y) + lam * w)
        b -= 0.5 * np.mean(p - y)
        best = w.copy()
        HISTORY.append(b), Counter.seen.append(b), print(b), LOG.write("more"), time.sleep(5)
        if epoch == 0:
            np.save("new/runs/w.npy", w)
            os.replace("new/runs/w.npy", "best.npy")
            pathlib.Path("notes.txt").write_text(str(np.load("best.npy")))
"""


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*") if "__pycache__" not in path.parts}


def test_variables_files_and_random_state_are_kept(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old").mkdir()
    for name in ("old/run.txt", "spare.txt", "best.npy", "notes.txt"):
        (tmp_path / name).write_text("mine")
    module = load(tmp_path, MEDDLING, *BUG)
    rows, labels = X.copy(), Y.copy()

    def state():
        names = {name: id(value) for name, value in vars(module).items()}
        shared = (open, os.remove, time.sleep, sys.stdout, module.train.__code__, np.geterr())
        return files_in(tmp_path), names, shared, random.getstate(), np.random.get_state()[1].tolist()

    before = state()
    assert cc.check_code(LOGISTIC, module.train, rows, labels).fix
    module.LOG.close()
    assert state() == before and capsys.readouterr() == ("", "")
    assert (rows == X).all() and (labels == Y).all() and not module.w.any()
    assert (module.HISTORY, module.Counter.seen, module.train.__defaults__[1]) == ([], [], {})


def test_a_model_is_not_fitted_and_a_figure_is_not_drawn_on(tmp_path):
    model = load(tmp_path, MINIBATCH).Model()
    assert cc.check_code(SOFTMAX, model.fit, X3, Y3) and vars(model) == {"lam": 0.05}
    figure = plt.figure()
    drawing = (
        "import numpy",
        "import matplotlib.pyplot as plt, numpy",
        "    b = 0.0",
        "    b = 0.0; plt.figure(1).text(0, 0, 'x')",
    )
    assert cc.check_code(LOGISTIC, load(tmp_path, BATCH, *drawing).train, X, Y)
    assert plt.get_fignums()[-1] == figure.number and not figure.texts
    plt.close(figure)


@pytest.mark.parametrize(
    ("line", "words"), [("os.system('echo > made.txt')", "another program"), ("io.FileIO('made.txt', 'w')", "made.txt")]
)
def test_a_change_that_cannot_be_redirected_is_refused(tmp_path, monkeypatch, line, words):
    monkeypatch.chdir(tmp_path)
    module = load(tmp_path, BATCH, "import numpy", "import io, os, numpy", "    b = 0.0", f"    b = 0.0; {line}")
    check = cc.check_code(LOGISTIC, module.train, X, Y)
    assert check.outcome == "undecided" and words in check.cause and not (tmp_path / "made.txt").exists()


def test_a_generator_is_not_used_up(tmp_path):
    epochs = (k for k in range(50))
    check = cc.check_code(
        LOGISTIC, load(tmp_path, BATCH, "range(200)", "epochs", "lam=0.05", "epochs, lam=0.05").train, X, Y, epochs
    )
    assert "cannot be copied" in check.cause and next(epochs) == 0


def test_a_tracer_is_put_back_and_sees_none_of_the_runs(tmp_path):
    module = load(tmp_path, BATCH)
    files = set()

    def tracer(frame, event, argument):
        files.add(frame.f_code.co_filename)

    before = sys.gettrace()
    sys.settrace(tracer)
    try:
        check, after = cc.check_code(LOGISTIC, module.train, X, Y), sys.gettrace()
    finally:
        sys.settrace(before)
    assert check and after is tracer and module.__file__ not in files


def test_variants_that_loop_forever_or_swallow_errors_are_stopped(tmp_path):
    lines = ["k = 3", "while k != 0:", "    try:", "        k -= 1", "    except:", "        pass"]
    spinning = "".join(f"        {line}\n" for line in lines)
    changes = (
        "        db = ",
        f"{spinning}        db = ",
        "+ lam * w",
        "+ lam * w * k",
        "        p = ",
        "        k = 2\n        p = ",
    )
    assert cc.check_code(LOGISTIC, load(tmp_path, BATCH, *changes, "range(200)", "range(10**12)").train, X, Y).fix


@pytest.mark.slow
def test_no_edit_assigns_to_a_library(tmp_path, monkeypatch):
    monkeypatch.setattr("convexclf.analysis.verify.code.mending.repair.MOST_VARIANTS", 1000)
    module = load(tmp_path, BATCH, "1 / (1 + np.exp(-(X @ w + b)))", "np.arctan(X @ w + b) / np.pi")
    assert cc.check_code(LOGISTIC, module.train, X, Y).outcome == "wrong" and isinstance(np.pi, float)


SAVERS = {
    "text": "np.savetxt('w.txt', w); assert len(np.loadtxt('w.txt')) == 3",
    "a temporary file": "f = tempfile.NamedTemporaryFile(dir='.', delete=False); f.close(); os.replace(f.name, 'w')",
    "a thread": "threading.Timer(0.01, np.save, ('w.npy', w)).start()",
    "the environment": "os.environ['TRAINED'] = '1'; logging.root.addHandler(logging.NullHandler())",
}


@pytest.mark.parametrize("name", SAVERS)
def test_other_ways_to_save_leave_nothing(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", None)  # As in a new process, where finding it opens files under a lock.
    imports = ("import numpy", "import logging, os, tempfile, threading, numpy")
    module = load(tmp_path, BATCH, *imports, "    b = 0.0", f"    b = 0.0; {SAVERS[name]}")
    before = files_in(tmp_path), dict(os.environ), logging.root.handlers.copy()
    assert cc.check_code(LOGISTIC, module.train, X, Y)
    assert (files_in(tmp_path), dict(os.environ), logging.root.handlers) == before


def test_a_figure_that_is_passed_in_is_not_multiplied(tmp_path):
    _, axes = plt.subplots()
    before = plt.get_fignums()
    module = load(tmp_path, BATCH, "lam=0.05", "axes, lam=0.05", "    b = 0.0", "    b = 0.0; axes.plot(w)")
    assert cc.check_code(LOGISTIC, module.train, X, Y, axes) and plt.get_fignums() == before and not axes.lines
    plt.close("all")


def test_what_a_cache_holds_is_left_alone(tmp_path):
    cached = "import functools\n\n@functools.cache\ndef start():\n    return np.zeros(3)\n\ndef train"
    module = load(tmp_path, BATCH, "def train", cached, "np.zeros(X.shape[1])", "start()")
    held = module.start()
    assert cc.check_code(LOGISTIC, module.train, X, Y)
    assert module.start() is held and not held.any()
