"""The Euclidean ball ‖z‖₂ ≤ r."""

import math

import numpy as np
from scipy import sparse

from convexclf.problems.terms.curved import Curved
from convexclf.rows import Array


class Ball(Curved):
    def norm(self, z: Array) -> float:
        return math.hypot(*z.tolist())  # It is within one ulp at any length, and its squares cannot overflow.

    def normal(self, z: Array) -> Array:
        return z / (self.norm(z) or 1.0)

    def project(self, z: Array) -> Array:
        return z * self._kept(z)

    def curvature(self, z: Array) -> tuple[sparse.csr_array, Array]:
        """Outside the ball it is 1 along the normal, and across it the share of z that the projection cuts off."""
        kept = self._kept(z)
        B = sparse.vstack([sparse.eye_array(len(z)), sparse.csr_array(self.normal(z)[None])], format="csr")
        return B, np.append(np.full(len(z), 1 - kept), kept if kept < 1 else 0.0)

    def _kept(self, z: Array) -> float:
        return self.radius / max(self.norm(z), self.radius)
