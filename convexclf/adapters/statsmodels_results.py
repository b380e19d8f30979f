"""The likelihood that a statsmodels result maximises. It holds its own rows, so statsmodels is never imported."""

from typing import Any

import numpy as np

from convexclf.adapters.claims import Claim, refusal
from convexclf.data.probabilities import Probabilities
from convexclf.errors import InputError
from convexclf.io.intake import as_dataset
from convexclf.problems.kinds import Logistic, Softmax
from convexclf.rows import Array

MODELS = ("Logit", "GLM", "MNLogit")
PLAIN_RESULTS = ("LogitResults", "GLMResults", "MultinomialResults")
POINTS = 2
SAME_GRADIENT = 1e-7  # Of the size of its terms.


def is_from_statsmodels(value: Any) -> bool:
    return type(value).__module__.partition(".")[0] == "statsmodels"


def claim_of(result: Any, X: Any, y: Any) -> Claim:
    """X and y need not be given. If they are, they must be the result's."""
    model = _checked_model(result)
    claim = _read(model, result, X, y)
    _check_gradient(model, claim.problem)
    return claim


def _read(model: Any, result: Any, X: Any, y: Any) -> Claim:
    exog = np.asarray(model.exog, float)
    features, constants = _columns(exog)
    _check_same_rows(model, exog, features, X, y)
    names = [str(model.exog_names[j]) for j in features]
    intercept = "free" if len(constants) else "none"
    params = np.asarray(result.params, float).T

    if params.ndim == 2:  # MNLogit leaves out the first class, which it fixes at zero as we do.
        params = np.vstack([np.zeros(exog.shape[1]), params])
        data = as_dataset(exog[:, features], Probabilities.of_table(np.asarray(model.wendog, float)), features=names)
        return Claim(Softmax(data, intercept=intercept), params[:, features], params[:, constants].sum(axis=1))
    weights = np.ones(len(exog))
    # Logit keeps whatever weights it is given, and uses none.
    for name in ("freq_weights", "var_weights", "n_trials") if type(model).__name__ == "GLM" else ():
        weights = weights * getattr(model, name, 1.0)
    data = as_dataset(
        exog[:, features], Probabilities.of_rates(np.asarray(model.endog, float)), weights, features=names
    )
    problem = Logistic(data, intercept=intercept, offset=getattr(model, "offset", None))
    return Claim(problem, params[features], params[constants].sum())


def _columns(exog: Array) -> tuple[Array, Array]:
    """The places of the features, and of the column of ones if there is one."""
    constants = np.flatnonzero((exog == 1).all(axis=0))[: int(exog.shape[1] > 1)]
    return np.setdiff1d(np.arange(exog.shape[1]), constants), constants


def _check_gradient(model: Any, problem: Any) -> None:
    """The model's own score function must be minus our gradient, at a few random points."""
    exog = np.asarray(model.exog, float)
    order = np.concatenate(_columns(exog))
    sizes = np.where(exog.any(axis=0), np.abs(exog).max(axis=0), 1.0)
    options = {"scale": 1.0} if type(model).__name__ == "GLM" else {}
    random = np.random.default_rng(0)
    for _ in range(POINTS):
        params = random.standard_normal((len(problem.classes) - 1, exog.shape[1])) / sizes / np.sqrt(len(sizes))
        theirs = -np.reshape(model.score(params.ravel(), **options), params.shape)[:, order]
        theta = np.zeros((problem.scores_per_row, problem.rows.d + 1))
        theta[-len(params) :, : len(order)] = params[:, order]
        gradient = problem.join(*problem.gradient(*problem.split(theta.reshape(problem.shape))))
        ours = np.atleast_2d(gradient)[-len(params) :, : len(order)]
        if not (np.abs(theirs - ours) <= SAME_GRADIENT * problem.sample_weight.sum() * sizes[order]).all():
            raise refusal(model, "a likelihood whose gradient is not the one that its rows, weights and offset give")


def _checked_model(result: Any) -> Any:
    if not hasattr(result, "params"):
        raise InputError(f"the {type(result).__name__} is not fitted: give what its fit() returns")
    model = result.model
    if (kind := type(model).__name__) not in MODELS:
        raise InputError(f"cannot read the objective of statsmodels' {kind}: use Logit, a binomial GLM or MNLogit")
    if kind == "GLM":
        family = type(model.family).__name__
        link = type(model.family.link).__name__
        if (family, link.lower()) != ("Binomial", "logit"):
            raise refusal(model, f"the {family} family and the {link} link")
    inner = getattr(result, "_results", result)
    is_restricted = hasattr(inner, "constraints") or getattr(inner, "regularized", False)
    if type(inner).__name__ not in PLAIN_RESULTS or is_restricted:
        raise InputError(
            f"cannot verify a regularised or constrained {kind}, whose result does not keep all of its objective: "
            "state the problem, and call verify"
        )
    if model.exog is None:
        raise InputError(f"the {kind}'s rows have been removed: verify it before calling remove_data")
    return model


def _check_same_rows(model: Any, exog: Array, features: Array, X: Any, y: Any) -> None:
    """A formula makes its own columns and may drop rows, so there is nothing to compare with."""
    if getattr(model, "formula", None) is not None:
        return
    is_same = X is None or any(np.array_equal(np.reshape(X, (len(X), -1)), own) for own in (exog, exog[:, features]))
    if y is not None and np.ndim(y) == 1:
        ranks = [np.unique(labels, return_inverse=True)[1] for labels in (y, model.endog)]
        is_same = is_same and np.array_equal(ranks[0], ranks[1])
    if not is_same:
        raise InputError("X and y are not the rows that the result was fitted on: it holds those, so leave them out")
