"""An exact optimum, and the JSON document that holds it."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from convexclf.data.dataset import Dataset
from convexclf.data.records import Record, plain, short
from convexclf.data.rows import Array
from convexclf.errors import InputError
from convexclf.exact.checker import fraction, holds

FORMAT, VERSION = "convexclf-proof", 1
LONGEST_DECIMAL = 10**4000  # Python refuses to convert integers of over 4,300 decimal digits; hexadecimal has no limit.


@dataclass(frozen=True, eq=False, repr=False)
class Proof(Record):
    """w, b and α whose primal and dual objectives are the same fraction. It holds none of the data."""

    w: tuple[Fraction, ...]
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

    def summary(self) -> str:
        low, high = self.b_interval
        is_brief = all(value.denominator < 10**6 for value in (*self.w[:8], self.b, self.objective))
        interval = f" (any b in [{short(low)}, {short(high)}])" if low != high else ""
        return (
            f"proved, with a duality gap of exactly 0{'' if is_brief else ' (long fractions are shown as decimals)'}\n"
            f"w = {short(self.w)}, b = {short(self.b)}{interval}\n"
            f"objective = {short(self.objective)}; "
            f"{len(self.on_margin):,} rows on the margin, {len(self.violators):,} violators"
        )

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, "version": VERSION} | {
            field.name: _text(getattr(self, field.name)) for field in fields(self)
        }

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> "Proof":
        """Read `to_dict`'s form. This does not check the proof; `check_proof` does."""
        if not isinstance(document, Mapping) or (document.get("format"), document.get("version")) != (FORMAT, VERSION):
            raise InputError(f"this is not a {FORMAT} of version {VERSION}: a newer one needs a newer convexclf")
        try:
            values: dict[str, Any] = {"intercept": str(document["intercept"]), "classes": tuple(document["classes"])}
            values |= {name: tuple(map(fraction, document[name])) for name in ("w", "alpha", "b_interval")}
            values |= {name: np.array(document[name], int) for name in ("on_margin", "violators", "misclassified")}
            values |= {name: fraction(document[name]) for name in ("b", "objective")}
            return cls(**values, C=None if document["C"] is None else fraction(document["C"]))
        except (KeyError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
            raise InputError(f"the proof is damaged ({error!r}): prove the problem again") from None


def _text(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_text(item) for item in value]
    if not isinstance(value, Fraction):
        return plain(value)
    is_long = max(abs(value.numerator), value.denominator) >= LONGEST_DECIMAL
    return f"{value.numerator:#x}/{value.denominator:#x}" if is_long else str(value)


def check_proof(proof: Proof | Mapping[str, Any], X: Any, y: Any = None, sample_weight: Any = None) -> bool:
    """Whether a proof, or its JSON document, holds for this data, by a check that shares nothing with the solver."""
    document = (proof if isinstance(proof, Proof) else Proof.from_dict(proof)).to_dict()
    data = X if isinstance(X, Dataset) else Dataset.of(X, y, sample_weight)
    labels, matrix = plain(data.classes), sparse.lil_array(data.X)
    if (
        len(labels) != 2
        or set(labels) != set(document["classes"])
        or matrix.shape != (len(document["alpha"]), len(document["w"]))
    ):
        return False
    signs = [1 if labels[code] == document["classes"][1] else -1 for code in data.codes]
    entries = [
        list(zip(columns, map(float, values), strict=True))
        for columns, values in zip(matrix.rows, matrix.data, strict=True)
    ]
    return holds(document, entries, signs, data.weights.tolist())
