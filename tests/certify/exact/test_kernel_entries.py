"""A kernel's entries in whole numbers, and the weights that show its classes to overlap."""

from fractions import Fraction
from itertools import permutations

import numpy as np
import pytest

import convexclf as cc
from convexclf.certify.kernel.exact import exact_block, hull_weights


def entries(problem, rows, columns):
    numerators, denominator = exact_block(problem, np.array(rows), np.array(columns))
    return [[Fraction(entry, denominator) for entry in row] for row in numerators]


def line(x, y):
    return cc.KernelSVM([[value] for value in x], y, None, "poly", gamma=1, degree=1)


def test_a_precomputed_kernel_is_read_in_decimal():
    problem = cc.KernelSVM([[1, 0.1, 0], [0.1, 2, 0.3], [0, 0.3, 3]], [0, 1, 1], 1, "precomputed")
    assert entries(problem, [1], [0, 2]) == [[Fraction(1, 10), Fraction(3, 10)]]


def test_fractions_are_taken_as_they_are():
    assert entries(line([Fraction(1, 3), Fraction(2, 7)], [0, 1]), [0], [0, 1]) == [[Fraction(1, 9), Fraction(2, 21)]]


@pytest.mark.parametrize("y", [[0, 1, 0, 1], [1, 0, 1, 0]])
def test_weights_show_an_overlap_only_if_none_is_negative(y):
    assert hull_weights(line([0, 1, 4, 9], y), np.arange(3)).tolist() == [0.75, 1, 0.25]
    assert hull_weights(line([0, 2, 1, 9], y), np.arange(3)) is None
    assert hull_weights(line([1, 1, 4, 9], y), np.arange(3)).tolist() == [1, 1, 0]


def test_a_polynomial_is_raised_to_its_degree():
    problem = cc.KernelSVM([[0.1], [2.0]], [0, 1], 1, "poly", gamma=0.5, degree=3, coef0=0.25)
    assert entries(problem, [0], [1]) == [[Fraction(35, 100) ** 3]]


def test_a_null_vector_of_mixed_signs_is_no_overlap():
    for x in permutations([0, 1, 2]):
        assert (hull_weights(line(x, [0, 1, 0]), np.arange(3)) is None) == (x[1] != 1)
    for y in ([0, 1, 1], [1, 0, 1], [1, 0, 0]):
        assert hull_weights(line([1, 1, 4], y), np.arange(3)).tolist() == [1, 1, 0]
