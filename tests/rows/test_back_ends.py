"""The contract of `Rows`: every back end, in one block or many, computes what NumPy does on the whole matrix."""

import pickle

import numpy as np
import pytest
from scipy import sparse

from convexclf.rows import as_rows, matrices
from convexclf.rows.in_memory import DenseRows, SparseRows

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((700, 4)) * (RANDOM.random((700, 4)) < 0.6)
CENTRE = np.array([0, 2.0, 0, -1])
U, W = RANDOM.standard_normal((700, 2)), RANDOM.standard_normal((4, 2))
WEIGHTS = np.maximum(U[:, 0], 0)


@pytest.fixture(params=["dense", "fortran", "mapped", "sparse"])
def matrix(request, tmp_path):
    np.save(tmp_path / "X.npy", X)
    forms = {"fortran": np.asfortranarray(X), "mapped": np.load(tmp_path / "X.npy", "r"), "sparse": sparse.csr_array(X)}
    return forms.get(request.param, X)


@pytest.fixture(params=[1, 3], ids="{} blocks".format)
def blocks(request, monkeypatch):
    for kind in (DenseRows, SparseRows) if request.param > 1 else ():
        monkeypatch.setattr(kind, "block_entries", 1)
    return request.param


@pytest.mark.parametrize("centrings", [0, 1, 2])
def test_products_and_selections(matrix, blocks, centrings):
    rows, A, chosen = as_rows(matrix), X - centrings * CENTRE, np.array([3, 1])
    for _ in range(centrings):
        rows = pickle.loads(pickle.dumps(rows.centred(CENTRE)))
    with_ones = np.column_stack([A, np.ones(len(A))])
    for found, expected in [
        (rows.times(W), A @ W),
        (rows.combine(U), A.T @ U),
        (rows.absolute_times(W), abs(A) @ abs(W)),
        (rows.absolute_combine(U), abs(A).T @ abs(U)),
        (rows.gram(WEIGHTS), A.T * WEIGHTS @ A),
        (rows.gram(WEIGHTS, with_ones=True), with_ones.T * WEIGHTS @ with_ones),
        (rows.row_squares(), np.sum(A**2, axis=1)),
        (rows.column_squares(), np.sum(A**2, axis=0)),
        (rows.column_squares(WEIGHTS), np.sum(A[WEIGHTS > 0] ** 2, axis=0)),
        (rows.take(chosen), A[chosen]),
        (rows.columns(chosen), A[:, chosen]),
    ]:
        assert matrices.dense(found) == pytest.approx(expected)
    assert rows.row_entries().sum() == rows.stored
    assert np.array_equal(matrices.dense(matrix), X)


def test_every_row_is_visited_once_and_in_order(matrix, blocks):
    rows = as_rows(matrix)
    visits = rows.map_reduce(lambda block, numbers: [(numbers, matrices.dense(block))], np.arange(len(X)))
    assert len(visits) == blocks
    assert np.array_equal(np.concatenate([numbers for numbers, _ in visits]), np.arange(len(X)))
    assert np.array_equal(np.vstack([block for _, block in visits]), X)
    assert rows.sum_depth >= max(len(numbers) for numbers, _ in visits) + blocks - 1


def test_an_empty_first_block_does_not_fix_the_type_of_a_sum(blocks):
    late = X * (np.arange(len(X)) > 600)[:, None]
    assert as_rows(sparse.csr_array(late)).column_squares() == pytest.approx(np.sum(late**2, axis=0))
