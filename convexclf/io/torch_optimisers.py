"""Which of PyTorch's own optimisers an object is, and the penalty that it adds."""

from typing import Any

from convexclf.errors import InputError, listed

COUPLED = ("SGD", "Adam", "Adamax", "Adagrad", "Adadelta", "NAdam", "RAdam", "RMSprop")  # They add λθ to the gradient.
DECOUPLED = "decoupled weight decay minimises no fixed objective"
STEP_HOOKS = ("_optimizer_step_pre_hooks", "_optimizer_step_post_hooks")
GRADIENT_HOOKS = ("_backward_hooks", "_post_accumulate_grad_hooks")


def decay_and_intercept(optimizer: Any, layer: Any) -> tuple[float, str]:
    """The weight decay, and how it treats b."""
    method = method_of(optimizer)
    hooked = [(optimizer, STEP_HOOKS), *((parameter, GRADIENT_HOOKS) for parameter in layer.parameters())]
    if any(getattr(owner, name, None) for owner, names in hooked for name in names):
        raise InputError(
            "the optimiser or a parameter has a hook, which may change each update",
            advice="if it only watches, call torch_problem before you register it",
        )
    if (decay := _decay(method, optimizer, layer.weight)) is None:
        raise InputError("the optimiser does not train this model's weights: make it from model.parameters()")
    if layer.bias is None:
        return decay, "none"
    if (on_bias := _decay(method, optimizer, layer.bias)) is None:
        if layer.bias.any():
            raise InputError(
                "the bias is frozen at a value other than zero: train it, or state Logistic with an offset"
            )
        return decay, "none"
    if on_bias not in (0, decay):
        raise InputError(f"the weight decay on the bias, {on_bias:g}, is neither zero nor the weights', {decay:g}")
    return decay, "penalized" if on_bias else "free"


def _decay(name: str, optimizer: Any, parameter: Any) -> float | None:
    """None if the parameter is not trained."""
    group = next((group for group in optimizer.param_groups if any(own is parameter for own in group["params"])), None)
    if group is None or not parameter.requires_grad:
        return None
    decay = float(group.get("weight_decay", 0))
    if group.get("maximize"):
        raise InputError("the optimiser has maximize=True, so it minimises nothing")
    if decay and (name == "AdamW" or group.get("decoupled_weight_decay")):
        raise InputError(f"{name}'s {DECOUPLED}: use Adam or SGD with weight_decay")
    if (decay and name not in COUPLED) or group.get("lambd"):
        raise InputError(f"cannot read how {name} decays the weights: use one of {listed(COUPLED)}")
    return decay


def method_of(optimizer: Any) -> str:
    """The name of the class in torch.optim whose step it takes. What another class calls itself shows nothing."""
    kind = type(optimizer)
    if not hasattr(optimizer, "param_groups"):
        raise InputError(f"the optimiser is a {kind.__name__}: give a torch.optim.Optimizer")
    base = next((each for each in kind.__mro__ if each.__module__.startswith("torch.optim.")), kind)
    step = getattr(kind, "step", None)
    if base.__name__ == "Optimizer" or not getattr(step, "__module__", "").startswith("torch.optim."):
        raise InputError(
            f"the optimiser {kind.__module__}.{kind.__name__} is not PyTorch's own, so its objective is unknown",
            advice="give a torch.optim.SGD with the weight decay that you mean, or state the problem with a Convention",
        )
    return base.__name__
