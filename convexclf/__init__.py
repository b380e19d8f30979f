"""convexclf: the referee for linear classifiers.

Names are imported on first use, so that the command line starts at once.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

_HOMES = {
    "errors": "ConvexClfError InputError NotSeparableError SeparationError UncertifiedError",
    "problems.kinds": "HardMarginSVM SoftMarginSVM Logistic Softmax",
    "exact.solve": "solve",
    "descent.runner": "descend",
    "exact.prove": "prove",
    "exact.proof": "check_proof",
    "analysis.support": "support_vectors",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}
__all__ = list(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'convexclf' has no attribute {name!r}")
    return getattr(import_module(f"convexclf.{_HOME_OF[name]}"), name)
