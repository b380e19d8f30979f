"""How the tests of the certificates reach the internals, and what they hold every certificate to.

Real rounding stays far inside its bounds, so a certificate that forgot an error term would nearly always be true.
`blurred` replaces one kind of arithmetic with one that is wrong by a visible amount and says so in its error bound.
"""

from contextlib import contextmanager
from fractions import Fraction

import numpy as np
import pytest

from convexclf.certify import hessian
from convexclf.certify.gap import DualPoint
from convexclf.problems.candidate import Candidate
from convexclf.problems.design import Design
from convexclf.rows import Rows, rounding
from convexclf.solvers import referee
from convexclf.solvers.referee import Referee


def certify(problem, w, b=0.0, alpha=None, prices=None, tail=None, *, precise):
    """The certificate of exactly this candidate, with no attempt to improve it."""
    w, alpha, prices, tail = (None if part is None else np.array(part, float) for part in (w, alpha, prices, tail))
    return Referee(problem).certify(Candidate(w, b, alpha, prices, tail), precise)


def with_newton_multipliers(problem, w, b=0.0):
    """The better precise certificate of a likelihood, with its own multipliers or with those that a solver guesses."""
    judge, candidate = Referee(problem), Candidate(np.array(w, float), b)
    with np.errstate(all="ignore"):
        forms = (candidate, judge.with_newton_multipliers(candidate))
    return min((judge.certify(form, True) for form in forms), key=lambda certificate: certificate.gap)


def on_the_penalty(problem, w, b, alpha, tail=None, *, precise):
    """The penalty's gap once α is repaired, and the share by which α shrinks."""
    terms = problem.terms
    point = DualPoint.of(terms, Candidate(np.array(w, float), b, alpha, None, tail), precise)
    repaired = Referee(problem).repairs[0](point, np.inf)
    with np.errstate(all="ignore"):
        gap, shrink = terms.penalty.gap(point.theta, repaired.pull, repaired.is_open, terms.reach(len(w)))
    return gap, shrink + repaired.shrink


def assert_true(certificate, reached, optimum):
    """`reached` is the candidate's exact objective. `optimum` is the least one, or a lower bound that it must show."""
    assert certificate.gap >= 0
    if certificate.gap < np.inf:
        stated = Fraction(certificate.objective)
        assert max(stated, reached) - optimum <= certificate.gap
        assert abs(stated - reached) <= certificate.gap


@contextmanager
def without_a_hessian():
    """As for a problem too wide to form one."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hessian, "LARGEST", 0)
        yield


def _margins(found, shift, *_, among=None, **__):
    if among is not None:  # These few rows are computed again, and "scores" blurs that.
        return found
    shift = np.broadcast_to(shift, found.values.shape)
    return rounding.Bounded(found.values + shift, found.errors + abs(shift), found.norm + np.linalg.norm(shift))


def _scores(found, shift, X, w, offset, b):
    return found[0] + shift * np.where(offset < 0, -1, 1), found[1] + abs(shift)


def _value_and_error(found, shift, *_):
    return found[0] + shift, found[1] + abs(shift)


def _precise_combination(found, shift, *_):
    return found.plus(shift, error=abs(shift))


def _plain_combination(found, share, rows, u):
    return found + share * rows.absolute_combine(u)


def _hessian(found, share, *_):
    """Every entry errs in the way that most flatters the weakest direction."""
    unit = np.sqrt(np.diag(found))
    weakest = np.linalg.eigh(found / np.outer(unit, unit))[1][:, 0]
    signed = np.sign(weakest) * unit
    return found + share * np.outer(signed, signed)


def _solver(found, factor, *_, **__):
    return factor * found[0], found[1]


# Where each kind of arithmetic lives and how it is moved. The relative kinds err by a share of their terms.
# A solve is multiplied by a factor and claims no bound, because its result has to be checked.
ABSOLUTE = {
    "margins": (Design, "bounded_times", _margins),
    "scores": (rounding, "precise_scores", _scores),
    "sum": (rounding, "precise_sum", _value_and_error),
    "combination": (rounding, "precise_combine", _precise_combination),
    "solve": (referee, "conjugate_gradients", _solver),
}
RELATIVE = {
    "plain combination": (Rows, "combine", _plain_combination),
    "hessian": (hessian, "matrix", _hessian),
}


@contextmanager
def blurred(kind, shift):
    owner, name, move = (ABSOLUTE | RELATIVE)[kind]
    compute, usual_error = getattr(owner, name), rounding.combine_error
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, lambda *given, **named: move(compute(*given, **named), shift, *given, **named))
        if kind in RELATIVE:
            patch.setattr(rounding, "combine_error", lambda X: usual_error(X) + abs(shift))
        yield
