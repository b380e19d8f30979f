"""The penalties by name. Each is one choice of the weights in `penalty.Penalty`, so it needs no code of its own."""

from typing import NamedTuple


class Mixture(NamedTuple):
    """ridge·½‖w‖² + l1·‖w‖₁."""

    text: str
    ridge: float
    l1: float


PENALTIES = {
    "l2": Mixture("½‖w‖²", ridge=1.0, l1=0.0),
    "l1": Mixture("‖w‖₁", ridge=0.0, l1=1.0),
}
UNPENALISED = Mixture("", ridge=0.0, l1=0.0)
INTERCEPTS = ("free", "penalized", "none")
