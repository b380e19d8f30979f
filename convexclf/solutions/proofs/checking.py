"""A proof holds for some data if the checker passes its claims on those rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np

from convexclf.certify.proof import checker, kernel_checker
from convexclf.certify.proof.checker import Row
from convexclf.data.dataset import Dataset
from convexclf.data.given import Given
from convexclf.io.intake import as_dataset
from convexclf.results import plain
from convexclf.rows import Matrix
from convexclf.solutions.proofs.document import KERNEL, Proof, exact_moments, over_root, times_root
from convexclf.solutions.proofs.kernel_document import KernelProof


def read_proof(document: Any) -> Proof | KernelProof:
    is_kernel = isinstance(document, Mapping) and document.get("version") == KERNEL
    return (KernelProof if is_kernel else Proof).from_dict(document)


def check_proof(
    proof: Proof | KernelProof | Mapping[str, Any], X: Any, y: Any = None, sample_weight: Any = None
) -> bool:
    """Check a proof against data, with code that shares nothing with the solver.

    Args:
        proof: A `Proof` or a `KernelProof`, or its JSON document.
        X: The features, or a table's `dataset`. For a proof about standardised features, give that or the numbers
            before standardising.
        y: The labels.
        sample_weight: The rows' weights.

    Returns:
        Whether the proof holds for this data.

    Raises:
        InputError: If the document is no proof, or the data is not valid.

    Example:
        >>> import convexclf as cc
        >>> proof = cc.prove(cc.solve(cc.HardMarginSVM([[0], [2]], [0, 1])))
        >>> cc.check_proof(proof, [[0], [2]], [0, 1]), cc.check_proof(proof, [[0], [3]], [0, 1])
        (True, False)
    """
    proof = proof if isinstance(proof, Proof | KernelProof) else read_proof(proof)
    claims = proof.claims()
    data = X if isinstance(X, Dataset) else as_dataset(X, y, sample_weight)
    labels = plain(data.classes)
    shape = (len(proof.alpha), len(proof.w) if isinstance(proof, Proof) else proof.features)
    if labels not in (claims["classes"], claims["classes"][::-1]) or data.rows.shape != shape:
        return False
    given = data.as_given
    if isinstance(proof, KernelProof) or proof.variances is None:
        given = given if given.means is None else Given(data.X)  # It is about the standardised floats themselves.
    elif not _is_standardised_rightly(proof, proof.variances, data):
        return False
    signs = np.where(data.codes == labels.index(claims["classes"][1]), 1, -1).tolist()
    weights = data.weights if data.weight_fractions is None else data.weight_fractions
    holds = checker.holds if isinstance(proof, Proof) else kernel_checker.holds
    try:
        return holds(claims, ListedRows(given), signs, weights.tolist())
    except OverflowError:  # No optimum on finite floats has such weights.
        return False


def _is_standardised_rightly(proof: Proof, variances: tuple[Fraction, ...], data: Dataset) -> bool:
    """Whether the proof's means and variances are the rows', and its weights have those variances' roots."""
    if tuple(map(times_root, map(over_root, proof.w, variances), variances)) != proof.w:
        return False
    forms = [data]
    if data.as_given.means is None:  # These are the typed numbers, which may have been centred or only scaled.
        zeros = np.zeros(data.rows.d)
        unchanged = replace(data.as_given, means=zeros, scales=zeros + 1)
        forms = [replace(data, given=replace(unchanged, is_centred=is_centred)) for is_centred in (True, False)]
    return any((proof.means, variances) == exact_moments(form) for form in forms)


@dataclass(frozen=True)
class ListedRows(Sequence[Row]):
    """The rows as lists, made one at a time."""

    given: Given

    def __len__(self) -> int:
        return self.given.rows.n

    def __getitem__(self, i: Any) -> Any:
        X: Matrix = self.given.rows.whole() if self.given.fractions is None else self.given.fractions
        if isinstance(X, np.ndarray):
            return range(X.shape[1]), X[i].tolist()
        entries = slice(X.indptr[i], X.indptr[i + 1])
        return X.indices[entries].tolist(), X.data[entries].tolist()
