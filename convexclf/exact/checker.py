"""The check of a proof. It uses only `fractions`, so a sceptic can read it, copy it out and run it alone."""

from fractions import Fraction


def fraction(text: str) -> Fraction:
    """Read "p" or "p/q", in decimal or with 0x in hexadecimal."""
    return Fraction(*(int(part, 0) for part in text.split("/")))


def holds(proof: dict, rows: list[list[tuple[int, float]]], y: list[int], weights: list[float]) -> bool:  # type: ignore[type-arg]
    """Whether (w, b) and α are feasible with equal objectives, which by weak duality makes both optimal.

    Each row is a list of (column, value), and each y is +1 or −1.
    """
    w, b, alpha = [fraction(v) for v in proof["w"]], fraction(proof["b"]), [fraction(v) for v in proof["alpha"]]
    C, used = proof["C"] and fraction(proof["C"]), [i for i, weight in enumerate(weights) if weight > 0]
    caps = [None if C is None and weight > 0 else (C or 0) * Fraction(repr(weight)) for weight in weights]
    X = [[(j, Fraction(repr(value))) for j, value in row] for row in rows]
    m = {i: y[i] * (b + sum(w[j] * value for j, value in X[i])) for i in used}
    v, balance = [Fraction(0)] * len(w), sum(a * sign for a, sign in zip(alpha, y, strict=True))
    for i in used:
        for j, value in X[i] if alpha[i] else ():
            v[j] += alpha[i] * y[i] * value
    penalty = (sum(value * value for value in w) + (b * b if proof["intercept"] == "penalized" else 0)) / 2
    primal = penalty + sum((caps[i] or 0) * (1 - m[i]) for i in used if m[i] < 1)
    # How far b can move down and up before some row's multiplier no longer fits its margin.
    moves = [
        (y[i] * side, abs(1 - m[i]))
        for i in used
        for side, fits in ((1, alpha[i] != caps[i]), (-1, alpha[i] > 0))
        if fits
    ]
    down, up = (
        min((size for side, size in moves if side == way), default=0) * (proof["intercept"] == "free")
        for way in (1, -1)
    )
    return (
        all(a >= 0 and (cap is None or a <= cap) for a, cap in zip(alpha, caps, strict=True))
        and {"free": balance == 0, "penalized": balance == b, "none": b == 0}.get(proof["intercept"], False)
        and v == w
        and (min(m.values()) >= 1 if C is None else C > 0)
        and primal == sum(alpha) - penalty == fraction(proof["objective"])
        and [fraction(end) for end in proof["b_interval"]] == [b - down, b + up]
        and proof["on_margin"] == [i for i in used if m[i] == 1]
        and proof["violators"] == [i for i in used if m[i] < 1]
        and proof["misclassified"] == [i for i in used if m[i] < 0]
    )
