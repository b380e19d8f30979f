"""Other ways to the same weights, each at its defaults. Every function takes X and y and returns w."""

import cvxpy as cp
import numpy as np
import snapml
from glum import GeneralizedLinearRegressor
from rehline import ReHLine
from skglm import SparseLogisticRegression
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, SGDClassifier
from sklearn.svm import LinearSVC


def _signs(y):
    return np.where(y == np.max(y), 1.0, -1.0)


def plain_cvxpy(X, y):
    w, b, xi = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable(X.shape[0])
    constraints = [cp.multiply(_signs(y), X @ w + b) >= 1 - xi, xi >= 0]
    cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 + cp.sum(xi)), constraints).solve(solver="CLARABEL")
    return w.value


def linear_svc(X, y):
    return LinearSVC(loss="hinge", random_state=0).fit(X, y).coef_[0]


def crammer_singer(X, y):
    return LinearSVC(multi_class="crammer_singer", random_state=0).fit(X, y).coef_


def rehline(X, y):
    model = ReHLine(C=1.0)
    model._U, model._V = -_signs(y)[None, :], np.ones((1, len(y)))
    model.fit(np.column_stack([X, np.ones(len(y))]))
    return model.coef_[:-1]


def logistic_regression(X, y):
    return LogisticRegression(tol=1e-10).fit(X, y).coef_[0]


def lbfgs(X, y, most=10**6, tol=1e-10):
    return LogisticRegression(tol=tol, max_iter=most).fit(X, y).coef_.squeeze()


def skglm(X, y, C):
    return SparseLogisticRegression(alpha=1 / (C * len(y)), tol=1e-10, max_iter=1000).fit(X, y).coef_[0]


def linear_svc_to_the_end(X, y, C):
    return LinearSVC(loss="hinge", C=C, max_iter=10**8, random_state=0).fit(X, y).coef_[0]


def sgd_classifier(X, y):
    return SGDClassifier(alpha=1 / len(y), average=True, max_iter=20, tol=None, random_state=0).fit(X, y).coef_[0]


def adelie_path(X, y):
    """100 L1 logistic fits down to a hundredth of the greatest λ."""
    import adelie  # Its metadata asks for an old NumPy, so the manual installs it by itself.

    settings = {"tol": 1e-10, "irls_tol": 1e-10, "early_exit": False, "progress_bar": False}
    return adelie.grpnet(X, adelie.glm.binomial(1.0 * y), min_ratio=0.01, lmda_path_size=100, **settings)


def logistic_cv(X, y, Cs):
    model = LogisticRegressionCV(Cs=Cs, cv=5, scoring="neg_log_loss", l1_ratios=(0,), use_legacy_attributes=False)
    return model.fit(X, y).coef_


def snap_svm(X, y):
    return snapml.SupportVectorMachine(regularizer=1.0, fit_intercept=True, n_jobs=1).fit(X, y).coef_.ravel()


def snap_logistic(X, y):
    return snapml.LogisticRegression(regularizer=1.0, fit_intercept=True, tol=1e-10, n_jobs=1).fit(X, y).coef_.ravel()


def glum(X, y, C=1.0, l1_ratio=0):
    settings = {"alpha": 1 / (C * len(y)), "l1_ratio": l1_ratio, "gradient_tol": 1e-10}
    return GeneralizedLinearRegressor(family="binomial", **settings).fit(X, y).coef_
