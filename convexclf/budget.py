"""How much a search may do before it gives up.

Work is counted and never timed, so the same input gives the same result on a busy machine and on an idle one. The unit
is one entry of X read once, which takes about a nanosecond. A clock plays a part only if the user sets a `time_limit`.
"""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import TypeVar

from convexclf.data.numbers import positive
from convexclf.errors import Stuck
from convexclf.problems.base import BaseProblem

BASE_WORK = 3e10
WORK_PER_ENTRY = 5e3  # A hundred times the passes over X that a healthy solve makes.
WORK_PER_CUBE = 10.0  # Hundreds of dense factorisations.
LARGEST_FACTORED = 2500
STEP_OVERHEAD = 3e5  # What the interpreter adds to every step, however small its arrays.
BLAS_SPEEDUP = 20  # Multiplications that a dense factorisation makes in one unit.
GLANCE = 0.05  # Seconds between looks at the clock.
GRACE = 0.5  # Seconds that an abandoned solver is given to end its iteration.

Result = TypeVar("Result")


class TimeLeft(float):
    """Seconds for a solve inside another call. If they run out, the message names the user's own limit."""

    limit: float


@dataclass
class Budget:
    """An allowance of work, and the moment on the monotonic clock at which the user's time limit ends."""

    allowance: float
    time_limit: float | None = None
    end: float = math.inf
    spent: float = 0.0

    @classmethod
    def of(cls, problem: BaseProblem, time_limit: float | None = None) -> Budget:
        """Enough for one route to the problem's optimum."""
        entries = problem.rows.stored * problem.scores_per_row
        factored = min(min(problem.rows.shape) * problem.scores_per_row, LARGEST_FACTORED)
        allowance = BASE_WORK + WORK_PER_ENTRY * entries + WORK_PER_CUBE * factored**3
        if time_limit is None:
            return cls(allowance)
        seconds = positive("time_limit", time_limit)
        return cls(
            allowance, time_limit.limit if isinstance(time_limit, TimeLeft) else seconds, time.monotonic() + seconds
        )

    def renewed(self, allowance: float | None = None) -> Budget:
        """A fresh allowance for another search, under the same time limit."""
        return Budget(self.allowance if allowance is None else allowance, self.time_limit, self.end)

    @property
    def left(self) -> float:
        return max(self.allowance - self.spent, 0.0)

    @property
    def seconds_left(self) -> float | None:
        """Of the user's time limit, if there is one."""
        if self.time_limit is None:
            return None
        left = TimeLeft(max(self.end - time.monotonic(), 1e-9))
        left.limit = self.time_limit
        return left

    @property
    def about_time(self) -> str:
        return f"the time limit of {self.time_limit:g} s was reached, so give a longer one or none"

    @property
    def is_out_of_time(self) -> bool:
        return self.time_limit is not None and time.monotonic() > self.end

    def spend(self, work: float) -> None:
        """Charge for one step, and give up if it is more than is left."""
        self.spent += work + STEP_OVERHEAD
        if self.is_out_of_time:
            raise Stuck(self.about_time)
        if self.spent > self.allowance:
            raise Stuck("the budget of work was spent")

    def waiting_for(self, solve: Callable[[Callable[[], bool]], Result]) -> Result:
        """Run a native solver, and return at once on Ctrl-C or at the time limit.

        One factorisation can take minutes, and Python sees no signal meanwhile. So the solver runs in a thread that is
        only waited for. It is given a function that says whether it has been abandoned, to ask between its iterations.
        """
        answer: Future[Result] = Future()
        is_abandoned = threading.Event()

        def work() -> None:
            try:
                answer.set_result(solve(is_abandoned.is_set))
            except BaseException as error:
                answer.set_exception(error)

        thread = threading.Thread(target=work, name="convexclf", daemon=True)
        try:
            thread.start()
            while not answer.done() and not self.is_out_of_time:
                wait([answer], GLANCE)
        finally:
            is_abandoned.set()
            wait([answer], GRACE)
        if not answer.done():
            raise Stuck(self.about_time)
        thread.join()
        return answer.result()


def factorisation_work(height: float, width: float) -> float:
    """Of a dense QR, SVD or LU factorisation."""
    return float(height * width * min(height, width) / BLAS_SPEEDUP)
