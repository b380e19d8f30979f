"""Each condition of the proof checker refuses a forgery that meets all the other conditions.

`broken` states the conditions again in plain fractions, which shows that a forgery breaks only the one that it names.
"""

import json
import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import convexclf as cc
from convexclf.certify.proof.checker import holds
from convexclf.data.dataset import Dataset
from convexclf.io.files import table_from_frame

HAIR = Fraction(1, 10**30)
HALF = Fraction(1, 2)
ROW_SETS = ("on_margin", "violators", "misclassified")


def standardised(claim):
    frame = pd.DataFrame(claim.X).add_prefix("f").assign(s=claim.weights or 1, y=claim.y)
    return table_from_frame(frame, cc.ReadOptions(standardize=True, weight="s")).dataset


def holds_alone(claim):
    """The checker as a sceptic runs it, on the document's text and with nothing in front of it."""
    rows = [(range(len(row)), row) for row in claim.X]
    return holds(claim.document(), rows, claim.y, claim.weights or [1] * len(rows))


def typed(values):
    """Floats as the decimals that print them."""
    return np.frompyfunc(lambda value: Fraction(str(value)), 1, 1)(np.array(values, object))


@dataclass(frozen=True)
class Claim:
    """Rows with labels ±1, and an answer. Whatever is not stated is worked out honestly from α and b."""

    X: list
    y: list
    alpha: list
    b: Fraction = 0
    C: Fraction | None = None
    intercept: str = "none"
    weights: list | None = None
    means: list | None = None
    variances: list | None = None
    w: list | None = None

    def centred(self):
        return typed(self.X) - typed(self.means or 0)

    def stationary_w(self):
        return (typed(self.alpha) * self.y) @ self.centred() / typed(self.variances or 1)

    def stated_w(self):
        return self.stationary_w() if self.w is None else typed(self.w)

    def caps(self):
        weights = typed(self.weights or [1] * len(self.y))
        return np.where(weights > 0, math.inf, 0) if self.C is None else self.C * weights

    def honest_fields(self):
        w = self.stated_w()
        y = np.array(self.y, object)
        alpha = typed(self.alpha)
        scores = self.centred() @ w
        margins = y * (scores + self.b)
        is_used = np.array(self.weights or [1] * len(y)) > 0
        penalty = sum(w * w * typed(self.variances or 1)) + self.b**2 * (self.intercept == "penalized")
        interval = [self.b, self.b]
        if self.intercept == "free":
            may_rise = is_used & (alpha < self.caps())
            may_fall = is_used & (alpha > 0)
            floors = (y - scores)[np.where(y > 0, may_rise, may_fall)]
            ceilings = (y - scores)[np.where(y > 0, may_fall, may_rise)]
            interval = [max(floors), min(ceilings)]
        return {
            "objective": str(sum(alpha) - penalty / 2),
            "b_interval": [str(end) for end in interval],
            "on_margin": np.flatnonzero(is_used & (margins == 1)).tolist(),
            "violators": np.flatnonzero(is_used & (margins < 1)).tolist(),
            "misclassified": np.flatnonzero(is_used & (margins < 0)).tolist(),
        }

    def document(self):
        document = {
            "format": "convexclf-proof",
            "version": 1,
            "classes": [-1, 1],
            "intercept": self.intercept,
            "C": None if self.C is None else str(self.C),
            "w": [str(value) for value in self.stated_w()],
            "b": str(self.b),
            "alpha": [str(value) for value in typed(self.alpha)],
        }
        if self.variances is not None:
            document["version"] = 2
            document["means"] = [str(value) for value in typed(self.means)]
            document["variances"] = [str(value) for value in typed(self.variances)]
        return json.loads(json.dumps(document | self.honest_fields()))

    def broken(self):
        alpha = typed(self.alpha)
        balance = alpha @ self.y
        margins = (self.centred() @ self.stated_w() + self.b) * self.y
        is_used = self.caps() > 0
        is_balanced = {"free": balance == 0, "penalized": balance == self.b, "none": self.b == 0}
        conditions = {
            "C > 0": self.C is None or self.C > 0,
            "variance > 0": min(self.variances or [1]) > 0,
            "alpha >= 0": all(alpha >= 0),
            "alpha <= cap": all(alpha <= self.caps()),
            "balance": is_balanced.get(self.intercept, False),
            "stationarity": all(self.stated_w() == self.stationary_w()),
            "m >= 1": all(margins[is_used & (alpha < self.caps())] >= 1),
            "m <= 1": all(margins[is_used & (alpha > 0)] <= 1),
        }
        return [name for name, is_met in conditions.items() if not is_met]

    def passes(self, **changes):
        return cc.check_proof(self.document() | changes, self.X, self.y, self.weights)


# Two rows that are the same once signed, so that α can move between them and leave w = 1 alone.
PAIR = Claim([[1], [-1]], [1, -1], [HALF, HALF])
TRIPLE = Claim([[1], [-1], [1]], [1, -1, 1], [HALF, HALF, 0])
SHIFTED = Claim([[2], [0]], [1, -1], [HALF, HALF], b=-1, intercept="free")
PENALISED = Claim([[2], [0]], [1, -1], [HALF, 3 * HALF], b=-1, intercept="penalized")
PLANE = Claim([[2, 0], [0, -3]], [1, -1], [Fraction(1, 4), Fraction(1, 9)])
# Both multipliers are capped, and any b from −1 to 1/2 is optimal.
LOOSE = Claim([[2], [0]], [1, -1], [Fraction(1, 8)] * 2, C=Fraction(1, 8), intercept="free")
# Rows outside the margin stop b before the capped ones do.
FENCED = replace(LOOSE, X=[[2], [0], [5], [-5]], y=[1, -1, 1, -1], alpha=[*LOOSE.alpha, 0, 0])
# The margins are 1, 1, 3, 1/2, 0, −1/2 and, on rows of zero weight, 1 and −4.
EVERY_POSITION = Claim(
    X=[[1], [-1], [3], [0.5], [0], [0.5], [1], [4]],
    y=[1, -1, 1, 1, 1, -1, 1, -1],
    alpha=[HALF, HALF, 0, 2, 2, 2, 0, 0],
    C=2,
    weights=[1, 1, 1, 1, 1, 1, 0, 0],
)
# The mean is 7.3 and the variance 18, so the standardised rows are √2, −1/√2 and −1/√2.
STANDARD = Claim(
    X=[[13.3], [4.3], [4.3]],
    y=[1, -1, -1],
    alpha=[Fraction(1, 3)] * 3,
    b=Fraction(-1, 3),
    intercept="penalized",
    means=[7.3],
    variances=[18],
)

OPTIMA = {
    "no intercept": PAIR,
    "a free intercept": SHIFTED,
    "a penalised intercept": PENALISED,
    "two columns": PLANE,
    "an interval for b": LOOSE,
    "b at the low end": replace(LOOSE, b=Fraction(-1)),
    "b at the high end": replace(LOOSE, b=HALF),
    "an interval that outside rows end": FENCED,
    "every position": EVERY_POSITION,
    "a multiplier at zero and one at its cap": replace(PAIR, alpha=[1, 0], C=1),
    "a cap that is a decimal": replace(PAIR, alpha=[0.3, 0.7], C=1, weights=[0.3, 1]),
    "a cap that is a fraction": replace(PAIR, alpha=[Fraction(1, 3)] * 2, C=1, weights=[Fraction(1, 3)] * 2),
    "a light row in the hard margin": replace(PAIR, weights=[0.25, 0.25]),
    "an unused row across the hard margin": replace(TRIPLE, X=[[1], [-1], [-5]], weights=[1, 1, 0]),
    "standardised": STANDARD,
    "a small variance": replace(STANDARD, X=[[0.9], [0.0], [0.0]], means=[0.3], variances=[0.18]),
}

FORGERIES = {
    "a negative multiplier": ("alpha >= 0", replace(PAIR, alpha=[1 + HAIR, -HAIR])),
    "a negative multiplier under a cap": ("alpha >= 0", replace(PAIR, alpha=[-HAIR, 1 + HAIR], C=2)),
    "a multiplier above C": ("alpha <= cap", replace(PAIR, alpha=[HALF + HAIR, HALF - HAIR], C=HALF)),
    "a cap read in binary": (
        "alpha <= cap",
        replace(PAIR, alpha=[Fraction(0.1), 1 - Fraction(0.1)], C=1, weights=[0.1, 1]),
    ),
    "an unused row in the soft margin": (
        "alpha <= cap",
        replace(TRIPLE, alpha=[HALF - HAIR, HALF, HAIR], C=1, weights=[1, 1, 0]),
    ),
    "an unused row in the hard margin": (
        "alpha <= cap",
        replace(TRIPLE, alpha=[HALF - HAIR, HALF, HAIR], weights=[1, 1, 0]),
    ),
    "a free intercept, too much above": ("balance", replace(PAIR, alpha=[HALF + HAIR, HALF - HAIR], intercept="free")),
    "a free intercept, too much below": ("balance", replace(PAIR, alpha=[HALF - HAIR, HALF + HAIR], intercept="free")),
    "a penalised intercept that is not the balance": ("balance", replace(SHIFTED, intercept="penalized")),
    "a free intercept that is the balance": ("balance", replace(PENALISED, intercept="free")),
    "an intercept where there is none": ("balance", replace(SHIFTED, intercept="none")),
    "an unknown kind of intercept": ("balance", replace(PAIR, intercept="fixed")),
    "the first weight": (
        "stationarity",
        replace(PLANE, alpha=[Fraction(1, 4) + HAIR, Fraction(1, 9)], w=[HALF, Fraction(1, 3)]),
    ),
    "the last weight": (
        "stationarity",
        replace(PLANE, alpha=[Fraction(1, 4), Fraction(1, 9) - HAIR], w=[HALF, Fraction(1, 3)]),
    ),
    "a standardised weight": (
        "stationarity",
        replace(STANDARD, alpha=[Fraction(1, 3) + HAIR] * 2 + [Fraction(1, 3)], w=[Fraction(2, 9)]),
    ),
    "a row inside the hard margin": ("m >= 1", replace(TRIPLE, X=[[1], [-1], [1 - HAIR]])),
    "a light row inside the hard margin": ("m >= 1", replace(TRIPLE, X=[[1], [-1], [0.5]], weights=[1, 1, 1e-30])),
    "no hyperplane at all": ("m >= 1", replace(PAIR, alpha=[0, 0])),
    "a violator below its cap": ("m >= 1", replace(TRIPLE, X=[[1], [-1], [0]], alpha=[HALF, HALF, 1 - HAIR], C=1)),
    "an outside row with a multiplier": (
        "m <= 1",
        replace(TRIPLE, X=[[1], [-1], [2]], alpha=[HALF - 2 * HAIR, HALF, HAIR]),
    ),
    "a capped row just outside": ("m <= 1", replace(PAIR, alpha=[HALF + HAIR] * 2, C=HALF + HAIR)),
    "b above its interval": ("m <= 1", replace(LOOSE, b=HALF + HAIR)),
    "b below its interval": ("m >= 1", replace(FENCED, b=Fraction(-1, 4) - HAIR)),
    "a C of zero": ("C > 0", replace(PAIR, alpha=[0, 0], C=0)),
}


@pytest.mark.parametrize("name", OPTIMA)
def test_an_optimum_passes(name):
    claim = OPTIMA[name]
    assert claim.broken() == []
    assert claim.passes()
    assert holds_alone(claim)


@pytest.mark.parametrize("name", FORGERIES)
def test_a_forgery_that_breaks_one_condition_is_refused(name):
    condition, claim = FORGERIES[name]
    assert claim.broken() == [condition]
    assert not claim.passes()
    assert not holds_alone(claim)


def test_a_negative_c_is_refused():
    assert not replace(PAIR, alpha=[0, 0], C=-1).passes()


def test_the_objective_is_exact():
    for claim in OPTIMA.values():
        objective = Fraction(claim.document()["objective"])
        assert not claim.passes(objective=str(objective + HAIR))
        assert not claim.passes(objective=str(objective - HAIR))


@pytest.mark.parametrize("end", [0, 1])
@pytest.mark.parametrize("change", [HAIR, -HAIR], ids=["up", "down"])
def test_each_end_of_the_interval_is_exact(end, change):
    for claim in (LOOSE, FENCED, SHIFTED, PENALISED, PAIR):
        interval = claim.document()["b_interval"]
        interval[end] = str(Fraction(interval[end]) + change)
        assert not claim.passes(b_interval=interval)


def test_an_end_is_stopped_only_by_a_row_that_faces_it():
    for claim in (LOOSE, FENCED):
        low, high = claim.document()["b_interval"]
        assert not replace(claim, b=Fraction(low)).passes(b_interval=[low, low])
        assert not replace(claim, b=Fraction(high)).passes(b_interval=[high, high])
        assert not claim.passes(b_interval=[high, low])


def test_an_end_cannot_move_to_a_row_beyond_the_one_that_stops_it():
    low, high = FENCED.document()["b_interval"]
    wider_low, wider_high = LOOSE.document()["b_interval"]
    assert not FENCED.passes(b_interval=[wider_low, high])
    assert not FENCED.passes(b_interval=[low, wider_high])


@pytest.mark.parametrize("intercept", ["none", "penalized"])
def test_only_a_free_intercept_has_an_interval(intercept):
    claim = replace(LOOSE, intercept=intercept)
    assert claim.passes()
    for interval in (["-1", "0"], ["0", "1/2"], ["-1", "1/2"], ["1/2", "1/2"]):
        assert not claim.passes(b_interval=interval)


@pytest.mark.parametrize("name", ROW_SETS)
def test_a_set_has_no_row_more_and_no_row_less(name):
    rows = set(EVERY_POSITION.document()[name])
    assert rows == {"on_margin": {0, 1}, "violators": {3, 4, 5}, "misclassified": {5}}[name]
    for row in range(len(EVERY_POSITION.y)):
        assert not EVERY_POSITION.passes(**{name: sorted(rows ^ {row})})


def probe_among_large_terms(size, margin):
    """w = (1/3, 1/7), and a light row whose margin is what is left when two terms of this size cancel."""
    probe = [3 * size, 7 * (margin - size)]
    own = HAIR * (margin < 1)
    alpha = [(Fraction(1, 3) - own * probe[0]) / 3, (Fraction(1, 7) - own * probe[1]) / 7, own]
    return Claim([[3, 0], [0, -7], probe], [1, -1, 1], alpha, C=1, weights=[1, 1, HAIR])


def probe_beside_a_large_intercept(size, margin):
    """w = 1/3 and b = −size/3, and a light row of the negative class with this margin."""
    own = HAIR * (margin < 1)
    negative = (Fraction(1, 3) - 3 * own * (1 + margin)) / 6
    X = [[size + 3], [size - 3], [size - 3 * margin]]
    alpha = [negative + own, negative, own]
    return Claim(X, [1, -1, -1], alpha, b=-size / 3, C=1, intercept="free", weights=[1, 1, HAIR])


@pytest.mark.parametrize("probe", [probe_among_large_terms, probe_beside_a_large_intercept])
@pytest.mark.parametrize("level", [0, 1])
def test_floats_have_no_say_near_a_tie(probe, level):
    random = np.random.default_rng(0)
    for power in (-20, -3, 0, 0, 3, 6, 9, 12, 15, 18):
        size = Fraction(int(random.integers(1, 1000)), 997) * Fraction(10) ** power
        for margin in (level - HAIR, Fraction(level), level + HAIR):
            claim = probe(size, margin)
            assert claim.broken() == []
            assert claim.passes()
            name = ("misclassified", "on_margin")[level]
            assert not claim.passes(**{name: sorted(set(claim.document()[name]) ^ {2})})


def test_a_weight_too_small_for_a_float_still_has_a_sign():
    tiny = Fraction(1, 10**400)
    claim = Claim([[3], [2]], [1, -1], [tiny, tiny], C=tiny)
    assert claim.document()["misclassified"] == [1]
    assert claim.passes()
    assert not claim.passes(misclassified=[])


def test_a_weight_too_large_for_a_float_is_refused_without_an_error():
    claim = replace(PAIR, alpha=[10**400, 0])
    assert claim.broken() == ["m <= 1"]
    assert not claim.passes()


def test_a_float_is_its_decimal_and_a_fraction_is_itself():
    """The two are equal in Python, so a cache could take one for the other."""
    decimal = Claim([[0.1], [-0.1]], [1, -1], [50, 50])
    tenth = Fraction(0.1)
    binary = Claim([[tenth], [-tenth]], [1, -1], [1 / tenth**2, 0])
    assert decimal.passes()
    assert binary.passes()
    assert not cc.check_proof(decimal.document(), binary.X, binary.y)
    assert not cc.check_proof(binary.document(), decimal.X, decimal.y)
    for weight in (0.1, tenth):
        assert replace(PAIR, alpha=[weight, weight], C=1, weights=[weight, weight]).passes()


def test_hexadecimal_is_read():
    assert PLANE.passes(alpha=["0x10/0x40", "0xa/0x5a"])


def test_the_positive_class_is_the_last_that_the_proof_names():
    document = SHIFTED.document()
    assert not SHIFTED.passes(classes=[1, -1])
    assert cc.check_proof(document | {"classes": [1, -1]}, SHIFTED.X, [-1, 1])
    assert not SHIFTED.passes(classes=[0, 1])


def test_a_third_class_is_not_taken_for_the_negative_one():
    claim = replace(TRIPLE, X=[[1], [-1], [-1]], y=[1, -1, -1])
    assert claim.passes()
    assert not cc.check_proof(claim.document(), claim.X, [1, -1, 0])


def test_the_data_has_the_shape_of_the_proof():
    assert not cc.check_proof(PAIR.document(), TRIPLE.X, TRIPLE.y)
    assert not cc.check_proof(TRIPLE.document(), PAIR.X, PAIR.y)
    assert not cc.check_proof(PAIR.document(), [[1, 0], [-1, 0]], PAIR.y)
    assert not PAIR.passes(w=["1", "0"])


def test_sparse_rows_are_read_like_dense_ones():
    assert cc.check_proof(PLANE.document(), sparse.csr_array(PLANE.X), PLANE.y)
    assert not cc.check_proof(PLANE.document(), sparse.csr_array([[2, 1e-30], [0, -3]]), PLANE.y)


def test_a_proof_and_its_document_get_one_verdict():
    assert cc.check_proof(cc.Proof.from_dict(STANDARD.document()), STANDARD.X, STANDARD.y)
    forgery = FORGERIES["a standardised weight"][1]
    assert not cc.check_proof(cc.Proof.from_dict(forgery.document()), forgery.X, forgery.y)


@pytest.mark.parametrize("variance", [Fraction(9, 4), Fraction(1, 4), Fraction(2), Fraction(2, 9)])
def test_the_weight_that_is_shown_is_the_one_that_was_checked(variance):
    document = replace(PAIR, means=[0], variances=[variance], w=[3]).document()
    proof = cc.Proof.from_dict(document)
    assert float(proof.w[0]) == pytest.approx(3 * math.sqrt(variance), rel=1e-15)
    assert isinstance(proof.w[0], Fraction) == (variance.denominator == 4)
    assert proof.to_dict() == document


@pytest.mark.parametrize(
    "change",
    [
        {"format": "another"},
        {"version": 5},
        {"b_interval": ["0"]},
        {"classes": [-1, 1, 2]},
        {"on_margin": [0, 1.5]},
    ],
    ids=str,
)
def test_a_damaged_document_gets_no_verdict(change):
    with pytest.raises(cc.InputError, match=r"damaged|not a convexclf-proof"):
        PAIR.passes(**change)


def test_a_standardised_proof_has_the_table_s_own_moments():
    """Each forgery is the true optimum for features that were centred or scaled in another way."""
    claim = replace(SHIFTED, X=[[6], [0]], b=0, means=[3], variances=[9])
    other_mean = replace(claim, b=HAIR / 3, means=[3 + HAIR])
    other_variance = replace(claim, alpha=[HALF + HAIR / 18] * 2, variances=[9 + HAIR])
    data = standardised(claim)
    assert cc.check_proof(claim.document(), data)
    for forgery in (other_mean, other_variance):
        assert forgery.broken() == []
        assert not cc.check_proof(forgery.document(), data)


def test_moments_are_weighted_and_a_constant_column_is_only_centred():
    claim = replace(
        STANDARD,
        X=[[13.3, 0.7], [4.3, 0.7], [90.0, 0.7]],
        alpha=[Fraction(1, 3), Fraction(2, 3), 0],
        weights=[0.1, 0.2, 0],
        means=[7.3, 0.7],
        variances=[18, 1],
    )
    assert cc.check_proof(claim.document(), standardised(claim))


def test_a_table_that_was_only_scaled_has_means_of_zero():
    centred = replace(SHIFTED, X=[[6, 2], [0, 2]], b=0, means=[3, 2], variances=[9, 1])
    scaled = replace(centred, b=-1, means=[0, 2])
    data = standardised(centred)
    data = replace(data, given=replace(data.given, is_centred=False))
    assert cc.check_proof(scaled.document(), data)
    assert not cc.check_proof(centred.document(), data)


def test_a_plain_proof_on_a_standardised_table_is_about_the_standardised_floats():
    data = standardised(replace(SHIFTED, X=[[6], [0]]))
    about_the_typed_rows = replace(SHIFTED, X=[[6], [0]], alpha=[Fraction(1, 18)] * 2)
    assert about_the_typed_rows.passes()
    assert not cc.check_proof(about_the_typed_rows.document(), data)
    assert cc.check_proof(PAIR.document(), data)


def test_a_variance_is_positive():
    """A negative one turns the penalty into a reward, and under a zero one any weight is stationary."""
    negative = replace(PAIR, C=HALF, means=[0], variances=[-1])
    assert negative.broken() == ["variance > 0"]
    assert not holds_alone(negative)
    zero = replace(PAIR, alpha=[0, 0], w=[1], means=[0], variances=[0])
    assert not holds_alone(zero)
    for claim in (negative, zero):
        with pytest.raises(cc.InputError, match="damaged"):
            claim.passes()


def test_the_checker_alone_refuses_lists_of_different_lengths():
    rows = [([0], [1]), ([0], [-1])]
    document = PAIR.document() | {"means": ["0"], "variances": ["1"]}
    assert holds(document, rows, [1, -1], [1, 1])
    for name, extra in {"alpha": "0", "w": "0", "means": "0", "variances": "1"}.items():
        with pytest.raises(ValueError, match="zip"):
            holds(document | {name: [*document[name], extra]}, rows, [1, -1], [1, 1])
    with pytest.raises(ValueError, match="zip"):
        holds(document, rows, [1, -1, 1], [1, 1])
    with pytest.raises(ValueError, match="zip"):
        holds(document, rows, [1, -1], [1, 1, 1])
    with pytest.raises(ValueError, match="zip"):
        holds(document, [([0], [1, 5]), rows[1]], [1, -1], [1, 1])


def test_moments_are_checked_on_the_numbers_before_standardising():
    forgery = replace(
        SHIFTED, X=[[6], [0]], alpha=[Fraction(50, 9)] * 2, b=Fraction(97, 3), means=[100], variances=[100]
    )
    assert forgery.broken() == []
    assert not forgery.passes()


def test_scores_that_overflow_get_a_verdict():
    assert not Claim([[1e100, 1e100], [1e100, -1e100]], [1, -1], [10**200, 0]).passes()
    assert Claim([[1e-200, 0], [0, -1e-200], [2e150, -1e150]], [1, -1, 1], [10**400, 10**400, 0]).passes()


def test_the_root_in_a_weight_is_its_variance():
    proof = cc.Proof.from_dict(STANDARD.document())
    forgery = replace(proof, w=(replace(proof.w[0], radicand=Fraction(5000)),))
    assert not cc.check_proof(forgery, STANDARD.X, STANDARD.y)


def test_the_root_is_checked_in_every_column_and_on_a_table():
    claim = replace(STANDARD, X=[[7, 13.3], [7, 4.3], [7, 4.3]], means=[7, 7.3], variances=[1, 18])
    proof = cc.Proof.from_dict(claim.document())
    surd = proof.w[1]
    for data in (Dataset.of(claim.X, claim.y), standardised(claim)):
        assert cc.check_proof(proof, data)
        # Both have the factor that the checker is given, since ⌊√18⌋ = 4.
        for weight in (replace(surd, radicand=18 + HAIR), 4 * surd.factor):
            assert not cc.check_proof(replace(proof, w=(proof.w[0], weight)), data)


def test_typed_rows_may_have_been_centred_or_only_scaled():
    """Each forgery is the true optimum for moments that are a hair from the rows'."""
    centred = replace(SHIFTED, X=[[6, 2], [0, 2]], b=0, means=[3, 2], variances=[9, 1])
    for claim in (centred, replace(centred, b=-1, means=[0, 2])):
        assert claim.passes()
        for forgery in (
            replace(claim, b=claim.b + HAIR / 3, means=[claim.means[0] + HAIR, 2]),
            replace(claim, alpha=[HALF + HAIR / 18] * 2, variances=[9 + HAIR, 1]),
            replace(claim, means=[claim.means[0], 2 + HAIR]),
            replace(claim, variances=[9, 1 + HAIR]),
        ):
            assert forgery.broken() == []
            assert not forgery.passes()


def test_a_centred_table_refuses_the_proof_for_a_scaled_one():
    scaled = replace(SHIFTED, X=[[6], [0]], means=[0], variances=[9])
    assert scaled.passes()
    assert not cc.check_proof(scaled.document(), standardised(scaled))


def test_the_moments_of_typed_rows_are_weighted():
    weighted = replace(
        STANDARD, X=[[13.3], [4.3]], y=[1, -1], alpha=[Fraction(1, 3), Fraction(2, 3)], weights=[0.1, 0.2]
    )
    assert weighted.passes()
    unweighted = replace(weighted, weights=None)
    assert unweighted.broken() == []
    assert not unweighted.passes()
