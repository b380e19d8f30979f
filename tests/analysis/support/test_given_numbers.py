"""A proof and the roles are about the numbers that were given."""

import json
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import BOOK, FIXTURES

import convexclf as cc

FOUR_TIES = [[3, 4], [2, 2], [4, 4], [1, 4], [2, 1], [4, 3], [4, 1]], [1, 1, 1, 1, 0, 0, 0]


def standardised_table(folder, X, y, **columns):
    pd.DataFrame(X).add_prefix("f").assign(**columns, y=y).to_csv(folder / "data.csv", index=False)
    options = cc.ReadOptions(standardize=True, weight="s" if columns else None)
    return cc.read_table(folder / "data.csv", options).dataset


def test_standardising_keeps_the_ties_that_were_typed(cli):
    data = standardised_table(Path(), *FOUR_TIES)
    code, out, _ = cli(
        "support", "data.csv", "--model", "hard-margin", "--standardize", "--json", "--out", "proof.json"
    )
    found = json.loads(out)
    assert code == 0 and found["proved"] and found["on_margin"] == [1, 2, 4, 5]
    assert (len(found["always"]), len(found["sometimes"])) == (2, 2)
    proof = cc.load_proof("proof.json")
    assert np.array(proof.w, float) == pytest.approx(found["w"], rel=1e-14) and "√" in str(proof)
    assert cc.check_proof(proof, data) and cc.check_proof(proof, *FOUR_TIES)
    assert not cc.check_proof(proof, data.X, FOUR_TIES[1])


def test_a_standardised_proof_from_a_file_opens_and_is_checked_whole(tmp_path):
    document = json.loads((FIXTURES / "proof_v2.json").read_text())
    data = standardised_table(tmp_path, *FOUR_TIES)
    assert cc.check_proof(document, data) and cc.Proof.from_dict(document).to_dict() == document
    for change in ({"variances": document["variances"][::-1]}, {"means": ["0", "0"]}):
        assert not cc.check_proof(document | change, data) and not cc.check_proof(document | change, *FOUR_TIES)


@pytest.mark.parametrize("intercept", ["free", "penalized", "none"])
def test_a_tie_that_depends_on_the_standard_deviation(tmp_path, intercept):
    """The variance is 2/3, so at C = 1/3 the outer rows just reach the margin, with their multipliers at the cap."""
    data = standardised_table(tmp_path, [[-0.1], [0.2], [0.2], [0.5]], [0, 0, 1, 1], s=[1, 0.5, 0.5, 1])
    proof = cc.prove(cc.solve(cc.SoftMarginSVM(data, C=Fraction(1, 3), intercept=intercept)))
    assert proof.on_margin.tolist() == [0, 3] and proof.alpha[0] == Fraction(1, 3)


def test_fractions_are_proved_as_fractions():
    third = Fraction(1, 3)
    proof = cc.prove(cc.solve(cc.SoftMarginSVM(*BOOK, Fraction(1, 30)).replace(intercept="free")))
    assert Fraction(1, 30) == proof.C == max(proof.alpha)
    X, y = [[third, 2 * third], [1, 0], [0, 1], [1, 1]], [0, 0, 0, 1]
    for form in (X, pd.DataFrame(X)):
        proof = cc.prove(cc.solve(cc.HardMarginSVM(form, y)))
        assert proof.on_margin.tolist() == [0, 1, 2, 3] and proof.w == (2, 2)
    assert cc.check_proof(proof, X, y) and not cc.check_proof(proof, np.array(X, float), y)
    weighted = cc.prove(cc.solve(cc.SoftMarginSVM(*BOOK, Decimal("0.01"), sample_weight=[third] * 6)))
    assert max(weighted.alpha) == Fraction(1, 300)


def test_a_converted_C_is_proved_exactly(cli):
    assert Fraction(5, 6) == cc.prove(cc.solve(cc.SoftMarginSVM(*BOOK, cc.equivalent_C("lambda", 0.1, 6)))).C
    pd.DataFrame(BOOK[0], columns=["u", "v"]).assign(y=BOOK[1]).to_csv("book.csv", index=False)
    for options in (["-C", "5/6"], ["-C", "0.1", "--convention", "lambda"]):
        assert json.loads(cli("support", "book.csv", "--prove", "--json", *options)[1])["proof"]["C"] == "5/6"


def test_prove_returns_nothing_that_the_checker_refuses(monkeypatch):
    from convexclf.certify.proof import checker

    solution = cc.solve(cc.SoftMarginSVM(*BOOK))
    monkeypatch.setattr(checker, "holds", lambda *arguments: False)
    with pytest.raises(cc.UncertifiedError, match="checker refused"):
        cc.prove(solution)
    assert not cc.support_vectors(solution).proved and "checker refused" in str(cc.support_vectors(solution))


def test_a_row_that_is_needed_by_a_hair_is_always_needed():
    """The negative row lies 1e-12 along the edge from the first positive one to the second."""
    support = cc.support_vectors(cc.solve(cc.HardMarginSVM([[0, 1], [1, 1], [2, 1], [1e-12, -1]], [1, 1, 1, 0])))
    assert support.role.tolist() == ["always", "sometimes", "sometimes", "always"]
    support = cc.support_vectors(cc.solve(cc.HardMarginSVM([[0, 1], [1, 1], [1e-12, -1]], [1, 1, 0])))
    assert support.role.tolist() == ["always"] * 3


def test_dropping_the_rows_that_are_never_support_vectors_can_move_b():
    X, y = np.array([[-1.0], [1], [3]]), np.array([0, 1, 1])
    whole = cc.solve(cc.SoftMarginSVM(X, y, 0.2))
    kept = np.setdiff1d([0, 1, 2], cc.support_vectors(whole).never)
    part = cc.solve(cc.SoftMarginSVM(X[kept], y[kept], 0.2))
    assert part.w == pytest.approx(whole.w) and part.b_interval == pytest.approx((-0.6, 0.6))
    assert whole.b_interval == pytest.approx((-0.2, 0.6))


@pytest.mark.parametrize("scale, last", [(1, "0.1234567890123456"), (Fraction(1, 10**30), "0.1")])
def test_fractions_that_print_as_their_floats_keep_their_ties(scale, last):
    X = [
        [scale * Fraction(text) for text in row]
        for row in [["0.1", "0.5"], ["0.5", "0.1"], ["0.3", "0.3"], [last, last]]
    ]
    with pytest.raises(cc.SeparationError) as caught:
        cc.solve(cc.Logistic(X, [1, 1, 0, 0]))
    assert caught.value.kind == "quasi"
