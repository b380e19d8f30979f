"""A proof holds for some data if `checker.holds` passes its claims on those rows. Here is its form in JSON too."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from typing import Any

import numpy as np

from convexclf.certify.exact.features import ExactFeatures
from convexclf.certify.exact.ratios import Ratios
from convexclf.certify.proof.checker import Row, fraction, holds
from convexclf.errors import InputError
from convexclf.io.dataset import Dataset
from convexclf.io.given import Given
from convexclf.results import Record, plain, short
from convexclf.rows import Array, Matrix

FORMAT = "convexclf-proof"
# A proof is saved in the lowest version that holds it.
PLAIN = 1
STANDARDISED = 2
LONGEST_DECIMAL = 10**4000  # Python refuses to convert integers of over 4,300 decimal digits; hexadecimal has no limit.
BRIEF = 10**6


@dataclass(frozen=True)
class Surd:
    """factor·√radicand. A standard deviation is rarely rational, so neither is a standardised feature's weight."""

    factor: Fraction
    radicand: Fraction

    def __float__(self) -> float:
        return float(self.factor) * math.sqrt(self.radicand)

    def __str__(self) -> str:
        is_brief = max(self.factor.denominator, self.radicand.denominator) < BRIEF
        return f"{self.factor}·√({self.radicand})" if is_brief else short(float(self))


def times_root(factor: Fraction, radicand: Fraction) -> Fraction | Surd:
    """factor·√radicand, as a fraction if it is one."""
    root = Fraction(math.isqrt(radicand.numerator), math.isqrt(radicand.denominator))
    return factor * root if root**2 == radicand or not factor else Surd(factor, radicand)


def _over_root(value: Fraction | Surd, radicand: Fraction) -> Fraction:
    """The inverse of `times_root`."""
    if isinstance(value, Surd):
        return value.factor
    return value / Fraction(math.isqrt(radicand.numerator), math.isqrt(radicand.denominator))


@dataclass(frozen=True, eq=False, repr=False)
class Proof(Record):
    """w, b and α whose primal and dual objectives are the same fraction. It holds none of the rows."""

    w: tuple[Fraction | Surd, ...]
    """Fractions, except that a standardised feature's weight may be a fraction times a square root."""
    b: Fraction
    b_interval: tuple[Fraction, Fraction]
    alpha: tuple[Fraction, ...]
    objective: Fraction
    on_margin: Array
    violators: Array
    misclassified: Array
    """The violators with m < 0."""
    C: Fraction | None
    intercept: str
    classes: tuple[Any, ...]
    means: tuple[Fraction, ...] | None = None
    variances: tuple[Fraction, ...] | None = None
    """For standardised data, the features are exactly (x − mean)/√variance of the typed numbers x."""

    def summary(self) -> str:
        low, high = self.b_interval
        shown = [value.factor if isinstance(value, Surd) else value for value in self.w[:8]]
        is_brief = all(value.denominator < BRIEF for value in (*shown, self.b, self.objective))
        w = ", ".join(str(value) if isinstance(value, Surd) else short(value) for value in self.w[:8])
        interval = f" (any b in [{short(low)}, {short(high)}])" if low != high else ""
        return (
            f"proved, with a duality gap of exactly 0{'' if is_brief else ' (long fractions are shown as decimals)'}\n"
            f"w = ({w}{', ...' * (len(self.w) > 8)}), b = {short(self.b)}{interval}; "
            f"positive class {self.classes[-1]!r}\n"
            f"objective = {short(self.objective)}; "
            f"{len(self.on_margin):,} rows on the margin, {len(self.violators):,} violators"
        )

    def claims(self) -> dict[str, Any]:
        """The fields as the checker reads them."""
        claims = {field.name: getattr(self, field.name) for field in fields(self)}
        claims |= {name: plain(claims[name]) for name in ("on_margin", "violators", "misclassified", "classes")}
        if self.variances is None:
            return {name: value for name, value in claims.items() if name not in ("means", "variances")}
        return claims | {"w": tuple(map(_over_root, self.w, self.variances))}

    def to_dict(self) -> dict[str, Any]:
        version = PLAIN if self.variances is None else STANDARDISED
        return {"format": FORMAT, "version": version} | {name: _text(value) for name, value in self.claims().items()}

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Proof:
        """Read `to_dict`'s form. This does not check the proof; `check_proof` does."""
        is_ours = isinstance(document, Mapping) and document.get("format") == FORMAT
        if not is_ours or document.get("version") not in (PLAIN, STANDARDISED):
            raise InputError(f"this is not a {FORMAT} of version 1 or 2: a newer one needs a newer convexclf")
        try:
            values: dict[str, Any] = {"intercept": str(document["intercept"]), "classes": tuple(document["classes"])}
            values |= {name: tuple(map(fraction, document[name])) for name in ("w", "alpha", "b_interval")}
            values |= {name: _row_numbers(document[name]) for name in ("on_margin", "violators", "misclassified")}
            values |= {name: fraction(document[name]) for name in ("b", "objective")}
            if len(values["b_interval"]) != 2 or len(values["classes"]) != 2:
                raise ValueError("b_interval and classes have two entries each")
            if document["version"] == STANDARDISED:
                values |= {name: tuple(map(fraction, document[name])) for name in ("means", "variances")}
                if not len(values["w"]) == len(values["means"]) == len(values["variances"]) or 0 in values["variances"]:
                    raise ValueError("each weight has one mean and one positive variance")
                values["w"] = tuple(map(times_root, values["w"], values["variances"]))
            return cls(**values, C=None if document["C"] is None else fraction(document["C"]))
        except (KeyError, TypeError, ValueError, AttributeError, ZeroDivisionError, OverflowError) as error:
            raise InputError(f"the proof is damaged ({error!r}): prove the problem again") from None


def _row_numbers(values: Sequence[Any]) -> Array:
    if not all(type(value) is int for value in values):
        raise ValueError("row numbers are whole numbers")
    return np.array(values, int)


def _text(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_text(item) for item in value]
    if not isinstance(value, Fraction):
        return value
    is_long = max(abs(value.numerator), value.denominator) >= LONGEST_DECIMAL
    return f"{value.numerator:#x}/{value.denominator:#x}" if is_long else str(value)


def exact_moments(data: Dataset) -> tuple[tuple[Fraction, ...], tuple[Fraction, ...]] | tuple[None, None]:
    """What standardising subtracted from each typed column, and the square of what it divided by."""
    given = data.as_given
    if given.means is None:
        return None, None
    means, variances = ExactFeatures.as_printed(data).moments(Ratios.of(data.exact_weights()))
    is_constant = variances == 0
    means[~(is_constant | given.is_centred)] = Fraction(0)
    variances[is_constant] = Fraction(1)
    return tuple(means), tuple(variances)


def check_proof(proof: Proof | Mapping[str, Any], X: Any, y: Any = None, sample_weight: Any = None) -> bool:
    """Whether a proof, or its JSON document, holds for this data, by a check that shares nothing with the solver.

    For a proof about standardised features, give the table's `dataset` or the numbers before standardising.
    """
    proof = proof if isinstance(proof, Proof) else Proof.from_dict(proof)
    claims = proof.claims()
    data = X if isinstance(X, Dataset) else Dataset.of(X, y, sample_weight)
    labels = plain(data.classes)
    if labels not in (claims["classes"], claims["classes"][::-1]) or data.X.shape != (len(proof.alpha), len(proof.w)):
        return False
    given = data.as_given
    if proof.variances is None:
        given = given if given.means is None else Given(data.X)  # It is about the standardised floats themselves.
    elif not _is_standardised_rightly(proof, proof.variances, data):
        return False
    signs = np.where(data.codes == labels.index(claims["classes"][1]), 1, -1).tolist()
    weights = data.weights if data.weight_fractions is None else data.weight_fractions
    try:
        return holds(claims, _Rows(given), signs, weights.tolist())
    except OverflowError:  # No optimum on finite floats has such weights.
        return False


def _is_standardised_rightly(proof: Proof, variances: tuple[Fraction, ...], data: Dataset) -> bool:
    """Whether the proof's means and variances are the rows', and its weights have those variances' roots."""
    if tuple(map(times_root, map(_over_root, proof.w, variances), variances)) != proof.w:
        return False
    forms = [data]
    if data.as_given.means is None:  # These are the typed numbers, which may have been centred or only scaled.
        zeros = np.zeros(data.X.shape[1])
        unchanged = replace(data.as_given, means=zeros, scales=zeros + 1)
        forms = [replace(data, given=replace(unchanged, is_centred=is_centred)) for is_centred in (True, False)]
    return any((proof.means, variances) == exact_moments(form) for form in forms)


@dataclass(frozen=True)
class _Rows(Sequence[Row]):
    """The rows as lists, made one at a time."""

    given: Given

    def __len__(self) -> int:
        return int(self.given.X.shape[0])

    def __getitem__(self, i: Any) -> Any:
        X: Matrix = self.given.X if self.given.fractions is None else self.given.fractions
        if isinstance(X, np.ndarray):
            return range(X.shape[1]), X[i].tolist()
        entries = slice(X.indptr[i], X.indptr[i + 1])
        return X.indices[entries].tolist(), X.data[entries].tolist()
