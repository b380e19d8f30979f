"""The quantity that a variable's name promises. Of two edits that both pass, the author meant the one that keeps it."""

import re

import numpy as np

from convexclf.analysis.verify.code.judging import quantities
from convexclf.rows import Array

PROMISES = {
    r"(class_|raw_)?(scores?|logits?)|z|linear(_\w+)?": (quantities.SCORES, quantities.SHIFTED),
    r"(predict_|class_)?prob(a|s|as|abilities)?|p|h|sigmoid|softmax": (quantities.PROBABILITIES,),
    r"y(_(?!pred|hat|prob)\w+)?|labels?|targets?": (quantities.LABELS,),
    r"signs?": (f"{quantities.LABELS} as ±1",),
    r"one_?hot": (f"{quantities.LABELS}, one-hot",),
    r"margins?": (quantities.MARGINS, quantities.SHORTFALLS, quantities.SLACKS),
    r"slacks?|xi|hinges?": (quantities.SLACKS,),
    r"(correct|true)\w*": (quantities.OWN_SCORES,),
}
"""By the name, how the names of those quantities begin."""


def keeps_its_promise(name: str, values: list[Array], named: list[tuple[str, Array]], tolerance: float) -> bool | None:
    """None unless it has the size of a quantity that it promises. The order of its numbers is left aside."""
    name = name.rpartition(".")[2].strip("_").lower()
    promised = next((names for pattern, names in PROMISES.items() if re.fullmatch(pattern, name)), ())
    pairs = [
        (value, quantity)
        for words, quantity in named
        if words.startswith(promised)
        for value in values
        if value.size == quantity.size
    ]
    return any(_have_the_same_numbers(*pair, tolerance) for pair in pairs) if pairs else None


def _have_the_same_numbers(value: Array, quantity: Array, tolerance: float) -> bool:
    differences = np.sort(value, axis=None) - np.sort(quantity, axis=None)
    return bool(np.abs(differences).max() <= tolerance * np.abs(quantity).max())
