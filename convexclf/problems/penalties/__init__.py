"""The penalties by name. Each is one choice of the weights in `penalty.Penalty`, so it needs no code of its own."""

from typing import NamedTuple


class Mixture(NamedTuple):
    """ridge·½‖w‖² + l1·‖w‖₁, or a norm that does not treat each weight by itself."""

    text: str
    ridge: float
    l1: float
    takes_ratio: bool = False
    """Whether `l1_ratio` may choose other weights."""
    order: float | None = None
    """That of the norm, if it is ‖w‖₂ or ‖w‖∞."""
    takes_groups: bool = False
    """Whether the norm is the group lasso's."""
    takes_more_classes: bool = True


def elastic_net(l1_ratio: float) -> Mixture:
    return Mixture(f"{l1_ratio:g}·‖w‖₁ + {1 - l1_ratio:g}·½‖w‖²", 1 - l1_ratio, l1_ratio, takes_ratio=True)


PENALTIES = {
    "l2": Mixture("½‖w‖²", ridge=1.0, l1=0.0),
    "l1": Mixture("‖w‖₁", ridge=0.0, l1=1.0),
    "elastic_net": elastic_net(0.5),
    "l2_norm": Mixture("‖w‖₂", ridge=0.0, l1=0.0, order=2, takes_more_classes=False),
    "linf": Mixture("‖w‖∞", ridge=0.0, l1=0.0, order=float("inf"), takes_more_classes=False),
    "group_lasso": Mixture("Σₚ √dₚ‖wₚ‖₂", ridge=0.0, l1=0.0, takes_groups=True),
    "none": Mixture("0", ridge=0.0, l1=0.0, takes_more_classes=False),
}
UNPENALISED = Mixture("", ridge=0.0, l1=0.0)
INTERCEPTS = ("free", "penalized", "none")
