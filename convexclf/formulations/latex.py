"""The formulations' plain-text mathematics in LaTeX."""

import re

SYMBOLS = {
    "½": r"\tfrac12", "‖": r"\|", "²": "^2", "ᵢ": "_i", "ₖ": "_k", "′": "'", "−": "-", "·": r"\cdot ",
    "Σ": r"\sum ", "ξ": r"\xi ", "α": r"\alpha ", "ν": r"\nu ", "ρ": r"\rho ", "γ": r"\gamma ", "μ": r"\mu ",
    "≥": r"\ge ", "≤": r"\le ", "₊": "_+", "₋": "_-", "log": r"\log", "exp": r"\exp", "max": r"\max", ", ": r",\ ",
    "ₗ": "_l", "ⱼ": "_j", "≠": r"\ne ", " is a hard row": r"\text{ is a hard row}", "β": r"\beta ",
    " if ": r"\text{ if }", " or ": r"\text{ or }",
    "θ": r"\theta ", "∞": r"_\infty ", "ₚ": "_p", "√": r"\surd ", "∘": r"\circ ", "σ": r"\sigma ", "∗": "_*",
    "φ": r"\varphi ", "∂": r"\partial ", "∈": r"\in ", "…": r"\dots ", "→": r"\Rightarrow ", "min": r"\min",
    **{"₀₁₂₃₄₅₆₇₈₉"[digit]: f"_{digit}" for digit in range(10)},
}  # fmt: skip
DIGITS = str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")


ESCAPED = {"\\": r"\backslash ", "^": r"\wedge ", "~": r"\sim "} | {each: "\\" + each for each in "#$%&_{}"}


class Words(str):
    """A line that holds the user's own text, and so is not read as mathematics."""


def as_latex(line: str) -> str:
    if isinstance(line, Words):  # A name may hold anything, so what LaTeX would act on is set apart as a symbol.
        pieces = re.split(f"([{re.escape(''.join(ESCAPED))}])", line)
        return "".join(ESCAPED.get(piece) or rf"\text{{{piece}}}" for piece in pieces if piece)
    line = re.sub("[₀-₉]{2,}", lambda digits: f"_{{{digits[0].translate(DIGITS)}}}", line)
    for symbol, command in SYMBOLS.items():
        line = line.replace(symbol, command)
    return re.sub(r"_(\w)_(\w)", r"_{\1\2}", line.replace(" _", "_"))
