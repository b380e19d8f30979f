"""The penalties by name. Each is one choice of the weights in `penalty.Penalty`, so it needs no code of its own."""

from typing import NamedTuple


class Mixture(NamedTuple):
    """ridge·½‖w‖² + l1·‖w‖₁."""

    text: str
    ridge: float
    l1: float
    takes_ratio: bool = False
    """Whether `l1_ratio` may choose other weights."""


def elastic_net(l1_ratio: float) -> Mixture:
    return Mixture(f"{l1_ratio:g}·‖w‖₁ + {1 - l1_ratio:g}·½‖w‖²", 1 - l1_ratio, l1_ratio, takes_ratio=True)


PENALTIES = {
    "l2": Mixture("½‖w‖²", ridge=1.0, l1=0.0),
    "l1": Mixture("‖w‖₁", ridge=0.0, l1=1.0),
    "elastic_net": elastic_net(0.5),
}
UNPENALISED = Mixture("", ridge=0.0, l1=0.0)
INTERCEPTS = ("free", "penalized", "none")
