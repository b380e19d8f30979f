"""Every edit of the expressions in a statement, or in one that stands alone, such as the test of an `if`."""

import ast
from itertools import chain, combinations

from convexclf.analysis.verify.code.mending.edits import swaps
from convexclf.analysis.verify.code.mending.edits.additions import additions
from convexclf.analysis.verify.code.mending.edits.confusions import confused_with
from convexclf.analysis.verify.code.mending.edits.text import Options, Piece, at_cost, held


def expression_options(whole: Piece) -> Options:
    for piece in whole.inside((ast.expr, ast.keyword)):
        yield from ((cost, whole.spliced({piece.node: text})) for cost, text in _options(piece))
    yield from swaps.exchanges(whole)
    yield from _in_both_indices(whole)


def _options(piece: Piece) -> Options:
    node = piece.node
    if isinstance(node, ast.keyword):
        return at_cost(1.0, *(f"{name}={piece.at(node.value).text}" for name in confused_with(node.arg)))
    if isinstance(node, ast.Slice):
        return swaps.other_slices(piece)
    if isinstance(node, ast.Constant):
        return swaps.other_constants(piece)
    if getattr(piece.parent, "func", None) is node:
        return swaps.other_callees(piece)
    if isinstance(getattr(node, "ctx", None), ast.Store):
        return swaps.other_targets(piece)
    kinds = (swaps.other_operations, swaps.other_calls, swaps.other_values, additions)
    return ((cost, held(text)) for cost, text in chain.from_iterable(kind(piece) for kind in kinds))


def _in_both_indices(whole: Piece) -> Options:
    """A mistake in an index is often made twice, as on both sides of an assignment."""
    subscripts = [node for node in ast.walk(whole.node) if isinstance(node, ast.Subscript)]
    for first, second in combinations(subscripts, 2):
        index = whole.at(first.slice)
        if index.text == whole.at(second.slice).text and second not in ast.walk(first):
            yield 1.0, whole.spliced({each: whole.at(each.value).text for each in (first, second)})
            yield from (
                (cost, whole.spliced({first.slice: text, second.slice: text})) for cost, text in _options(index)
            )
