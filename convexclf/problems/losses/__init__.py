"""The losses by name, each as ``module:Class`` in this package.

They are loaded on first use, so that the command line can list them without importing NumPy.
"""

from __future__ import annotations

import pkgutil
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from convexclf.problems.losses.base import Loss

SVM_LOSSES = {
    "hinge": "hinge:Hinge",
    "squared_hinge": "squared_hinge:SquaredHinge",
    "modified_huber": "modified_huber:ModifiedHuber",
}
MULTICLASS_LOSSES = {
    "weston_watkins": "multiclass_hinge:WestonWatkins",
    "crammer_singer": "multiclass_hinge:CrammerSinger",
}
LIKELIHOODS = {"logistic": "logistic:LogLoss", "cross_entropy": "cross_entropy:CrossEntropy"}


@cache
def loss_named(name: str) -> type[Loss]:
    """The class. A loss whose formulas do not belong together is refused here, before it can certify anything."""
    from convexclf.problems.losses.consistency import check_consistent

    kind: type[Loss] = pkgutil.resolve_name(f"{__name__}.{(SVM_LOSSES | MULTICLASS_LOSSES | LIKELIHOODS)[name]}")
    if name in SVM_LOSSES:
        check_consistent(kind())
    return kind
