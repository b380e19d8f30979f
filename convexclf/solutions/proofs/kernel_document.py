"""What a proof for a polynomial kernel claims, and its form in JSON."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from convexclf.certify.proof.checker import fraction
from convexclf.results import short
from convexclf.solutions.proofs.document import FORMAT, KERNEL, Claims, as_text, reading, shared_claims


@dataclass(frozen=True, eq=False, repr=False)
class KernelProof(Claims):
    """An intercept and multipliers that meet a kernel SVM's KKT conditions exactly, as `prove` returns them.

    It has the fields of a `Proof` except `w`, and describes the kernel (gamma·x·z + coef0)^degree.

    Attributes:
        gamma: The factor on the dot product.
        coef0: The constant.
        degree: The power.
        features: How many features a row has.
    """

    gamma: Fraction
    coef0: Fraction
    degree: int
    features: int

    def summary(self) -> str:
        kernel = f"({short(self.gamma)}·x·z + {short(self.coef0)})^{self.degree}"
        return f"proved, with a duality gap of exactly 0, under {kernel}\n{self._from_b_on()}"

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, "version": KERNEL, **as_text(self.claims())}

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> KernelProof:
        with reading(document, (KERNEL,)):
            if not all(type(document[name]) is int for name in ("degree", "features")):
                raise ValueError("degree and features are whole numbers")
            kernel: dict[str, Any] = {name: fraction(document[name]) for name in ("gamma", "coef0")}
            return cls(**shared_claims(document), **kernel, degree=document["degree"], features=document["features"])
