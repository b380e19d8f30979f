"""The route on a device asks nothing of an array beyond the array API."""

import array_api_strict as xp
import numpy as np
import pytest
from samples import clusters

import convexclf as cc
from convexclf.data.foreign import Resident
from convexclf.solvers import device

DEVICE = xp.Device("device1")  # NumPy cannot read an array that is here.


@pytest.mark.parametrize("intercept", ["free", "penalized", "none"])
@pytest.mark.parametrize(("kind", "classes"), [(cc.Logistic, 2), (cc.Softmax, 4)])
def test_the_loop_reaches_the_optimum_on_another_device(kind, classes, intercept, monkeypatch):
    X, y = clusters(3000, 6, classes)
    problem = kind(X * [1, 10, 100, 1, 1, 0.1] + 30, y, 0.5, intercept=intercept, sample_weight=np.arange(3000) % 3)
    on_host = cc.solve(problem)
    vars(problem.data)["resident"] = Resident(xp.asarray(problem.X, device=DEVICE))
    monkeypatch.setattr(device, "on_host", lambda theta: np.asarray(theta.to_device(xp.Device("CPU_DEVICE"))))
    monkeypatch.setattr(device, "BLOCK", 7000)
    solution = cc.solve(problem)
    assert "on the device" in solution.method and solution.w == pytest.approx(on_host.w, abs=1e-9)
