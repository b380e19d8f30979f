"""convexclf: the referee for linear classifiers.

Names are imported on first use, so that the command line starts at once. Type checkers read `__init__.pyi`.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "errors": "ConvexClfError InputError NotSeparableError SeparationError UncertifiedError",
    "problems.kinds": "HardMarginSVM Logistic Softmax SoftMarginSVM",
    "problems.problem": "Problem",
    "problems.conventions": "equivalent_C",
    "formulations.formulation": "Formulation",
    "formulations.parts": "Parts",
    "formulations.registry": "register_formulation",
    "exact.solve": "solve",
    "exact.solution": "Solution",
    "exact.prove": "prove",
    "exact.proof": "Proof check_proof",
    "descent.runner": "Trace descend",
    "descent.steps": "Decay",
    "analysis.support": "Support support_vectors",
    "analysis.compare": "Comparison compare",
    "analysis.verify": "Verdict verify",
    "analysis.fitted": "verify_estimator",
    "analysis.diagnose": "Diagnosis diagnose",
    "analysis.run_check": "RunReading verify_run",
    "analysis.gradient_check": "check_gradient",
    "analysis.kkt_report": "kkt_report",
    "analysis.workbench": "compare_formulations formulate",
    "analysis.c_path": "CPath c_path",
    "report.saved": "Model load_model load_proof save_model save_proof",
    "report.plots": "plot_convergence plot_path",
    "report.boundary": "plot_support",
    "report.page": "save_report",
    "data.files": "read_table",
    "data.options": "ReadOptions",
    "estimators": "LogisticClassifier SVMClassifier",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}
__all__ = list(_HOME_OF)


def __getattr__(name: str) -> Any:
    if name not in _HOME_OF:
        raise AttributeError(f"module 'convexclf' has no attribute {name!r}")
    return getattr(import_module(f"convexclf.{_HOME_OF[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
