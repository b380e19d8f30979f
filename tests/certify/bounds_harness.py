"""How the tests of the certificates reach the internals, and what they hold every certificate to.

Real rounding stays far inside its bounds, so a certificate that forgot an error term would nearly always be true.
`blurred` replaces one kind of arithmetic with one that is wrong by a visible amount and says so in its error bound.
"""

from contextlib import contextmanager
from fractions import Fraction

import numpy as np
import pytest

from convexclf.certify import hessian, rounding
from convexclf.problems.candidate import Candidate
from convexclf.problems.design import Design
from convexclf.rows import Rows
from convexclf.solvers.referee import Referee


def certify(problem, w, b=0.0, alpha=None, prices=None, tail=None, *, precise):
    """The certificate of exactly this candidate, with no attempt to improve it."""
    w, alpha, prices, tail = (None if part is None else np.array(part, float) for part in (w, alpha, prices, tail))
    return Referee(problem).certify(Candidate(w, b, alpha, prices, tail), precise)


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


def _margins(found, shift, *_):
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


def _design_combination(found, share, design, u):
    return found + share * (abs(design.matrix()).T @ np.abs(u))


def _hessian(found, share, *_):
    """Every entry errs in the way that most flatters the weakest direction."""
    unit = np.sqrt(np.diag(found))
    weakest = np.linalg.eigh(found / np.outer(unit, unit))[1][:, 0]
    signed = np.sign(weakest) * unit
    return found + share * np.outer(signed, signed)


def _solver(solve, factor, *_):
    return lambda right_side: factor * solve(right_side)


# Where each kind of arithmetic lives and how it is moved. The relative kinds err by a share of their terms.
# A solve is multiplied by a factor and claims no bound, because its result has to be checked.
ABSOLUTE = {
    "margins": (rounding, "bounded_margins", _margins),
    "scores": (rounding, "precise_scores", _scores),
    "sum": (rounding, "precise_sum", _value_and_error),
    "combination": (rounding, "precise_combine", _precise_combination),
    "solve": (hessian, "factor", _solver),
}
RELATIVE = {
    "plain combination": (Rows, "combine", _plain_combination),
    "design combination": (Design, "combine", _design_combination),
    "hessian": (hessian, "matrix", _hessian),
}


@contextmanager
def blurred(kind, shift):
    owner, name, move = (ABSOLUTE | RELATIVE)[kind]
    compute, usual_error = getattr(owner, name), rounding.combine_error
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, lambda *given, **named: move(compute(*given, **named), shift, *given))
        if kind in RELATIVE:
            patch.setattr(rounding, "combine_error", lambda X: usual_error(X) + abs(shift))
        yield
