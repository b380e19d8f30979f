"""The path says where the hard margin begins only if that has been shown."""

import pytest
from samples import iris

import convexclf as cc


def test_a_path_far_from_zero_finds_the_hard_margin():
    X, y = iris()[0][:100, :2], iris()[1][:100]
    near, far = (cc.c_path(cc.SoftMarginSVM(X + offset, y), 1e-2, 1e3) for offset in (0, 1e8))
    assert far.hard_margin_C == pytest.approx(near.hard_margin_C, rel=1e-5) and "no hard margin" not in str(far)


def test_a_hard_margin_that_cannot_be_certified_is_unknown_and_not_absent():
    path = cc.c_path(cc.SoftMarginSVM([[0], [1], [1 + 2.0**-50], [2]], [0, 0, 1, 1]), 0.1, 10)
    assert path.hard_margin_C is not None and "no hard margin" not in str(path)
    assert path.hard_margin == "unknown" or path.hard_margin_C == pytest.approx(2.0**101)
