"""What a run shares with the rest of the process: its streams, random state, tracer, folder and figures."""

import contextlib
import io
import logging
import os
import random
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import psutil

from convexclf.running.files import Drafts
from convexclf.running.state import Sink

SKIPPED = ("time.sleep", "matplotlib.pyplot.show", "matplotlib.pyplot.pause", "builtins.breakpoint")
ENTROPY = "numpy.random.bit_generator.randbits"  # From which NumPy seeds a generator that is given no seed.


class Surroundings:
    """Every run starts from the same random state, so that it draws the same batches."""

    def __init__(self) -> None:
        self._drafts = Drafts()
        self._entropy = random.Random()
        makers: dict[str, Callable[[Any], Any]] = self._drafts.stand_ins()
        makers |= dict.fromkeys(SKIPPED, lambda _: lambda *args, **kwargs: None)
        makers[ENTROPY] = lambda _: self._entropy.getrandbits
        self._patches = []
        for dotted, make in makers.items():
            path, name = dotted.rsplit(".", 1)
            module, _, kind = path.rpartition(".")
            owner = sys.modules.get(path) or getattr(sys.modules.get(module), kind, None)
            if (original := getattr(owner, name, None)) is not None:
                self._patches.append((owner, name, original, make(original)))

    @staticmethod
    def modules() -> set[str]:
        """Those to import beforehand, if the code would, so that they can be patched."""
        return {dotted.rsplit(".", 1)[0] for dotted in (*Drafts().stand_ins(), *SKIPPED)}

    def stand_ins(self) -> dict[int, Any]:
        """For code that holds one of these under a name of its own. The global generators are never copied."""
        generators = [random.random.__self__, np.random.random.__self__]  # type: ignore[attr-defined]
        generators += filter(None, [getattr(sys.modules.get("torch"), "default_generator", None)])
        return {id(each): each for each in generators} | {id(old): new for _, _, old, new in self._patches}

    @contextlib.contextmanager
    def kept(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            for get, put in _settings():
                stack.callback(_put_back, get, put, get())
            stack.enter_context(warnings.catch_warnings(action="ignore"))
            stack.enter_context(np.errstate(all="ignore"))
            stack.enter_context(self._drafts.active())
            for module, name, _, patched in self._patches:
                stack.callback(setattr, module, name, getattr(module, name))
                setattr(module, name, patched)
            self._entropy.seed(0)
            logging.disable()
            sys.stdin = io.StringIO()
            sys.stdout = sys.stderr = io.TextIOWrapper(Sink(), encoding="utf-8")
            sys.settrace(None)  # A debugger would stop in every variant, and coverage would count them.
            yield


def _settings() -> Iterator[tuple[Callable[[], Any], Callable[[Any], Any]]]:
    """How to read each, and how to put it back."""
    yield sys.gettrace, sys.settrace
    yield random.getstate, random.setstate
    yield np.random.get_state, np.random.set_state
    yield np.get_printoptions, lambda options: np.set_printoptions(**options)
    yield os.getcwd, os.chdir
    yield _streams, _put_streams
    yield lambda: logging.root.manager.disable, logging.disable
    yield _loggers, _put_loggers
    yield lambda: vars(os.environ)["_data"].copy(), _put_environment
    if (torch := sys.modules.get("torch")) is not None:
        yield torch.get_rng_state, torch.set_rng_state
        yield torch.get_default_dtype, torch.set_default_dtype
        yield torch.is_grad_enabled, torch.set_grad_enabled
        yield torch.get_float32_matmul_precision, torch.set_float32_matmul_precision
        yield torch.is_anomaly_enabled, torch.set_anomaly_enabled
        yield torch.are_deterministic_algorithms_enabled, torch.use_deterministic_algorithms
        if torch.cuda.is_initialized():
            yield torch.cuda.get_rng_state_all, torch.cuda.set_rng_state_all
    if (pyplot := sys.modules.get("matplotlib.pyplot")) is not None:
        yield lambda: _set_aside(pyplot), lambda figures: _bring_back(pyplot, figures)


def _put_back(get: Callable[[], Any], put: Callable[[Any], Any], before: Any) -> None:
    """Setting a flag can be slow, so only one that has changed is set."""
    if not isinstance(before, bool | str) or get() != before:
        put(before)


def _loggers() -> dict[logging.Logger, tuple[int, list[logging.Handler]]]:
    loggers = (logging.root, *logging.root.manager.loggerDict.values())
    return {each: (each.level, each.handlers.copy()) for each in loggers if isinstance(each, logging.Logger)}


def _put_loggers(before: dict[logging.Logger, tuple[int, list[logging.Handler]]]) -> None:
    for logger, (level, handlers) in before.items():
        logger.handlers = handlers
        if logger.level != level:
            logger.setLevel(level)


def _put_environment(before: dict[Any, Any]) -> None:
    """It is kept as Python holds it, since decoding it for every run would be slow."""
    if vars(os.environ)["_data"] != before:
        os.environ.clear()
        os.environ.update({os.fsdecode(name): os.fsdecode(value) for name, value in before.items()})


def _streams() -> tuple[Any, ...]:
    return sys.stdin, sys.stdout, sys.stderr


def _put_streams(streams: tuple[Any, ...]) -> None:
    sys.stdin, sys.stdout, sys.stderr = streams


def _set_aside(pyplot: Any) -> dict[int, Any]:
    """The user's open figures, so that a run draws on none of them."""
    registry = pyplot._pylab_helpers.Gcf.figs
    figures = dict(registry)
    registry.clear()
    return figures


def _bring_back(pyplot: Any, figures: dict[int, Any]) -> None:
    pyplot.close("all")
    pyplot._pylab_helpers.Gcf.figs.update(figures)


@contextlib.contextmanager
def at_most_more(size: int) -> Iterator[None]:
    """On Linux, an allocation beyond so many more bytes fails. An edit that broadcasts can ask for n × n numbers."""
    if sys.platform != "linux":
        yield
        return
    process = psutil.Process()
    soft, hard = process.rlimit(psutil.RLIMIT_AS)
    limit = process.memory_info().vms + size
    process.rlimit(psutil.RLIMIT_AS, (limit if soft == psutil.RLIM_INFINITY else min(soft, limit), hard))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_AS, (soft, hard))
