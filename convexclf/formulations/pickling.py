"""A stated program as bytes, for another process.

A formulation's maps back to w and b are closures, which cloudpickle can carry. Two things in cvxpy need more care: a
solved program keeps its solver, which cannot be pickled, and variables are told apart by numbers from a counter that
each process starts afresh.
"""

import pickle
from typing import Any

import cloudpickle
import cvxpy as cp
from cvxpy.lin_ops.lin_utils import get_id
from cvxpy.reductions.solution import Solution


def pack(fields: dict[str, Any]) -> bytes:
    program = fields["program"]
    answer = program.solution
    if answer is not None:
        answer = Solution(answer.status, answer.opt_val, answer.primal_vars, answer.dual_vars, {})
    packed: bytes = cloudpickle.dumps(
        (fields | {"program": (program.objective, program.constraints)}, answer, get_id())
    )
    return packed


def unpack(packed: bytes) -> dict[str, Any]:
    fields, answer, first_unused_id = pickle.loads(packed)
    while get_id() < first_unused_id:  # Or a variable made here could be taken for one of the program's.
        pass
    fields["program"] = cp.Problem(*fields["program"])
    if answer is not None:
        fields["program"].unpack(answer)
    return dict(fields)
