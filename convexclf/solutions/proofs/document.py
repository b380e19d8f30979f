"""What a proof claims, and its form in JSON."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import Any

import numpy as np

from convexclf.certify.exact.features import ExactFeatures
from convexclf.certify.exact.ratios import Ratios
from convexclf.certify.proof.checker import fraction
from convexclf.data.dataset import Dataset
from convexclf.errors import InputError, counted, listed
from convexclf.results import Record, plain, short
from convexclf.rows import Array

FORMAT = "convexclf-proof"
# A proof is saved in the lowest version that holds it.
PLAIN = 1
STANDARDISED = 2
CONSTRAINED = 3
KERNEL = 4
LONGEST_DECIMAL = 10**4000  # Python refuses to convert integers of over 4,300 decimal digits; hexadecimal has no limit.
BRIEF = 10**6
OPTIONAL = ("means", "variances", "constraints", "hard_rows")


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


def over_root(value: Fraction | Surd, radicand: Fraction) -> Fraction:
    """The inverse of `times_root`."""
    if isinstance(value, Surd):
        return value.factor
    return value / Fraction(math.isqrt(radicand.numerator), math.isqrt(radicand.denominator))


@dataclass(frozen=True)
class ProvedConstraint:
    """Σ coefficient·wⱼ over the pairs (j, coefficient) in `w`, plus `b` times the intercept, against a target."""

    w: tuple[tuple[int, Fraction], ...]
    b: Fraction
    relation: str
    target: Fraction
    multiplier: Fraction

    def __str__(self) -> str:
        terms = [(value, f"w[{j}]") for j, value in self.w] + [(self.b, "b")] * (self.b != 0)
        left = " + ".join(name if value == 1 else f"{short(value)}·{name}" for value, name in terms)
        return f"{left or 0} {self.relation} {short(self.target)} (multiplier {short(self.multiplier)})"

    @classmethod
    def from_dict(cls, stated: Mapping[str, Any], features: int) -> ProvedConstraint:
        if stated["relation"] not in (">=", "<=", "=") or not all(j in range(features) for j, _ in stated["w"]):
            raise ValueError("a constraint has an unknown relation or feature")
        b, target, multiplier = (fraction(stated[name]) for name in ("b", "target", "multiplier"))
        return cls(
            tuple((int(j), fraction(value)) for j, value in stated["w"]), b, stated["relation"], target, multiplier
        )


@dataclass(frozen=True, eq=False, repr=False)
class Claims(Record):
    """What a linear proof and a kernel's both state."""

    b: Fraction
    b_interval: tuple[Fraction, Fraction]
    alpha: tuple[Fraction, ...]
    objective: Fraction
    on_margin: Array
    violators: Array
    misclassified: Array
    C: Fraction | None
    intercept: str
    classes: tuple[Any, ...]

    def claims(self) -> dict[str, Any]:
        """The fields as the checker reads them."""
        claims = {field.name: getattr(self, field.name) for field in fields(self)}
        return claims | {name: plain(claims[name]) for name in ("on_margin", "violators", "misclassified", "classes")}

    def _from_b_on(self) -> str:
        """The end of a summary."""
        low, high = self.b_interval
        interval = f" (any b in [{short(low)}, {short(high)}])" if low != high else ""
        return (
            f"b = {short(self.b)}{interval}; positive class {self.classes[-1]!r}\n"
            f"objective = {short(self.objective)}; "
            f"{counted(len(self.on_margin), 'row')} on the margin, {counted(len(self.violators), 'violator')}"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Proof(Claims):
    """Weights and multipliers whose primal and dual objectives are the same fraction, as `prove` returns them.

    It holds none of the rows, so `check_proof` takes them as an argument.

    Attributes:
        w: The weights as fractions. That of a standardised feature may be a fraction times a square root.
        b: The intercept.
        b_interval: The least and the greatest optimal intercept.
        alpha: Each row's multiplier.
        objective: The optimum.
        on_margin: The rows whose margin is exactly 1.
        violators: The rows whose margin is below 1.
        misclassified: The rows whose margin is below 0.
        C: The problem's C, or None for the hard margin.
    """

    w: tuple[Fraction | Surd, ...]
    means: tuple[Fraction, ...] | None = None
    variances: tuple[Fraction, ...] | None = None
    """For standardised data, the features are exactly (x − mean)/√variance of the typed numbers x."""
    constraints: tuple[ProvedConstraint, ...] = ()
    """One for each row of the problem's constraints. On standardised data they act on the weights over their roots."""
    hard_rows: tuple[int, ...] = ()

    @property
    def multipliers(self) -> tuple[Fraction, ...]:
        return tuple(each.multiplier for each in self.constraints)

    def summary(self) -> str:
        shown = [value.factor if isinstance(value, Surd) else value for value in self.w[:8]]
        is_brief = all(value.denominator < BRIEF for value in (*shown, self.b, self.objective))
        w = ", ".join(str(value) if isinstance(value, Surd) else short(value) for value in self.w[:8])
        return (
            f"proved, with a duality gap of exactly 0{'' if is_brief else ' (long fractions are shown as decimals)'}\n"
            f"w = ({w}{', ...' * (len(self.w) > 8)}), {self._from_b_on()}"
            + (f"\nsubject to {listed(self.constraints)}" if self.constraints else "")
            + (f"\nwith the hard rows {listed(self.hard_rows)}" if self.hard_rows else "")
        )

    def claims(self) -> dict[str, Any]:
        claims = {"w": self.w} | super().claims()
        claims["constraints"] = tuple(dict(vars(each)) for each in self.constraints)
        if self.variances is not None:
            claims["w"] = tuple(map(over_root, self.w, self.variances))
        return {name: value for name, value in claims.items() if name not in OPTIONAL or value}

    def to_dict(self) -> dict[str, Any]:
        version = PLAIN if self.variances is None else STANDARDISED
        version = CONSTRAINED if self.constraints or self.hard_rows else version
        return {"format": FORMAT, "version": version, **as_text(self.claims())}

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Proof:
        """Read `to_dict`'s form. This does not check the proof; `check_proof` does."""
        with reading(document, (PLAIN, STANDARDISED, CONSTRAINED)):
            values = shared_claims(document)
            values["w"] = tuple(map(fraction, document["w"]))
            if document["version"] == CONSTRAINED:
                stated = document.get("constraints", ())
                values["constraints"] = tuple(ProvedConstraint.from_dict(each, len(values["w"])) for each in stated)
                values["hard_rows"] = tuple(_row_numbers(document.get("hard_rows", ())).tolist())
            if document["version"] == STANDARDISED or (document["version"] == CONSTRAINED and "means" in document):
                values |= {name: tuple(map(fraction, document[name])) for name in ("means", "variances")}
                if not len(values["w"]) == len(values["means"]) == len(values["variances"]) or 0 in values["variances"]:
                    raise ValueError("each weight has one mean and one positive variance")
                values["w"] = tuple(map(times_root, values["w"], values["variances"]))
            return cls(**values)


@contextlib.contextmanager
def reading(document: Any, versions: Sequence[int]) -> Iterator[None]:
    is_ours = isinstance(document, Mapping) and document.get("format") == FORMAT
    if not is_ours or document.get("version") not in versions:
        raise InputError(f"this is not a {FORMAT} of version 1 to {KERNEL}: a newer one needs a newer convexclf")
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError, ZeroDivisionError, OverflowError) as error:
        raise InputError(f"the proof is damaged ({error!r}): prove the problem again") from None


def shared_claims(document: Mapping[str, Any]) -> dict[str, Any]:
    """The fields that every proof has."""
    values: dict[str, Any] = {"intercept": str(document["intercept"]), "classes": tuple(document["classes"])}
    values |= {name: tuple(map(fraction, document[name])) for name in ("alpha", "b_interval")}
    values |= {name: _row_numbers(document[name]) for name in ("on_margin", "violators", "misclassified")}
    values |= {name: fraction(document[name]) for name in ("b", "objective")}
    if len(values["b_interval"]) != 2 or len(values["classes"]) != 2:
        raise ValueError("b_interval and classes have two entries each")
    return values | {"C": None if document["C"] is None else fraction(document["C"])}


def _row_numbers(values: Sequence[Any]) -> Array:
    if not all(type(value) is int for value in values):
        raise ValueError("row numbers are whole numbers")
    return np.array(values, int)


def as_text(value: Any) -> Any:
    """With every fraction written out."""
    if isinstance(value, dict):
        return {name: as_text(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return [as_text(item) for item in value]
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
