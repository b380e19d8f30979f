"""Weights are verified in the forms in which training scripts and other programs leave them."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import statsmodels.api as sm
from samples import FIXTURES, blobs, clusters
from sklearn.linear_model import LogisticRegression

import convexclf as cc

X, Y = blobs(80, 3)
FRAME = pd.DataFrame(X, columns=["age", "dose", "size"])
BINARY = cc.solve(cc.Logistic(FRAME, Y, 1.0))
THREE = cc.solve(cc.Softmax(*clusters(90, 3, 3), 1.0))
SAMPLES = FIXTURES / "weights"

WRITERS = {
    "json": lambda path, state: path.write_text(json.dumps({name: part.tolist() for name, part in state.items()})),
    "npz": lambda path, state: np.savez_compressed(path, **state),
    "safetensors": lambda path, state: safetensors.numpy.save_file(state, path),
}


def state_of(solution, prefix=""):
    parts = {"weight": np.atleast_2d(solution.w), "bias": np.atleast_1d(solution.b)}
    return {prefix + name: np.ascontiguousarray(part, np.float32) for name, part in parts.items()}


@pytest.mark.parametrize("solution", [BINARY, THREE], ids=["binary", "three classes"])
@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("prefix", ["", "module.fc."])
def test_a_state_dict_is_read_from_each_format(solution, suffix, prefix, tmp_path):
    state = state_of(solution, prefix)
    WRITERS[suffix](path := tmp_path / f"model.{suffix}", state)
    for given in (state, path, str(path)):
        assert cc.verify(solution.problem, given, solution=solution, tol=1e-9).distance < 1e-6


def test_hidden_layers_are_refused():
    with pytest.raises(cc.InputError, match="more than one layer"):
        cc.verify(BINARY.problem, state_of(BINARY, "0.") | state_of(BINARY, "2."))


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a file of weights was unpickled",)


def test_nothing_is_unpickled(tmp_path):
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(Trap()))
    np.savez(tmp_path / "model.npz", weight=np.array([Trap()]))
    np.save(tmp_path / "model.npy", np.array([Trap()]))
    for path in tmp_path.iterdir():
        with pytest.raises(cc.InputError, match="pickle"):
            cc.verify(BINARY.problem, path)


def test_fitted_models_and_series_are_matched_by_name():
    mle = cc.Logistic(FRAME, Y)
    shuffled = sm.add_constant(FRAME[["size", "age", "dose"]])
    for design in (shuffled, sm.add_constant(X), sm.add_constant(X, prepend=False)):
        assert cc.verify(mle, sm.Logit(Y, design).fit(disp=0), tol=1e-9)
    assert cc.verify(mle, sm.Logit(Y, shuffled).fit(disp=0).params, tol=1e-9)
    for columns in (FRAME, FRAME[["size", "age", "dose"]]):
        assert cc.verify(BINARY.problem, LogisticRegression(tol=1e-10).fit(columns, Y), tol=1e-9)
    rows, classes = clusters(90, 3, 3)
    assert cc.verify(cc.Softmax(rows, classes), sm.MNLogit(classes, sm.add_constant(rows)).fit(disp=0), tol=1e-9)


def test_a_column_of_ones_does_not_make_optimal_weights_distant():
    X, y = blobs(200, 3, share=0.2)
    with_ones = sm.add_constant(X)
    verdict = cc.verify(cc.Logistic(with_ones, y), sm.Logit(y, with_ones).fit(disp=0).params)
    assert verdict and verdict.distance < 1e-6 and verdict.angle < 1e-4


def test_a_penalised_column_of_ones_is_another_objective():
    X, y = blobs(200, 3, share=0.1)
    with_ones = sm.add_constant(X)
    folded = cc.solve(cc.Logistic(with_ones, y, 0.1, intercept="none"))
    assert not cc.verify(cc.Logistic(with_ones, y, 0.1), folded.w)


OPTIONS = {
    "liblinear-model-a.svm": ["--loss", "squared_hinge", "--intercept", "none"],
    "libsvm-model-a.svm": [],
    "state-dict-a.csv": ["--model", "logistic", "-C", "0.05", "--convention", "weight_decay"],
}


@pytest.mark.parametrize("data", OPTIONS)
def test_a_saved_model_gives_its_clean_twins_verdict(cli, data):
    model = next(path for path in SAMPLES.glob(f"{data[:-4]}.*") if path.suffix in (".model", ".json"))
    twin = SAMPLES / f"{data[:-4]}.weights.clean.csv"
    code, out, _ = cli("verify", SAMPLES / data, model, twin, "--json", *OPTIONS[data])
    ours, clean = json.loads(out)["results"]
    assert code == 0 and ours["objective"] == pytest.approx(clean["objective"], rel=1e-12)


@pytest.mark.parametrize("name", ["liblinear-model-a", "libsvm-model-a"])
def test_the_order_of_the_labels_sets_the_sign(cli, tmp_path, name):
    command = ["verify", SAMPLES / f"{name}.svm", *OPTIONS[f"{name}.svm"]]
    assert cli(*command, "--positive", "-1", "--", SAMPLES / f"{name}.model")[0] == 0
    (tmp_path / "other").write_text((SAMPLES / f"{name}.model").read_text().replace("label 1 -1", "label -1 1"))
    code, out, _ = cli(*command, "--", "other")
    assert code == 1 and "classes swapped" in out


def test_liblinears_bias_is_a_feature_of_that_value(tmp_path):
    lines = ["solver_type L2R_LR", "nr_class 2", "label 0 1", "nr_feature 3", "bias 4", "w"]
    (tmp_path / "model").write_text("\n".join([*lines, *map(str, [*-BINARY.w, -BINARY.b / 4])]))
    assert cc.verify(BINARY.problem, tmp_path / "model", tol=1e-9)


def test_liblinears_classes_are_in_the_order_of_their_first_rows(tmp_path):
    lines = ["solver_type MCSVM_CS", "nr_class 3", "label 2 0 1", "nr_feature 3", "bias 1", "w"]
    table = THREE.problem.join(THREE.w, THREE.b)[[2, 0, 1]].T
    (tmp_path / "model").write_text("\n".join([*lines, *(" ".join(map(str, row)) for row in table)]))
    assert cc.verify(THREE.problem, tmp_path / "model", tol=1e-9)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("kernel_type linear", "kernel_type sigmoid", "sigmoid kernel"),
        ("svm_type c_svc", "svm_type ", "only a classifier"),
        ("total_sv 20", "total_sv 21", "20 of its 21"),
        ("label 1 -1", "label 1 2", "classes are"),
        ("3:-0.66", "4:-0.66", "features are not"),
        ("1:1.01", "0:1.01", "LIBSVM"),
    ],
)
def test_a_model_of_something_else_is_unreadable(cli, tmp_path, old, new, words):
    (tmp_path / "other").write_text((SAMPLES / "libsvm-model-a.model").read_text().replace(old, new))
    code, out, _ = cli("verify", SAMPLES / "libsvm-model-a.svm", "other")
    assert code == 2 and words in out


def test_statsmodels_order_of_the_classes_is_followed():
    table = FRAME.assign(answer=np.array(["no", "yes"])[Y])
    first_is_one = sm.GLM.from_formula("answer ~ age + dose + size", table, family=sm.families.Binomial()).fit()
    assert cc.verify(cc.Logistic(FRAME, table.answer), first_is_one, tol=1e-9)
    assert cc.verify(cc.Logistic(X, Y, positive=0), sm.Logit(Y, sm.add_constant(X)).fit(disp=0), tol=1e-9)
    rows, classes = clusters(90, 3, 3)
    shifted = sm.MNLogit((classes + 1) % 3, sm.add_constant(rows)).fit(disp=0)
    assert cc.verify(cc.Softmax(rows, classes), shifted, tol=1e-9)


def test_a_key_that_may_be_b_is_not_dropped():
    assert cc.verify(BINARY.problem, {"weights": BINARY.w, "biases": [BINARY.b]}, tol=1e-9)
    with pytest.raises(cc.InputError, match="w0 cannot be read"):
        cc.verify(BINARY.problem, {"w": BINARY.w, "w0": BINARY.b})


def test_named_features_may_be_followed_by_b(tmp_path):
    saved = {"features": ["size", "dose", "age"], "w": [*BINARY.w[::-1], BINARY.b]}
    (tmp_path / "w.json").write_text(json.dumps(saved))
    assert cc.verify(BINARY.problem, tmp_path / "w.json", tol=1e-9)
