"""A robust margin mᵢ − r·N(w) is linear in (w, t, b) beside the cone N(w) ≤ t. So t is one more weight."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from convexclf.problems.candidate import Candidate
from convexclf.problems.canonical import Canonical
from convexclf.problems.norms.of_weights import WeightNorm
from convexclf.problems.terms.adversary import Adversary
from convexclf.rows import matrices
from convexclf.solvers.held_rows import held, released
from convexclf.solvers.lagrangian.norms import InCone


@dataclass(frozen=True, eq=False)
class Lifting:
    robust: Canonical
    adversary: Adversary

    @cached_property
    def problem(self) -> Canonical:
        """With the column −r·yᵢ for t, which has no penalty."""
        robust = self.robust
        d = robust.rows.d
        column = -self.adversary.radius * robust.signs
        penalty = robust.penalty_function
        constraints = robust.constraints
        if constraints is not None:
            G = constraints.coefficients
            widened = sparse.hstack([G[:, :d], sparse.csr_array((G.shape[0], 1)), G[:, d:]], format="csr")
            balls = tuple(replace(ball, features=d + 1) for ball in constraints.balls)
            constraints = replace(constraints, coefficients=widened, balls=balls)
        lifted = robust.with_parts(
            data=robust.data.with_features(matrices.with_column(robust.X, column)),
            penalty_function=replace(penalty, ridge=np.insert(penalty.ridge, d, 0), l1=np.insert(penalty.l1, d, 0)),
            constraints=constraints,
            adversary=None,
            has_norms=True,
        )
        return (
            lifted if robust.hard_rows is None else lifted.with_parts(**held(lifted, robust.hard_rows), has_norms=True)
        )

    def cone(self, start: Candidate | None) -> InCone:
        d = self.robust.rows.d
        pull = np.zeros(d + 1)
        if start is not None and start.alpha is not None:
            weight = self.adversary.radius * float(start.alpha.sum())
            pull = np.append(-self.adversary.taken(start.w, start.attack, weight), weight)
        return InCone(WeightNorm(self.adversary.norm.norm, np.arange(d + 1), np.ones(d + 1)), pull)

    def up(self, start: Candidate) -> Candidate:
        normals = {row: np.append(normal, 0.0) for row, normal in start.normals.items()}
        prices = start.prices if self.robust.hard_rows is None else None
        return replace(start, w=np.append(start.w, self.adversary.norm.value(start.w)), normals=normals, prices=prices)

    def down(self, lifted: Candidate) -> Candidate:
        normals = {row: normal[:-1] for row, normal in lifted.normals.items()}
        candidate = replace(lifted, w=lifted.w[:-1], normals=normals)
        return candidate if self.robust.hard_rows is None else released(candidate, self.robust.hard_rows)
