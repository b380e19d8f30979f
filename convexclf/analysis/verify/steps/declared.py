"""The optimiser that a user declares for a run: by name, by its momentum, or as a PyTorch object."""

from typing import Any

from convexclf.data.numbers import share
from convexclf.descent.optimisers import ADAM, MOMENTUM, Adaptive, Momentum, Optimiser, Stage, Step, heavy_ball
from convexclf.errors import InputError, check_choice, listed
from convexclf.io.torch_optimisers import DECOUPLED, method_of

BY_NAME = {
    **dict.fromkeys(("batch", "sgd", "minibatch", "pegasos", "proximal"), Optimiser()),
    "momentum": heavy_ball(MOMENTUM),
    "nesterov": heavy_ball(MOMENTUM, is_nesterov=True),
    "adam": ADAM,
    "rmsprop": Optimiser((Adaptive(0.0, 0.99, is_debiased=False), Step())),
    "adagrad": Optimiser((Adaptive(0.0, 1.0, 1e-10, is_debiased=False), Step())),
}
REPLAYED = ("SGD", "Adam", "AdamW", "RMSprop", "Adagrad")


def declared(optimizer: Any, momentum: Any, nesterov: bool) -> Optimiser:
    if optimizer is None:
        return heavy_ball(share("momentum", momentum), is_nesterov=bool(nesterov))
    if momentum or nesterov:
        raise InputError("optimizer= says what the momentum is: leave out either that, or momentum= and nesterov=")
    if isinstance(optimizer, str):
        check_choice("optimizer", optimizer, BY_NAME)
        return BY_NAME[optimizer]
    if (method := method_of(optimizer)) not in REPLAYED:
        raise InputError(f"the steps of {method} cannot be replayed: use one of {listed(REPLAYED)}")
    by_group = {Optimiser(_stages(method, group)) for group in optimizer.param_groups}
    if len(by_group) > 1 or len({float(group["lr"]) for group in optimizer.param_groups}) > 1:
        raise InputError("the optimiser's groups differ in more than their weight decay: use check_code")
    return by_group.pop()


def declared_step(step: Any, optimizer: Any) -> Any:
    """A PyTorch optimiser's own rate, unless one is given or a scheduler has changed it."""
    if step is not None or not hasattr(optimizer, "param_groups"):
        return step
    if "initial_lr" in (group := optimizer.param_groups[0]):
        raise InputError("the optimiser has a scheduler, so its rate is only the last: give each update's as step")
    return float(group["lr"])


def _stages(method: str, group: dict[str, Any]) -> tuple[Stage, ...]:
    """Its weight decay is the problem's penalty, so it has no stage."""
    if group["weight_decay"] and (method == "AdamW" or group.get("decoupled_weight_decay")):
        raise InputError(f"{method}'s {DECOUPLED}: check_code can still check the loop's gradients")
    if other := next(filter(group.get, ("maximize", "centered", "lr_decay")), None):
        raise InputError(f"the steps of {method} with {other} cannot be replayed")
    stages: list[Stage] = []
    if method in ("Adam", "AdamW"):
        mean_decay, square_decay = map(float, group["betas"])
        stages.append(Adaptive(mean_decay, square_decay, group["eps"], keeps_largest=group["amsgrad"]))
    if method in ("RMSprop", "Adagrad"):
        first = group.get("initial_accumulator_value", 0.0)
        stages.append(Adaptive(0.0, group.get("alpha", 1.0), group["eps"], is_debiased=False, first_square=first))
    if group.get("momentum"):
        stages.append(Momentum(group["momentum"], group.get("nesterov", False), group.get("dampening", 0.0)))
    return (*stages, Step())
