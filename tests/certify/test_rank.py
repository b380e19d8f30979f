"""Only what is lost in rounding is left out of a fit, and only the rows of a dependence are said to be in one."""

import numpy as np
import pytest
from scipy import sparse

import convexclf as cc
from convexclf.certify import rank
from convexclf.rows.in_memory import DenseRows


def identified(X, **options):
    problem = cc.Logistic(X, np.arange(len(X)) % 2, **options)
    return rank.Identified.of(problem)


@pytest.mark.parametrize("n", [16, 2500])
def test_a_direction_is_left_out_only_if_rounding_hides_it(n):
    x, z = np.random.default_rng(0).standard_normal((2, n))
    for shift, visible, hidden in [(0, 1e-11, 1e-15), (1e6, 1e-8, 1e-10), (-1e6, 1e-8, 1e-10)]:
        for unit in (2.0**-20, 2.0**20):
            found = [identified(unit * (shift + np.column_stack([x, x + size * z]))) for size in (visible, hidden)]
            assert [each.null_space.shape[1] for each in found] == [0, 1]


@pytest.mark.parametrize("row", [0, 1250, 2499])
def test_one_row_of_positive_weight_tells_two_columns_apart(row):
    X = np.tile(np.random.default_rng(0).standard_normal((2500, 1)), 2)
    X[row, 1] += 1e-6
    assert not identified(X).null_space.size
    assert identified(X, sample_weight=np.arange(2500) != row).is_unidentified.tolist() == [True, True, False]


def test_the_intercept_is_open_only_if_the_relation_has_an_offset():
    x = np.arange(8.0)
    for shift in (0, 1000):
        assert identified(np.column_stack([x + shift, x**2, 4 * (x + shift)])).is_unidentified.tolist() == [1, 0, 1, 0]
        assert identified(np.column_stack([x + shift, x**2, 4 * x + 1])).is_unidentified.tolist() == [1, 0, 1, 1]


def test_the_basis_makes_the_columns_orthogonal_and_of_one_length():
    x, z = np.random.default_rng(0).standard_normal((2, 50))
    design = identified(np.column_stack([x, x + 1e-6 * z, x])).design
    assert design.gram(np.ones(50)) == pytest.approx(50 * np.eye(3), abs=1e-6)


@pytest.mark.parametrize("work", [0, np.inf], ids=["iterative", "dense"])
@pytest.mark.parametrize("unit", [2.0**-20, 2.0**20])
def test_the_rows_of_a_dependence(monkeypatch, work, unit):
    monkeypatch.setattr(rank, "DENSE_WORK", work)
    rows = [[1, 0, 0, 0], [0, 1, 0, 0], [1, 1e-4, 0, 0], [1, 1, 1e-3, 0], [0, 0, 0, 1]]
    assert rank.is_in_a_dependence(unit * sparse.csr_array(rows)).tolist() == [True, True, True, False, False]


def test_the_blocks_of_the_rows_are_joined_and_not_added(monkeypatch):
    """Each half of the rows has a dependence of its own, and the whole has none."""
    monkeypatch.setattr(DenseRows, "block_entries", 1)
    x = np.random.default_rng(0).standard_normal(20_000)
    X = np.column_stack([x, np.where(np.arange(len(x)) < 12_000, x, -x)])
    design = cc.Logistic(X, np.arange(len(x)) % 2).design
    spectrum = rank.Spectrum.of(design, np.arange(len(x)))
    assert spectrum.values == pytest.approx(np.linalg.svd(design.matrix(), compute_uv=False))


def test_the_flat_directions_are_those_that_change_no_score():
    x, z = np.random.default_rng(0).standard_normal((2, 30))
    directions = cc.solve(cc.Logistic(np.column_stack([x, z, 2 * x + 5]), np.arange(30) % 2)).flat_directions
    assert directions.ravel() / directions[2, 0] == pytest.approx([-2, 0, 1], abs=1e-9)
