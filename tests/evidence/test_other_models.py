"""What we read from scikit-learn, statsmodels and CuPy is what they compute, or it is refused for its true cause."""

import json
import struct

import numpy as np
import pytest
import statsmodels.api as sm
from samples import blobs, clusters
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler, TargetEncoder
from sklearn.svm import SVC

import convexclf as cc

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")

X, Y = blobs(120, 4, share=0.25)
ROWS, THREE = clusters(120, 4, 3)


def converged():
    return LogisticRegression(tol=1e-10, max_iter=10_000)


@pytest.mark.parametrize(
    "model", [SVC(kernel="linear"), SVC(kernel="linear", decision_function_shape="ovo"), cc.SVMClassifier()]
)
def test_three_pairs_are_not_taken_for_three_classes(model):
    with pytest.raises(cc.InputError, match="needs verify_estimator"):
        cc.verify(cc.MulticlassSVM(ROWS, THREE), model.fit(ROWS, THREE))


def test_a_model_that_scores_otherwise_on_one_row_is_refused():
    class Clipping(LogisticRegression):
        def decision_function(self, X):
            return super().decision_function(np.clip(X, -10, 10))

    rows = np.vstack([X, [50, 0, 0, 0]])
    with pytest.raises(cc.InputError, match="on row 120"):
        cc.verify(cc.Logistic(rows, [*Y, 1], 1.0), Clipping().fit(rows, [*Y, 1]))


def test_a_kernel_model_must_give_our_scores():
    model = SVC().fit(X, Y)
    other = X.copy()
    other[np.setdiff1d(np.arange(120), model.support_)] *= 3  # The support vectors stay, and gamma="scale" moves.
    with pytest.raises(cc.InputError, match="decision_function does not give"):
        cc.verify_estimator(model, other, Y)


def test_a_pipeline_is_not_taken_for_weights():
    with pytest.raises(cc.InputError, match="call verify_estimator"):
        cc.verify(cc.Logistic(X, Y, 1.0), make_pipeline(StandardScaler(), converged()).fit(X, Y))


def test_a_randomised_step_is_made_again_if_it_has_a_seed():
    rows, labels = blobs(300, 60)
    seeded, unseeded = (
        make_pipeline(PCA(20, svd_solver="randomized", iterated_power=1, random_state=seed), converged()).fit(
            rows, labels
        )
        for seed in (0, None)
    )
    assert cc.verify_estimator(seeded, rows, labels, tol=1e-9)
    state = np.random.get_state()[1:3]
    with pytest.raises(cc.InputError, match=r"\(PCA\).*random_state"):
        cc.verify_estimator(unseeded, rows, labels)
    assert all(map(np.array_equal, state, np.random.get_state()[1:3]))


def test_a_step_that_adds_noise_is_refused():
    noisy = FunctionTransformer(lambda rows: rows + np.random.normal(size=rows.shape))
    with pytest.raises(cc.InputError, match="cannot be made again"):
        cc.verify_estimator(make_pipeline(noisy, converged()).fit(X, Y), X, Y)


def test_the_final_fit_of_a_search_over_c_ignores_intercept_scaling():
    model = LogisticRegressionCV(Cs=[0.05], solver="liblinear", intercept_scaling=10, tol=1e-10, cv=2).fit(X, Y)
    assert cc.verify_estimator(model, X, Y, tol=1e-8)


def test_the_defaults_of_each_release_are_read():
    assert cc.verify_estimator(converged().fit(X, Y), X, Y, tol=1e-9).problem.C == 1
    strength = {"alpha": 4} if "alpha" in converged().get_params() else {"C": 0.25}
    assert cc.verify_estimator(converged().set_params(**strength).fit(X, Y), X, Y, tol=1e-9)


@pytest.mark.parametrize(
    ("model", "rows", "labels"),
    [
        (OneVsRestClassifier(converged()), sparse.coo_matrix(ROWS), THREE),
        (OneVsRestClassifier(converged()), ROWS, sparse.csr_matrix(np.eye(3, dtype=int)[THREE])),
        (OneVsOneClassifier(SVC(kernel="precomputed", tol=1e-8)), ROWS @ ROWS.T, THREE),
        (TunedThresholdClassifierCV(converged(), cv=2), X, Y),
        (FixedThresholdClassifier(make_pipeline(StandardScaler(), converged()), threshold=0.3), X, Y),
        (FrozenEstimator(converged().fit(X, Y)), X, Y),
    ],
)
def test_wrappers_are_read(model, rows, labels):
    assert cc.verify_estimator(model.fit(rows, labels), rows, labels, tol=1e-5)


def test_a_threshold_that_was_tuned_on_a_part_is_refused():
    with pytest.raises(cc.InputError, match="no model of all the rows"):
        cc.verify_estimator(TunedThresholdClassifierCV(converged(), cv=0.3, refit=False).fit(X, Y), X, Y)


@pytest.mark.filterwarnings("ignore:unknown kwargs")
def test_weights_that_logit_ignores_are_ignored():
    result = sm.Logit(Y, sm.add_constant(X), freq_weights=1 + 9 * Y).fit(disp=0)
    verdict = cc.verify_estimator(result, tol=1e-9)
    assert verdict and verdict.optimum == pytest.approx(-result.llf)


def test_a_likelihood_with_another_gradient_is_refused():
    result = sm.Logit(Y, sm.add_constant(X)).fit(disp=0)
    plain = result.model.score
    result.model.score = lambda params: plain(params) - 0.01 * params
    with pytest.raises(cc.InputError, match="whose gradient is not"):
        cc.verify_estimator(result)


class OnAGpu:
    """Like CuPy's array, it refuses to be converted unless it is asked with `get`."""

    __cuda_array_interface__ = None

    def __init__(self, values):
        self.values = np.asarray(values)

    def __array__(self, *arguments, **options):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def get(self):
        return self.values


def test_arrays_on_a_gpu_are_fetched():
    problem = cc.Logistic(OnAGpu(X), OnAGpu(Y), 1.0, sample_weight=OnAGpu(np.ones(120)))
    solution = cc.solve(cc.Logistic(X, Y, 1.0))
    assert cc.verify(problem, OnAGpu(solution.w), OnAGpu(solution.b), tol=1e-9)
    assert np.array_equal(
        solution.predict(OnAGpu(X)), cc.LogisticClassifier().fit(OnAGpu(X), OnAGpu(Y)).predict(OnAGpu(X))
    )
    trace = cc.descend(problem, epochs=9, step=0.01)
    assert cc.verify_steps(problem, [(OnAGpu(theta[:-1]), OnAGpu(theta[-1])) for theta in trace.iterates], 0.01)
    assert cc.verify_losses(problem, list(map(OnAGpu, trace.objective))).reading == "converging"


def test_bfloat16_in_safetensors_widens_exactly(tmp_path):
    tensors = {
        "weight": {"dtype": "BF16", "shape": [1, 1], "data_offsets": [0, 2]},
        "bias": {"dtype": "BF16", "shape": [1], "data_offsets": [2, 4]},
    }
    header = json.dumps(tensors).encode()
    (tmp_path / "model").write_bytes(struct.pack("<Q", len(header)) + header + struct.pack("<2H", 0x3F80, 0xC000))
    assert cc.verify(cc.SoftMarginSVM([[0], [1], [3], [4]], [0, 0, 1, 1]), tmp_path / "model").objective == 0.5


def test_a_large_column_does_not_hide_a_cross_fitted_one():
    rows = np.column_stack([np.arange(120) % 9, 1e8 * X[:, 0]])
    front = make_column_transformer((TargetEncoder(), [0]), remainder="passthrough")
    model = make_pipeline(front, cc.LogisticClassifier()).fit(rows, Y)
    with pytest.raises(cc.InputError, match="cannot be made again"):
        cc.verify_estimator(model, rows, Y)


def test_a_step_that_was_fitted_beforehand_is_kept():
    model = make_pipeline(SelectFromModel(converged().fit(X, Y), prefit=True), converged()).fit(X, Y)
    assert cc.verify_estimator(model, X, Y, tol=1e-9)
