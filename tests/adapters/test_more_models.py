"""`NuSVC`, calibrated classifiers, callable kernels, kernel models in files, and estimators on frames of text."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import blobs, clusters
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import dump_svmlight_file
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, NuSVC

import convexclf as cc

X, Y = blobs(90, 3)
ROWS, CLASSES = clusters(90, 3, 3)
WEIGHTS = 1.0 + np.arange(90) % 4


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("data", [(X, Y), (ROWS, CLASSES)], ids=["binary", "three classes"])
@pytest.mark.parametrize(("options", "weights"), [({}, None), ({}, WEIGHTS), ({"class_weight": {0: 3}}, None)])
def test_nu_svc_is_the_svm_at_its_equivalent_C(kernel, data, options, weights):
    model = NuSVC(nu=0.7 if weights is None else 0.6, kernel=kernel, tol=1e-8, **options).fit(
        *data, sample_weight=weights
    )
    assert cc.verify_estimator(model, *data, sample_weight=weights, tol=1e-5)
    assert not cc.verify_estimator(model.set_params(nu=0.4), *data, sample_weight=weights, tol=1e-5)


def test_the_equivalent_C_gives_the_same_classifier_in_svc():
    model = NuSVC(kernel="linear", tol=1e-9).fit(X, Y)
    C = cc.verify_estimator(model, X, Y).problem.C
    assert SVC(kernel="linear", C=C, tol=1e-9).fit(X, Y).coef_ == pytest.approx(model.coef_, rel=1e-4)


@pytest.mark.parametrize("data", [(X, Y), (ROWS, CLASSES)], ids=["binary", "three classes"])
def test_a_callable_kernel(data):
    assert cc.verify_estimator(SVC(kernel=laplacian_kernel, tol=1e-8).fit(*data), *data, tol=1e-5)
    assert not cc.verify_estimator(SVC(kernel=laplacian_kernel, tol=1.0).fit(*data), *data, tol=1e-5)
    with pytest.raises(cc.InputError):
        cc.verify_estimator(SVC(kernel=laplacian_kernel).fit(*data), 2 * data[0], data[1])


def test_a_callable_kernel_gets_the_frame_that_it_was_fitted_on():
    frame = pd.DataFrame(X, columns=["age", "dose", "size"])
    model = SVC(kernel=lambda first, second: first.to_numpy() @ second.to_numpy().T, tol=1e-8).fit(frame, Y)
    assert cc.verify_estimator(model, frame, Y, tol=1e-5)


def exact():
    return LogisticRegression(tol=1e-10)


@pytest.mark.parametrize(
    ("inner", "options", "fits"),
    [
        (exact, {}, 5),
        (exact, {"cv": KFold(3, shuffle=True, random_state=0)}, 3),
        (exact, {"ensemble": False}, 1),
        (lambda: make_pipeline(StandardScaler(), exact()), {"cv": 2}, 2),
        (lambda: SVC(tol=1e-8), {"cv": 2}, 2),
    ],
)
def test_each_fit_of_a_calibrated_classifier_is_judged_on_its_own_rows(inner, options, fits):
    y = np.array(["no", "yes"])[Y]
    verdict = cc.verify_estimator(CalibratedClassifierCV(inner(), **options).fit(X, y), X, y, tol=1e-6)
    assert verdict and len(getattr(verdict, "parts", [verdict])) == fits


def test_a_calibrated_classifier_with_weights_a_frozen_fit_or_unknown_folds():
    weighted = CalibratedClassifierCV(exact()).fit(X, Y, sample_weight=WEIGHTS)
    assert cc.verify_estimator(weighted, X, Y, sample_weight=WEIGHTS) and not cc.verify_estimator(weighted, X, Y)
    assert cc.verify_estimator(CalibratedClassifierCV(FrozenEstimator(exact().fit(X, Y))).fit(X[:40], Y[:40]), X, Y)
    with pytest.raises(cc.InputError, match="random_state"):
        cc.verify_estimator(CalibratedClassifierCV(exact(), cv=KFold(3, shuffle=True)).fit(X, Y), X, Y)


def libsvm_file(name, C=1.0, first=1):
    """As svm-train writes its default model, whose scores count toward the first label."""
    model = SVC(C=C, gamma="auto", tol=1e-8).fit(X, Y)
    sign = 2 * first - 1
    lines = ["svm_type c_svc", "kernel_type rbf", "gamma 0.333333", "nr_class 2", f"total_sv {len(model.support_)}"]
    lines += [f"rho {-sign * model.intercept_[0]:g}", f"label {first} {1 - first}", "nr_sv 1 1", "SV"]
    for coefficient, row in zip(sign * model.dual_coef_[0], model.support_vectors_, strict=True):
        lines.append(f"{coefficient:.16g} " + " ".join(f"{j}:{value:.8g}" for j, value in enumerate(row, 1)))
    Path(name).write_text("\n".join(lines))
    dump_svmlight_file(X, Y, "data.svm", zero_based=False)
    return name


@pytest.mark.parametrize("flags", [[], ["--kernel", "rbf"], ["--kernel", "rbf", "--gamma", "auto", "--out", "out.csv"]])
def test_libsvms_default_model_on_the_command_line(cli, flags):
    files = [libsvm_file("a"), libsvm_file("b", first=0), libsvm_file("c", C=10)]
    code, out, _ = cli("verify", "data.svm", *files, "--json", *flags)
    assert code == 1 and [each["ok"] for each in json.loads(out)["results"]] == [True, True, False]
    assert "suggests -C 10" in cli("verify", "data.svm", "c", *flags)[1]
    assert "K = exp(" in cli("verify", "data.svm", "a", *flags)[1]


def test_a_kernel_model_is_refused_for_another_kernel_or_other_rows(cli):
    assert cc.verify(cc.KernelSVM(X, Y, gamma="auto"), libsvm_file("model"))
    np.savetxt("linear", np.zeros(4))
    for arguments, words in (
        (["linear"], "--kernel rbf --gamma 0.333333"),
        (["--kernel", "rbf", "--gamma", "2"], "state the model's kernel"),
        (["--standardize"], "no row of the data"),
    ):
        code, out, _ = cli("verify", "data.svm", "model", *arguments)
        assert code == 2 and words in out


@pytest.mark.parametrize(
    ("estimator", "kind"), [(cc.SVMClassifier, cc.SoftMarginSVM), (cc.LogisticClassifier, cc.Logistic)]
)
def test_an_estimator_takes_the_frame_that_its_problem_takes(estimator, kind):
    frame = pd.DataFrame({"age": X[:, 0], "site": ["east", "north", "west"] * 30, "smokes": X[:, 1] > 0})
    model = estimator(C=1.0).fit(frame, Y)
    solution = cc.solve(kind(frame, Y, 1.0))
    assert model.coef_[0] == pytest.approx(solution.w) and model.features_ == solution.features
    assert model.predict(frame[["site", "smokes", "age"]][2:3]).tolist() == solution.predict(frame[2:3]).tolist()
    assert cc.verify_estimator(model, frame, Y) and cross_val_score(model, frame, Y, error_score="raise").mean() > 0.5
