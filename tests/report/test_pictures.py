"""What the plots, the page and a notebook show."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from matplotlib.figure import Figure
from matplotlib.text import Text
from samples import FIXTURES, overlapping_iris

import convexclf as cc
from convexclf.report import canvas
from convexclf.results import Record

X, Y = overlapping_iris()
HOSTILE = "<script>alert(1)</script>"


def drawn(problem, **options):
    support = cc.support_vectors(cc.solve(problem))
    ax = cc.plot_support(support, canvas.off_screen(), **options)
    ax.figure.draw_without_rendering()
    return support, ax


def tags(ax):
    return {name: text.xy for text in ax.texts for name in text.get_text().split(", ")}


def test_the_rows_on_the_margin_are_labelled_without_overlap():
    support, ax = drawn(cc.SoftMarginSVM(X[:, 2:], Y))
    vectors = support.on_margin
    assert {name: tuple(place) for name, place in tags(ax).items()} == {str(row): tuple(X[row, 2:]) for row in vectors}
    boxes = [Text.get_window_extent(text) for text in ax.texts]
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))


def test_labels_follow_the_index_or_the_files_lines():
    frame = pd.DataFrame({"a": [0, 1, 3, 4], "b": [0, 1, 3, 4]}, ["w", "$x$", r"$\y$", "z"])
    assert set(tags(drawn(cc.HardMarginSVM(frame, [0, 0, 1, 1]))[1])) == {"$x$", r"$\y$"}
    assert set(tags(drawn(cc.HardMarginSVM(frame, [0, 0, 1, 1]), lines=np.arange(2, 6))[1])) == {"3", "4"}
    assert set(tags(drawn(cc.HardMarginSVM(frame.add_prefix("a long prefix ", axis=0), [0, 0, 1, 1]))[1])) == {"1", "2"}


def test_the_picture_is_zoomed_to_the_support_vectors():
    support, ax = drawn(cc.SoftMarginSVM(X[:, 2:], Y))
    is_in_view = np.array([ax.viewLim.contains(*row) for row in X[:, 2:]])
    assert is_in_view[support.always].all() and not is_in_view.all() and "out of view" in ax.get_title()


def test_on_many_rows_colour_marks_the_support_vectors():
    random = np.random.default_rng(0)
    rows = random.normal(size=(4000, 2))
    support, ax = drawn(cc.SoftMarginSVM(rows, rows[:, 0] + random.normal(size=4000) > 0))
    pale, full, other_pale, other_full, rings = (len(each.get_offsets()) for each in ax.collections)
    assert (full + other_full, pale + other_pale) == (len(support.always), 4000 - len(support.always))
    assert rings == len(support.on_margin) and not ax.texts


@pytest.mark.parametrize("C", [1e-4, 1e-2, 100])
@pytest.mark.parametrize("columns", [[2], [2, 3], [0, 1, 2, 3]])
def test_both_margins_cross_the_axes(C, columns):
    support, ax = drawn(cc.SoftMarginSVM(X[:, columns], Y, C))
    corners = np.array(list(itertools.product(ax.get_xlim(), ax.get_ylim())))
    w, b = support.solution.w, support.solution.b
    scores = corners[:, 0] * np.linalg.norm(w) if len(w) > 2 else corners[:, : len(w)] @ w + b
    assert scores.min() < -1 and scores.max() > 1


def test_axes_that_are_shared_can_be_drawn_on():
    axes = Figure().subplots(1, 2, sharex=True, sharey=True)
    for C, ax in zip((0.1, 10), axes, strict=True):
        cc.plot_support(cc.support_vectors(cc.solve(cc.SoftMarginSVM(X[:, 2:], Y, C))), ax)
    assert canvas.render(axes, "png").startswith(b"\x89PNG")


def test_the_page_names_the_files_and_not_their_folders(cli, tmp_path):
    (folder := tmp_path / "private folder").mkdir()
    np.savetxt(folder / "rows.txt", X)
    (folder / "labels.txt").write_text("\n".join(["?", *map(str, Y[1:])]))
    reading = ["--labels", folder / "labels.txt", "--drop-missing"]
    assert cli("compare", folder / "rows.txt", *reading, "--epochs", 5, "--report", "page.html")[0] == 0
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "rows.txt" in page and "labels.txt" in page
    assert "private folder" not in page and tmp_path.name not in page


def train(X, y):
    w = np.zeros(X.shape[1])
    for _ in range(50):
        w += 0.001 * (X.T @ (1 / (1 + np.exp(-X @ w)) - y) + w)
    return w


SVM = cc.SoftMarginSVM(X, Y)
SMOOTH = cc.Logistic(X, Y, 1.0, intercept="none")
PAGES = {
    "The optimum is 15.7": lambda: cc.solve(SVM),
    "certified to within": lambda: cc.solve(cc.KernelSVM(X, Y)),
    "NOT optimal": lambda: cc.verify(SVM, np.ones(4)),
    "0 of 1 parts": lambda: cc.Verdicts.of({HOSTILE: cc.verify(SVM, np.ones(4))}),
    "3 certified solutions": lambda: cc.sweep(SMOOTH, [0.1, 1, 10], cv=2),
    "The runs end this far": lambda: cc.compare(SMOOTH, ["batch"], epochs=5),
    "your run: Conver": lambda: cc.verify_run(SMOOTH, cc.descend(SMOOTH, "nesterov", epochs=300)),
    "Wrong: test_pictures.py, line": lambda: cc.check_code(SMOOTH, train, X, Y - 1.0),
}


@pytest.mark.parametrize("words", PAGES)
def test_a_page_opens_with_its_verdict(words, tmp_path):
    cc.save_report(PAGES[words](), tmp_path / "page.html", about=HOSTILE)
    page = BeautifulSoup((tmp_path / "page.html").read_text(encoding="utf-8"), "html.parser")
    assert words in page.select_one("h1 + *").text and not page.select("script")


def test_each_plot_of_a_comparison_has_its_own_title():
    comparison = cc.compare(SMOOTH, ["batch"], epochs=5)
    measures = ["suboptimality", "distance", "objective", "angle"]
    assert (
        len({cc.plot_convergence(comparison, canvas.off_screen(), measure=each).get_title() for each in measures}) == 4
    )


@pytest.mark.parametrize("command", [["solve"], ["path", "--C-max", "0.01"]])
def test_the_commands_write_a_page(cli, tmp_path, command):
    np.savetxt("data.txt", np.column_stack([X, Y]))
    assert cli(*command, "data.txt", "--report", "page.html")[0] == 0
    assert 'class="verdict"' in (tmp_path / "page.html").read_text(encoding="utf-8")


def every_result(tmp_path):
    frame = pd.DataFrame(X[:, 2:], [f"{HOSTILE}{k}" for k in range(len(X))], [HOSTILE, "width"])
    labels = np.where(Y == 1, HOSTILE, "other")
    problem = cc.SoftMarginSVM(frame, labels)
    smooth = cc.Logistic(frame, labels)
    solution = cc.solve(problem)
    kernel = cc.solve(cc.KernelSVM([[0], [1], [2]], [0, 1, 0], kernel="poly", degree=2, gamma=1, coef0=1))
    pairs = cc.solve(cc.MulticlassSVM([[0], [1], [2]], ["a", "b", "c"]))
    trace = cc.descend(smooth, epochs=20, step=1e-4)
    comparison = cc.compare(smooth, ["batch"], epochs=5)
    path = cc.c_path(problem, 0.5, 1)
    formulations = cc.compare_formulations(problem)
    for name, each in {"linear": solution, "kernel": kernel}.items():
        cc.save_model(each, tmp_path / name)
        yield from (each, each.problem, cc.load_model(tmp_path / name), cc.prove(each), cc.leave_one_out(each))
    yield from (pairs, cc.support_vectors(pairs), cc.support_vectors(solution), cc.kkt_report(solution))
    yield from (cc.solve(smooth), cc.solve(cc.Softmax(frame, labels)), cc.Convention("lambda", 0.1))
    yield from (trace, comparison, comparison.runs["batch"], path, path.events[0], formulations, formulations["dual"])
    yield from (cc.verify(problem, [1, 1]), cc.Verdicts.of({HOSTILE: cc.verify(problem, [1, 1])}))
    yield from (cc.verify_run(smooth, trace), cc.verify_steps(smooth, trace.iterates, 1e-4))
    yield from (cc.verify_losses(smooth, trace.objective), cc.check_gradient(smooth, smooth.gradient))
    yield cc.sweep(problem.replace(constraints=[f"'{HOSTILE}' <= 1"]), [0.5, 1], over=0)
    yield cc.check_code(cc.Logistic(X, Y), print)
    yield from (cc.diagnose(X, Y, np.zeros(4)), cc.read_table(FIXTURES / "inputs" / "arff-dense-a.arff"))


def test_every_result_is_a_table_in_a_notebook(tmp_path):
    results = list(every_result(tmp_path))
    for result in results:
        page = BeautifulSoup(result._repr_html_(), "html.parser")
        assert page.select("table td") and not page.select("script"), type(result)
        assert not re.search(r"\bnp\.|object at", page.text), type(result)
    public = {each for name in cc.__all__ if isinstance(each := getattr(cc, name), type) and issubclass(each, Record)}
    untried = {each for each in public if not issubclass(each, cc.Problem)} - set(map(type, results))
    assert untried == {cc.Explanation, cc.Formulation}  # These are shown as mathematics.


def test_a_notebooks_table_holds_the_numbers_and_is_cut():
    solution = cc.solve(cc.SoftMarginSVM(X, Y, C=0.01))
    support = cc.support_vectors(solution)
    cells = [cell.text for cell in BeautifulSoup(solution._repr_html_(), "html.parser").select("td")]
    assert list(map(float, cells[1::2])) == pytest.approx([solution.b, *solution.w], rel=1e-7)
    assert f"and {len(support.on_margin) + len(support.violators) - 30} more" in support._repr_html_()
    assert "x1 &gt;= 5" in cc.solve(solution.problem.replace(constraints=["x1 >= 5"]))._repr_html_()
    assert cc.explain(solution)._repr_html_() is None
