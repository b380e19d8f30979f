"""The norms of a problem as the method of multipliers sees them: each is a prox, with a vector of multipliers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from convexclf.problems.candidate import Candidate
from convexclf.problems.canonical import Canonical
from convexclf.problems.norms.of_weights import WeightNorm
from convexclf.problems.norms.projections import Split
from convexclf.problems.terms.ball import Ball
from convexclf.rows import Array
from convexclf.solvers.active_set.weight_pieces import rounding_of_pull
from convexclf.solvers.newton.rounded import RoundedNorm

SMALL = 0.01  # Weights that move the scores by less than this are rounded as if they moved them by this much.
TINY = 1e-100
ROOM = 1e-13  # The share of a radius that is left free, since w may have to be lengthened to meet its rows.


@dataclass(frozen=True)
class NormTerm:
    """A function of z, the `entries` of some weights. Its `pull` on z is minus a slope of it."""

    entries: WeightNorm
    pull: Array

    def prox(self, z: Array, step: float) -> Split:
        raise NotImplementedError

    def softness(self, z: Array, pull: Array) -> float:
        """About the size of z over that of its pull. Rounded more narrowly than that, Newton's steps would be short."""
        raise NotImplementedError

    def after(self, problem: Canonical, pull: Array, alpha: Array) -> NormTerm:
        """For the stage after one that ended at these multipliers."""
        return replace(self, pull=pull)

    def recorded(self, candidate: Candidate) -> Candidate:
        """With what the certificate needs to know of the pull."""
        return candidate

    def rounded(self, problem: Canonical, theta: Array, of_rows: Callable[[], Array], stiffness: float) -> RoundedNorm:
        columns = self.entries.columns
        classes = problem.scores_per_row
        places = np.add.outer(np.arange(classes), columns * classes).ravel()
        factors = np.tile(self.entries.factors / problem.design.scale[columns], classes)
        sizes = (np.abs(theta[places]) + SMALL / np.sqrt(len(places))) * factors
        pull = self.pull if self.pull.any() else (of_rows()[..., columns] / self.entries.factors).ravel()
        sigma = stiffness / self.softness(sizes, pull if np.linalg.norm(pull) > TINY else 1 / factors)
        return RoundedNorm(places, factors, len(theta), self.prox, self.pull, sigma)


@dataclass(frozen=True)
class InPenalty(NormTerm):
    weight: float = 1.0

    def prox(self, z: Array, step: float) -> Split:
        return self.entries.norm.prox(z, step * self.weight)

    def after(self, problem: Canonical, pull: Array, alpha: Array) -> NormTerm:
        """The dual needs a pull of dual norm at most 1. Aiming just inside keeps that true when α is rounded."""
        rounding = rounding_of_pull(problem, alpha, np.zeros(problem.rows.d))
        room = self.entries.dual_bound(np.broadcast_to(rounding, (*problem.shape[:-1], len(rounding))))
        return replace(self, pull=pull, weight=1 - min(room, 0.5))

    def softness(self, z: Array, pull: Array) -> float:
        """The pull's dual norm is 1, so its length is about the norm of z over the length of z."""
        return float(z @ z) / self.entries.norm.value(z)


@dataclass(frozen=True)
class InBall(NormTerm):
    ball: Ball

    def prox(self, z: Array, step: float) -> Split:
        return self.entries.norm.onto_ball(z, self.ball.radius * (1 - ROOM))

    def softness(self, z: Array, pull: Array) -> float:
        on_boundary = z * (self.ball.radius / self.entries.norm.value(z))
        return float(np.linalg.norm(on_boundary) / np.linalg.norm(pull))

    def recorded(self, candidate: Candidate) -> Candidate:
        norm = self.entries
        w = candidate.w.copy()
        if self.ball.value(w, candidate.b, precise=False).error:  # Projecting may break another constraint.
            w[norm.columns] = self.prox(norm.entries(w), 1.0).kept / norm.factors
        prices = np.array(candidate.prices)
        price = prices[self.ball.row] = 0.0 - norm.norm.dual.value(self.pull)
        normal = {self.ball.row: norm.pulled(self.pull / price, w)} if price else {}
        return replace(candidate, w=w, prices=prices, normals={**candidate.normals, **normal})


class InCone(NormTerm):
    """N(w) ≤ t, where t is the last of the entries and the norm is of the others."""

    def prox(self, z: Array, step: float) -> Split:
        return self.entries.norm.onto_cone(z[:-1], z[-1])

    def softness(self, z: Array, pull: Array) -> float:
        return float(np.linalg.norm(z) / np.linalg.norm(pull))

    def recorded(self, candidate: Candidate) -> Candidate:
        return replace(candidate, attack=-self.pull[:-1])


def norm_terms(problem: Canonical, start: Candidate | None) -> Iterator[NormTerm]:
    """Of the penalty and the balls, with the pulls that go with the start."""
    w = np.zeros(problem.shape)[..., :-1] if start is None else start.w
    if (norm := problem.penalty_function.norm) is not None:
        yield InPenalty(norm, -norm.norm.normal(norm.entries(w)))
    for ball in problem.balls:
        pull = np.zeros(len(ball.norm.columns))
        if start is not None and start.prices is not None:
            normal = ball.norm.normal(w, start.normals.get(ball.row))
            pull = start.prices[ball.row] * normal[ball.norm.columns] / ball.norm.factors
        yield InBall(ball.norm, pull, ball)
