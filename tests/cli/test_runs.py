"""Many runs at once: in plots, on the page and under `convexclf verify`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from loops import Loop
from samples import overlapping_iris, standardised

import convexclf as cc

X, Y = standardised(*overlapping_iris())
PROBLEM = cc.Logistic(X, Y, cc.Convention("lambda", 0.01))
LOOP = Loop(X, Y - 1, "logistic", np.full(300, 2.0))
COMMAND = ["verify", "iris.csv", "--model", "logistic", "-C", "0.01", "--convention", "lambda"]


def run(bug=None):
    return np.array([np.append(*pair) for pair in LOOP.run(bug)])


def legend_of(ax):
    return [entry.get_text() for entry in ax.get_legend().get_texts()]


def test_the_users_runs_are_drawn_beside_ours(tmp_path):
    ours = cc.compare(PROBLEM, ["nesterov"], epochs=100)
    runs = {"ours": ours, "_mine <b>": cc.verify_run(PROBLEM, run()), "$lost 2": run("factor of 2 lost")}
    ax = cc.plot_convergence(runs, measure="objective")
    optimum = f"{ours.solution.your_objective:.6g}"
    assert [line.get_ydata()[0] for line in ax.lines[:3]] == pytest.approx([np.log(2)] * 3)
    assert legend_of(ax)[1] == f"_mine <b>: {optimum}" and legend_of(ax)[-1] == f"optimum: {optimum}"
    cc.save_report(runs, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "_mine &lt;b&gt;" in page and "$lost 2" in page and "nesterov" in page and optimum[:-1] in page


def test_runs_on_two_problems_are_not_mixed():
    other = cc.verify_run(PROBLEM.replace(C=3.0), run())
    with pytest.raises(cc.InputError, match="'b' was verified against another problem"):
        cc.plot_convergence({"a": cc.verify_run(PROBLEM, run()), "b": other})
    with pytest.raises(cc.InputError, match="no run with its problem"):
        cc.plot_convergence({"a": run()})


@pytest.fixture
def folder(cli):
    pd.DataFrame(X, columns=list("pqrs")).assign(y=Y).to_csv("iris.csv", index=False)
    Path("class").mkdir()
    return Path("class")


def grades():
    return pd.read_csv("grades.csv").assign(file=lambda table: table.file.str[6:]).set_index("file")


def test_runs_and_final_weights_get_a_row_each(cli, folder):
    np.save(folder / "right.npy", run())
    pd.DataFrame(run("b frozen"), columns=[*"pqrs", "b"]).rename_axis("epoch").to_csv(folder / "frozen.csv")
    states = [{"weight": [theta[:-1].tolist()], "bias": [theta[-1]]} for theta in run("factor of 2 lost")[:5]]
    (folder / "short.json").write_text(json.dumps(states))
    np.savetxt(folder / "final.txt", run()[-1])
    np.save(folder / "overflow.npy", np.vstack([run("wrong sign")[:30], np.full((2, 5), np.nan)]))
    (folder / "=broken.json").write_text("{")
    code, out, _ = cli(*COMMAND, "--step", 2, "--out", "grades.csv", "--", folder)
    table = grades()
    assert code == 2 and "your objective" in out
    assert table.result.to_dict() == {
        "=broken.json": "unreadable",
        "final.txt": "ok",
        "frozen.csv": "FAIL",
        "overflow.npy": "unreadable",
        "right.npy": "ok",
        "short.json": "FAIL",
    }
    assert table.reading["right.npy"] == "converged" and "index 30" in table.diagnosis["overflow.npy"]
    assert "b is frozen" in table.diagnosis["frozen.csv"] and "factor of 2" in table.diagnosis["short.json"]
    assert table.your_objective["final.txt"] == pytest.approx(cc.solve(PROBLEM).your_objective)


def test_a_run_may_carry_its_own_steps_and_batches(cli, folder):
    batches = [list(range(start, start + 10)) for start in range(0, 100, 10)]
    loop = Loop(X, Y - 1, "logistic", np.full(10, 0.3), batches=batches, momentum=0.5)
    iterates = [np.append(*pair).tolist() for pair in loop.run("b decayed")]
    (folder / "a.json").write_text(json.dumps({"iterates": iterates, "step": 0.3, "batches": batches, "momentum": 0.5}))
    assert "b is decayed" in cli(*COMMAND, "--", folder)[1]


def test_grades_replace_only_earlier_grades(cli, folder):
    np.savetxt(folder / "final.csv", run()[-1])
    for _ in range(2):
        assert cli(*COMMAND, "--out", folder / "grades.csv", "--", folder)[0] == 0
    assert len(pd.read_csv(folder / "grades.csv")) == 1
    for kept in (folder / "final.csv", Path("iris.csv")):
        before = kept.read_bytes()
        assert cli(*COMMAND, "--out", kept, "--", folder / "final.csv")[0] == 2 and kept.read_bytes() == before
