"""The commands, as a user runs them."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from samples import BOOK, FIXTURES, iris, overlapping_iris, path_of

import convexclf as cc

NAMES = ["sepal length", "sepal width", "petal length", "petal width"]
HOSTILE = ["<script>alert(1)</script>", r"$\frac{$", "\x1b[31m[red]"]


@pytest.fixture
def data(tmp_path):
    X, y = overlapping_iris()
    frame = pd.DataFrame(X, columns=NAMES).assign(species=np.where(y == 1, "versicolor", "virginica"))
    frame.to_csv(tmp_path / "iris.csv", index=False)
    return frame


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from convexclf.cli.arguments import parser; parser().format_help(); print('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "False\n"


def test_compare_with_no_data(cli):
    code, out, _ = cli("compare", "--plot", "curves.png", "--report", "page.html")
    assert code == 0 and "positive class malignant" in out and "certified optimum 26.525455" in out
    assert [
        float(line.split()[1]) < 1e-2 for line in out.splitlines() if line.startswith(("batch", "sgd", "mini"))
    ] == [True] * 3
    page = Path("page.html").read_text(encoding="utf-8")
    assert Path("curves.png").read_bytes().startswith(b"\x89PNG")
    assert page.count('src="data:image/png') == page.count("src=") == 3 and "href=" not in page


def test_solve_save_and_predict(cli, data):
    code, out, _ = cli("solve", "iris.csv", "--model", "logistic", "--standardize", "--out", "model.json", "--json")
    result, expected = json.loads(out), cc.solve(cc.Logistic(*overlapping_iris()))
    assert (code, result["features"], result["classes"], result["rows"]) == (0, NAMES, ["versicolor", "virginica"], 100)
    assert result["objective"] == pytest.approx(expected.objective) and 0 < result["gap"] < 1e-9
    data[NAMES[::-1]].assign(note="new").to_csv("new.csv", index=False)
    printed = pd.read_csv(io.StringIO(cli("predict", "model.json", "new.csv")[1]))
    assert printed["P(virginica)"].to_numpy() == pytest.approx(
        expected.predict_proba(overlapping_iris()[0])[:, 1], abs=1e-9
    )
    assert cc.load_model("model.json").predict(data).tolist() == printed["prediction"].tolist()


def test_softmax_round_trip(cli):
    X, y = iris()
    solution = cc.solve(cc.Softmax(X, y, 1.0))
    cc.save_model(solution, "model.json")
    np.savetxt("rows.csv", X, delimiter=",")
    assert (
        json.loads(cli("predict", "model.json", "rows.csv", "--json")[1])["predictions"] == solution.predict(X).tolist()
    )


def test_a_model_of_version_1_still_opens(cli):
    Path("new.csv").write_text("colour,size\nred,3\nblue,1\n")
    result = json.loads(cli("predict", FIXTURES / "model_v1.json", "new.csv", "--json")[1])
    assert result["predictions"] == ["yes", "no"] and result["scores"] == pytest.approx([1, -3])


@pytest.mark.parametrize(
    ("change", "words"),
    [({"version": 4}, "upgrade"), ({"w": [1.0]}, "damaged"), ({"format": "x"}, "not a convexclf model")],
)
def test_other_model_files_are_refused(tmp_path, change, words):
    (tmp_path / "m.json").write_text(json.dumps(json.loads((FIXTURES / "model_v1.json").read_text()) | change))
    with pytest.raises(cc.InputError, match=words):
        cc.load_model(tmp_path / "m.json")


def test_an_input_is_never_overwritten(cli, data):
    before = Path("iris.csv").read_bytes()
    Path("link.csv").symlink_to("iris.csv")
    for arguments in (("solve", "--out", "./iris.csv"), ("compare", "--report", "link.csv")):
        code, _, error = cli(*arguments, "iris.csv")
        assert code == 2 and "would overwrite" in error
    assert Path("iris.csv").read_bytes() == before


def test_a_failed_write_keeps_the_old_file(tmp_path, monkeypatch):
    def full(*arguments):
        raise OSError(28, "No space left on device")

    (tmp_path / "model.json").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(cc.InputError, match="No space"):
        cc.save_model(cc.solve(cc.HardMarginSVM(*BOOK)), tmp_path / "model.json")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_support_gives_lines_in_the_file(cli):
    Path("book.csv").write_text("a,b,y\n1,4,1\n\n2,2,1\n3,4,1\n1,1,-1\n2,1,-1\n3,1,-1\n")
    code, out, _ = cli("support", "book.csv", "-C", "0.1", "--out", "proof.json", "--plot", "boundary.svg")
    assert code == 0 and "w = (0, 2/3), b = -5/3" in out
    assert ["4", "1", "misclassified", "always"] in [line.split()[:4] for line in out.splitlines()]
    assert cc.check_proof(cc.load_proof("proof.json"), *BOOK)
    assert json.loads(cli("support", "book.csv", "--json")[1])["lines"] == [2, 4, 5, 6, 7, 8]


def test_verify_grades_a_folder(cli, data):
    right, other = (cc.solve(cc.SoftMarginSVM(*overlapping_iris(), loss=loss)) for loss in ("hinge", "squared_hinge"))
    Path("class").mkdir()
    Path("class/a.json").write_text(json.dumps({"w": right.w.tolist(), "b": right.b}))
    np.save("class/c.npy", np.append(other.w, other.b))
    np.savetxt("class/d.csv", np.append(right.w, right.b))
    assert cli("verify", "iris.csv", "class/a.json", "class/d.csv")[0] == 0
    code, out, _ = cli("verify", "iris.csv", "class")
    assert code == 1 and "squared hinge loss, C ≈ 1" in out
    Path("class/b.json").write_text("{broken")
    code, out, _ = cli("verify", "iris.csv", "class", "--json")
    assert code == 2 and [result["ok"] for result in json.loads(out)["results"]] == [True, False, False, True]


def test_variants_formulations_and_path(cli, data):
    result = json.loads(cli("solve", "iris.csv", "--penalty", "l1", "--constraint", "sepal length >= 0.5", "--json")[1])
    assert result["w"][0] == 0.5 and result["shadow_prices"][0][0] > 0
    code, out, _ = cli("formulations", "iris.csv", "--solver", "clarabel,highs", "--show")
    assert code == 0 and "ν = Σα/(CΣs)" in out and "only QPs" in out and "subject to" in out
    result = json.loads(cli("path", "iris.csv", "--C-min", "1", "--plot", "path.pdf", "--json")[1])
    assert result["breakpoints"] == pytest.approx(cc.c_path(cc.SoftMarginSVM(*overlapping_iris()), 1, 100).breakpoints)
    assert (
        json.loads(cli("solve", "iris.csv", "-C", "0.01", "--convention", "lambda", "--json")[1])["problem"]["C"] == 0.5
    )


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        ("solve absent.csv", 2, "absent.csv"),
        ("solve iris.csv -C 0", 2, "C is 0"),
        ("solve iris.csv --model hard-margin -C 1", 2, "takes no -C"),
        ("compare iris.csv --methods sdg", 2, "sdg"),
        ("compare iris.csv --methods batch,adamw --step 0.01", 2, "adamw"),
        ("compare iris.csv --plot curves.doc", 2, "plot format"),
        ("solve iris.csv --out nowhere/model.json", 2, "folder that exists"),
        ("support iris.csv --model logistic", 2, "logistic"),
        ("solve iris.csv --model hard-margin", 3, "In the file those rows are lines"),
    ],
)
def test_errors_are_one_message_and_a_code(cli, data, arguments, code, words):
    found, out, error = cli(*arguments.split())
    assert (found, out) == (code, "") and words in error and error.count("convexclf:") == 1


def test_users_text_stays_text(cli, data):
    frame = data.iloc[:, 1:].set_axis([*HOSTILE, "y"], axis=1).assign(y=np.repeat(["=1+1", r"$\oops<b>$"], 50))
    frame.to_csv("odd.csv", index=False)
    code, out, _ = cli("compare", "odd.csv", "--epochs", "5", "--report", "page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert code == 0 and "\x1b" not in out and "[red]" in out
    assert "<script" not in page and "<b>" not in page and "&lt;script&gt;" in page
    assert cli("path", "odd.csv", "--C-min", "10", "--plot", "path.png")[0] == 0
    assert cli("support", "odd.csv", "--drop", "3", "--plot", "boundary.png")[0] == 0
    cli("solve", "odd.csv", "--out", "model.json")
    assert next(csv.DictReader(io.StringIO(cli("predict", "model.json", "odd.csv")[1])))["prediction"] == "'=1+1"


def test_plots_draw_on_the_callers_axes_and_keep_distances_true():
    problem, axes = cc.SoftMarginSVM(*overlapping_iris()), Figure().subplots(3)
    support = cc.support_vectors(cc.solve(problem))
    assert cc.plot_support(support, ax=axes[0]) is axes[0]
    positives = np.concatenate([each.get_offsets()[:, 0] for each in axes[0].collections[2:4]])
    assert sorted(positives) == pytest.approx(sorted(support.distance[50:]))
    assert cc.plot_convergence(cc.compare(problem, epochs=5), ax=axes[1]).get_yscale() == "log"
    assert len(cc.plot_path(cc.c_path(problem, 1, 10), ax=axes[2]).lines) == 4


@pytest.mark.parametrize(
    ("file", "options", "expected", "deviance", "tolerance"),
    [
        (
            "SAheart.data",
            "--drop row.names --drop adiposity --drop typea",
            [0.0057607, 0.0795256, 0.1847793, 0.9391855, -0.0345434, 0.0006065, 0.0425412, -4.1295997],
            483.17,
            1e-7,
        ),
        (
            "ucla_binary.csv",
            "--label admit --categorical rank",
            [0.002264, 0.804038, -0.675443, -1.340204, -1.551464, -3.989979],
            458.52,
            1e-6,
        ),
    ],
)
def test_published_fits_from_the_files_as_they_are(cli, file, options, expected, deviance, tolerance):
    fit = json.loads(cli("solve", path_of(file), "--model", "logistic", "--json", *options.split())[1])
    assert [*fit["w"], fit["b"]] == pytest.approx(expected, abs=tolerance)
    assert -2 * fit["log_likelihood"] == pytest.approx(deviance, abs=0.005)


def test_verify_matches_names_and_explains_slips(cli, data):
    cli("solve", "iris.csv", "--out", "model.json")
    cli("solve", "iris.csv", "--standardize", "--out", "scaled.json")
    data[[*NAMES[::-1], "species"]].to_csv("reordered.csv", index=False)
    model = cc.load_model("model.json")
    pd.Series([model.b, *model.w], ["const", *NAMES], name="weight").sort_index().to_csv("named.csv")
    assert cli("verify", "reordered.csv", "model.json", "named.csv")[0] == 0
    np.save("negated.npy", -np.append(model.w, model.b))
    np.save("first.npy", np.append(model.b, model.w))
    lines = cli("verify", "iris.csv", "scaled.json", "negated.npy", "first.npy")[1].splitlines()[-3:]
    assert ["standardised" in lines[0], "classes swapped" in lines[1], "first number is b" in lines[2]] == [True] * 3


def test_a_diverged_run_shows_no_figures(cli, data):
    out = cli("compare", "iris.csv", "--step", "10", "--epochs", "50", "--plot", "curves.png")[1]
    assert [line.split()[1] for line in out.splitlines() if line.startswith("sgd")] == ["diverged"] * 2
    assert "crawls" not in out
