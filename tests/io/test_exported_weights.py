"""Tables of coefficients as programs export them, and arrays as they are printed."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from samples import FIXTURES, blobs, clusters

import convexclf as cc

SAMPLES = FIXTURES / "weights"
X, Y = blobs(150, 2)
FRAME = pd.DataFrame({"age": X[:, 0], "blood pressure": X[:, 1], "site": ["east", "north", "west"] * 50})
BINARY = cc.solve(cc.Logistic(FRAME, Y))
ROWS, CODES = clusters(150, 3, 3)
FISH = pd.DataFrame(ROWS, columns=["depth", "salt", "weight"])
KINDS = np.array(["carp", "eel", "pike"])[CODES]
THREE = cc.solve(cc.Softmax(FISH, KINDS))
RIDGED = cc.solve(cc.Softmax(FISH, KINDS, 1.0))
NUMBERED = cc.solve(cc.Softmax(FISH, CODES))


def is_optimal(solution, weights):
    return cc.verify(solution.problem, weights, tol=1e-9, solution=solution).ok


def fitted(site):
    return smf.logit(f'y ~ age + Q("blood pressure") + {site}', FRAME.assign(y=Y)).fit(disp=0)


def from_r(names, **others):
    return pd.DataFrame({"term": ["(Intercept)", *names], "estimate": [BINARY.b, *BINARY.w], **others})


def wide(solution):
    table = np.column_stack([solution.b, solution.w])
    return pd.DataFrame(table, solution.classes, ["(Intercept)", *FISH.columns])


def against(reference):
    return (wide(THREE) - wide(THREE).loc[reference]).drop(reference)


TABLES = {
    "our own": (BINARY, lambda: BINARY.to_frame()),
    "our own, by class": (THREE, lambda: THREE.to_frame()),
    "our own, with numbered classes": (NUMBERED, lambda: NUMBERED.to_frame()),
    "our own, with every class": (RIDGED, lambda: RIDGED.to_frame()),
    "our own, flat": (THREE, lambda: THREE.to_frame().reset_index()),
    "a row for each statistic": (BINARY, lambda: BINARY.to_frame().T),
    "statsmodels' summary": (BINARY, lambda: fitted("site").summary2().tables[1]),
    "odds ratios first": (BINARY, lambda: BINARY.to_frame()[["odds_ratio", "coef"]]),
    "odds ratios alone": (BINARY, lambda: BINARY.to_frame()[["odds_ratio", "ci_low", "ci_high"]]),
    "R": (BINARY, lambda: from_r(["age", "blood.pressure", "sitenorth", "sitewest"], p=["<2e-16", *[0.1] * 4])),
    "R's factor": (BINARY, lambda: from_r(["age", "`blood pressure`", "factor(site)north", "factor(site)west"])),
    "a ColumnTransformer": (BINARY, lambda: from_r(["n__age", "n__blood pressure", "c__site_north", "c__site_west"])),
    "patsy's baseline": (BINARY, lambda: fitted("C(site, Treatment(reference='east'))").params),
    "another baseline": (BINARY, lambda: fitted("C(site, Treatment('west'))").params),
    "MNLogit": (THREE, lambda: sm.MNLogit(KINDS, sm.add_constant(FISH)).fit(disp=0).params),
    "a column for each numbered class": (NUMBERED, lambda: NUMBERED.to_frame().coef.unstack(0).rename_axis(None)),
    "a named reference": (THREE, lambda: against("eel")[::-1]),
    "the last as reference": (THREE, lambda: against("pike").reset_index(drop=True)),
    "the second as reference": (THREE, lambda: against("eel").reset_index(drop=True)),
    "long and shuffled": (
        RIDGED,
        lambda: (
            wide(RIDGED)
            .stack()
            .rename_axis(["y.level", "term"])
            .reset_index(name="estimate")
            .sample(frac=1, random_state=0)
        ),
    ),
}
SAVERS = {
    "csv": lambda table, path: table.to_csv(path),
    "tsv": lambda table, path: table.to_csv(path, sep="\t"),
    "semicolons": lambda table, path: table.to_csv(path, sep=";", decimal=","),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_is_read_in_memory_and_from_a_file(name, tmp_path):
    solution, make = TABLES[name]
    assert is_optimal(solution, make())
    for suffix, save in SAVERS.items():
        save(make(), path := tmp_path / suffix)
        assert is_optimal(solution, path), suffix


@pytest.mark.parametrize("name", TABLES)
def test_other_numbers_in_the_same_table_fail(name):
    solution, make = TABLES[name]
    assert not is_optimal(solution, make().map(lambda cell: 1.1 * cell if isinstance(cell, float) else cell))


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (lambda: BINARY.to_frame()[["std_err", "z"]], "which of std_err, z holds the coefficients"),
        (lambda: BINARY.to_frame().assign(estimate=0.0), "unclear which"),
        (lambda: BINARY.to_frame().drop("age"), "none is named 'age'"),
        (lambda: THREE.to_frame().iloc[1:], "class eel has no line for 'depth'"),
        (lambda: pd.concat([THREE.to_frame()] * 2), "several lines"),
    ],
)
def test_a_table_that_leaves_a_doubt_is_refused(table, words):
    table = table()
    with pytest.raises(cc.InputError, match=words):
        is_optimal(THREE if table.index.nlevels > 1 else BINARY, table)


def test_a_named_reference_is_not_tried_in_another_place():
    assert not is_optimal(THREE, against("carp").set_axis(["carp", "eel"]))
    with pytest.raises(cc.InputError, match="name all but one of"):
        is_optimal(THREE, against("carp").set_axis(["eel", "trout"]))
    assert "first class is the reference" in cc.verify(THREE.problem, THREE.w[1:], THREE.b[1:]).layout


THETA = np.append(BINARY.w, BINARY.b)
PRINTED = {
    "a vector": (BINARY, str(THETA)),
    "a column": (BINARY, str(THETA[:, None])),
    "over two lines": (BINARY, np.array2string(THETA, max_line_width=30)),
    "its repr": (BINARY, repr(THETA.astype(np.float32))),
    "a list of NumPy's floats": (BINARY, str(list(THETA))),
    "w and b": (BINARY, f"{BINARY.w[None]} {np.array([BINARY.b])}"),
    "w and a plain b": (BINARY, f"{BINARY.w} {BINARY.b}"),
    "a parameter": (BINARY, f"Parameter containing:\ntensor({[THETA.tolist()]}, device='cuda:0', requires_grad=True)"),
    "TensorFlow's": (BINARY, f"tf.Tensor({THETA}, shape=(5,), dtype=float32)"),
    "R's": (BINARY, "[1] {} {} {}\n[4] {} {}".format(*THETA)),
    "a matrix": (RIDGED, str(np.column_stack([RIDGED.w, RIDGED.b]))),
    "Keras's list": (RIDGED, str([RIDGED.w.T.astype(np.float32), RIDGED.b.astype(np.float32)])),
    "a Series": (RIDGED, str(wide(RIDGED))),
    "a Series with its footer": (BINARY, str(pd.Series(THETA))),
    "a mapping in JSON": (BINARY, BINARY.to_frame().coef.to_json()),
}


@pytest.mark.parametrize("name", PRINTED)
def test_what_print_shows(name, tmp_path):
    solution, text = PRINTED[name]
    (tmp_path / "w.txt").write_text(f"{text}\n")
    assert is_optimal(solution, tmp_path / "w.txt")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (str(np.arange(2000.0)), "left some numbers out"),
        (str(pd.Series(np.arange(99.0))), "left some"),
        ("[1 2 3", "brackets"),
        ("[1 l.5]", "l.5"),
    ],
)
def test_a_damaged_print_is_refused(text, words, tmp_path):
    (tmp_path / "w.txt").write_text(text)
    with pytest.raises(cc.InputError, match=words):
        is_optimal(BINARY, tmp_path / "w.txt")


@pytest.mark.parametrize("solution", [BINARY, RIDGED], ids=["binary", "three classes"])
def test_kerass_list_and_flaxs_tree(solution, tmp_path):
    layer = [np.atleast_2d(solution.w).T, np.atleast_1d(solution.b)]
    tree = {"params": {"Dense_0": dict(zip(["kernel", "bias"], layer, strict=True))}}
    np.savez(tmp_path / "layer.npz", *layer)
    np.savez(tmp_path / "tree.npz", **{"params/Dense_0/kernel": layer[0], "params/Dense_0/bias": layer[1]})
    for name, saved in (("layer.json", layer), ("tree.json", tree)):
        (tmp_path / name).write_text(json.dumps(saved, default=np.ndarray.tolist))
    assert all(is_optimal(solution, given) for given in (layer, tree, *tmp_path.iterdir()))
    for deep in (layer * 2, {"params": {"Dense_0": tree["params"]["Dense_0"], "Dense_1": tree["params"]["Dense_0"]}}):
        with pytest.raises(cc.InputError, match="more than one layer"):
            is_optimal(solution, deep)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("coef-and-errors", "--model logistic"),
        ("coef-table", "--model logistic"),
        ("level-names", "--model logistic"),
        ("printed-weights", "--model logistic -C 1"),
        ("reference-class", "--model softmax"),
        ("series-tsv", "--model logistic"),
        ("svmlight-model", "-C 1"),
    ],
)
def test_each_sample_gives_its_clean_twins_verdict(cli, name, options):
    data, *weights = sorted(SAMPLES.glob(f"{name}-a.*"), key=lambda path: path.suffixes not in ([".csv"], [".svm"]))
    code, out, _ = cli("verify", data, *weights, "--json", *options.split())
    first, second = json.loads(out)["results"]
    assert code == 0 and first["objective"] == pytest.approx(second["objective"], rel=1e-8)


def test_a_run_whose_columns_are_w_and_b_is_no_table_of_coefficients(cli):
    Path("data.csv").write_text("x,y\n0,0\n1,1\n2,0\n3,1\n")
    iterates = cc.descend(cc.Logistic([[0], [1], [2], [3]], [0, 1, 0, 1]), epochs=300).iterates
    pd.DataFrame(iterates, columns=["w", "b"]).to_csv("run.csv")
    assert "Converged" in cli("verify", "data.csv", "run.csv", "--model", "logistic")[1]


ARRAYS = cc.solve(cc.Logistic(FRAME[["age", "blood pressure"]].set_axis(["age", "dose"], axis=1), Y))
NAMED = pd.Series([ARRAYS.b, *ARRAYS.w], ["(Intercept)", "age", "dose"])


@pytest.mark.parametrize(
    "text",
    [
        "   Estimate Std. Error z value Pr(>|z|)\n" + "".join(f"{k} {v} 0.2 1.5 0.01 **\n" for k, v in NAMED.items()),
        f"Coefficients: {ARRAYS.w[None]}\nIntercept: [{ARRAYS.b}]",
        f"b = {ARRAYS.b}\nw = {ARRAYS.w}",
        f"[{ARRAYS.b}] {ARRAYS.w[None]}",
        pd.DataFrame({"feature": ["age", "dose"], "coef": ARRAYS.w, "intercept": ARRAYS.b}).to_csv(index=False),
        pd.DataFrame({"B": NAMED, "SE": 0.1, "Beta": 2 * NAMED}).to_csv(),
        pd.DataFrame({"OR": np.exp(NAMED), "2.5%": 0.1, "97.5%": 9.0}).to_csv(),
        json.dumps({"weights": ARRAYS.w.tolist(), "bias": ARRAYS.b, "history": {"weights": [[0, 0]]}}),
    ],
)
def test_more_ways_to_write_the_same_weights(text, tmp_path):
    (tmp_path / "w").write_text(text)
    assert is_optimal(ARRAYS, tmp_path / "w")


def test_no_column_is_judged_in_place_of_the_one_that_was_meant(tmp_path):
    (tmp_path / "w").write_text("Estimate Robust SE\n" + "".join(f"{k} {v} 0.2\n" for k, v in NAMED.items()))
    for table in (tmp_path / "w", pd.DataFrame({"mine": 2 * NAMED, "OR": np.exp(NAMED)})):
        with pytest.raises(cc.InputError, match=r"line up|unclear which"):
            is_optimal(ARRAYS, table)
    assert is_optimal(ARRAYS, {"w": NAMED[:0:-1], "b": ARRAYS.b})


@pytest.mark.parametrize(
    ("features", "classes"), [("x", "abc"), ("abc", "abc"), ("ab", "abc"), (["class", "z"], [1, 2, 3])]
)
@pytest.mark.parametrize("intercept", ["free", "none"])
def test_our_own_table_is_read_whatever_the_names(features, classes, intercept, tmp_path):
    frame = pd.DataFrame(ROWS[:, : len(features)], columns=list(features))
    solution = cc.solve(cc.Softmax(frame, np.array(list(classes))[CODES], 1.0, intercept=intercept))
    solution.to_frame().to_csv(tmp_path / "w")
    assert is_optimal(solution, solution.to_frame()) and is_optimal(solution, tmp_path / "w")


def test_under_a_penalty_another_coding_is_another_problem():
    for problem, weights in (
        (RIDGED.problem, against("eel")),
        (cc.Logistic(FRAME, Y, 1.0), fitted("C(site, Treatment('west'))").params),
    ):
        with pytest.raises(cc.InputError, match="a penalty depends on that"):
            cc.verify(problem, weights)


@pytest.mark.parametrize("ending", [",", ",,"])
def test_a_series_whose_lines_end_in_separators_keeps_its_first_row(ending, tmp_path):
    lines = BINARY.to_frame().coef.rename("x").rename_axis(None).to_csv().splitlines()
    (path := tmp_path / "series.csv").write_text("".join(f"{line}{ending}\n" for line in lines))
    assert is_optimal(BINARY, path)
