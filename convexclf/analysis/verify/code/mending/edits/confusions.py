"""What people write in place of what."""

import ast
import re

OPERATORS = {
    ast.Add: "+ - *",
    ast.Sub: "- + *",
    ast.Mult: "* / @ + ** -",
    ast.Div: "/ * -",
    ast.FloorDiv: "// /",
    ast.Pow: "** *",
    ast.MatMult: "@ *",
    ast.BitXor: "^ **",
    ast.Mod: "% //",
    ast.BitAnd: "& |",
    ast.BitOr: "| &",
    ast.Lt: "< > >= <= ==",
    ast.LtE: "<= >= > <",
    ast.Gt: "> < <= >= ==",
    ast.GtE: ">= <= < >",
    ast.Eq: "== != < > <=",
    ast.NotEq: "!= == < >",
}
"""Each as it is written, and then what it is mistaken for."""
MIXED_UP = (
    "sum mean",
    "max min",
    "max amax sum",
    "add add_",
    "sub sub_",
    "mul mul_",
    "div div_",
    "clamp clamp_",
    "argmax argmin",
    "maximum minimum",
    "exp log",
    "log log2 log10 log1p",
    "zeros ones",
    "zeros_like ones_like",
    "zeros empty",
    "zeros_like empty_like",
    "abs sign square sqrt",
    "add subtract",
    "dot multiply outer",
    "any all",
    "sigmoid tanh relu",
    "softmax log_softmax",
    "sigmoid softmax",
    "CrossEntropyLoss NLLLoss MultiMarginLoss",
    "cross_entropy nll_loss multi_margin_loss",
    "BCEWithLogitsLoss BCELoss MSELoss SoftMarginLoss",
    "binary_cross_entropy_with_logits binary_cross_entropy mse_loss",
    "Sigmoid Tanh ReLU Identity",
    "LogSoftmax Softmax Identity",
    "Adam AdamW",
    "weight bias",
    "float long double",
    "clamp_min clamp_max",
    "randrange randint",
    "step zero_grad",
    "len sum",
    "int float",
)
W_TO_B = {"w": "b", "W": "b", "weights": "bias", "weight": "bias", "coef": "intercept"}


def confused_with(word: str | None) -> list[str]:
    return [other for group in MIXED_UP if word in group.split() for other in group.split() if other != word]


def mirrored(text: str) -> list[str]:
    """The same for b as for w, or the reverse."""
    texts = []
    for names in (W_TO_B, {"b": "w", "bias": "weight"}, {"b": "W", "bias": "weights"}):
        pattern = rf"(?<![A-Za-z0-9])([dgvms]?)({'|'.join(names)})(?![A-Za-z0-9])"
        texts.append(re.sub(pattern, lambda match, names=names: match[1] + names[match[2]], text))  # type: ignore[misc]
    return [each for each in dict.fromkeys(texts) if each != text]
