"""The Newton–CG loop and the likelihoods ask nothing of an array beyond the array API."""

from dataclasses import dataclass

import array_api_strict as xp
import numpy as np
import pytest
from samples import blobs, clusters

import convexclf as cc
from convexclf.budget import Budget
from convexclf.solvers.equations import conjugate_gradients
from convexclf.solvers.newton.minimise import Model, Step, minimise
from convexclf.solvers.newton.objective import Objective

DEVICE = xp.Device("device1")  # NumPy cannot read an array that is here.


def there(values):
    return xp.asarray(np.array(values), device=DEVICE)


@dataclass
class RowsOnDevice:
    A: object
    ridge: object
    shape: tuple

    @property
    def n(self):
        return self.A.shape[0]

    def times(self, theta):
        return self.A @ xp.reshape(theta, self.shape)

    margins = times

    def adjoint(self, u):
        return xp.reshape(self.A.T @ u, (-1,))

    def sweep(self, theta, weigh, *per_row):
        return (self.adjoint(weigh(self.times(theta), *per_row)[0]),)


class ByIteration(Model):
    def step(self, here, share, floor, budget):
        limits = {"accuracy": 1e-8, "floor": floor, "most": 100}
        return Step(conjugate_gradients(here.hessian().times, -here.gradient, lambda r: r, **limits)[0])


@pytest.mark.parametrize(("kind", "data"), [(cc.Logistic, blobs(80, 4)), (cc.Softmax, clusters(80, 4, 3))])
def test_the_loop_reaches_the_optimum_on_another_device(kind, data):
    problem = kind(*data, 1.0, intercept="penalized")
    design = problem.design
    rows = RowsOnDevice(there(design.matrix()), there(design.ridge), design.shape)
    objective = Objective(rows, problem.loss_function.of(there(problem.data.codes)), there(problem.cost))
    theta = minimise(objective, there(np.zeros(design.size)), ByIteration(), Budget.of(problem)).theta
    w, _ = design.to_user(np.asarray(theta.to_device(xp.Device("CPU_DEVICE"))))
    assert w == pytest.approx(cc.solve(problem).w, abs=1e-10)
