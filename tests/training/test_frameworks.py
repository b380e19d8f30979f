"""PyTorch's and JAX's loops, and the replay of PyTorch's optimisers. Neither library is a dependency."""

import copy

import pytest
from scripts import HALF, LOGISTIC, SOFTMAX, TORCH, X3, Y3, X, Y, line_of, load

import convexclf as cc

torch = pytest.importorskip("torch")

DECAYED = SOFTMAX.replace(intercept="penalized")
SGD = "SGD(model.parameters(), lr=0.1,"
STEP = "            optimizer.step()\n"
SCHEDULED = "    for epoch in range(10):\n"
CORRECT = {
    "plain steps": (),
    "Nesterov momentum": (SGD, f"{SGD} momentum=0.9, nesterov=True,"),
    "momentum, dampened": (SGD, f"{SGD} momentum=0.9, dampening=0.5,"),
    "Adam": ("SGD", "Adam"),
    "Adam, with the largest square": (SGD, "Adam(model.parameters(), 0.1, (0.8, 0.9), amsgrad=True,"),
    "RMSprop and momentum": (SGD, "RMSprop(model.parameters(), lr=0.003, momentum=0.7,"),
    "Adagrad": ("SGD", "Adagrad"),
    "clipping and momentum": (
        *(SGD, f"{SGD} momentum=0.9,"),
        *(STEP, f"            torch.nn.utils.clip_grad_norm_(model.parameters(), 0.4)\n{STEP}"),
    ),
    "momentum, in one cycle": (
        *(SCHEDULED, f"    cycle = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.2, 60)\n{SCHEDULED}"),
        *(STEP, f"{STEP}            cycle.step()\n"),
    ),
    "plain steps, accumulated": (
        *("loss.backward()\n", "(loss / 2).backward()\n            if k % 2 == 0:\n                continue\n"),
    ),
    "plain steps, in bfloat16": (
        "            loss = ",
        "            with torch.autocast('cpu', torch.bfloat16):\n                loss = ",
    ),
}


@pytest.mark.parametrize("name", CORRECT)
def test_a_correct_loop_is_right(tmp_path, name):
    check = cc.check_code(DECAYED, load(tmp_path, TORCH, *CORRECT[name]).train, X3, Y3)
    assert check.outcome == "right", str(check)
    assert check.optimiser == name.split(",")[0]


def test_gradients_that_are_never_zeroed_are_found(tmp_path):
    module = load(tmp_path, TORCH, "            optimizer.zero_grad()\n", "", "SGD", "Adam")
    check = cc.check_code(DECAYED, module.train, X3, Y3)
    assert "`model.weight.grad` is not zeroed" in check.cause and "+            optimizer.zero_grad()" in check.fix
    assert abs(check.line - line_of(module, "backward")) <= 2


def test_decoupled_decay_is_named_and_its_gradients_are_checked(tmp_path, monkeypatch):
    monkeypatch.setattr("convexclf.analysis.verify.code.mending.repair.MOST_VARIANTS", 0)
    check = cc.check_code(DECAYED, load(tmp_path, TORCH, "SGD", "AdamW").train, X3, Y3)
    assert check.outcome == "undecided" and "decoupled weight decay" in check.cause
    broken = load(tmp_path, TORCH, "SGD", "AdamW", "model(inputs)", "model(inputs).softmax(1)")
    assert cc.check_code(DECAYED, broken.train, X3, Y3).outcome == "wrong"


def test_the_weight_decay_is_found_with_no_problem(tmp_path):
    assert cc.check_code(None, load(tmp_path, TORCH, "SGD", "Adam").train, X3, Y3).problem.same_as(DECAYED)


def test_a_model_its_optimiser_and_its_checkpoint_are_kept(tmp_path):
    model = torch.nn.Linear(3, 1).double()
    optimizer = torch.optim.Adam(model.parameters(), 0.1, weight_decay=0.05)
    inputs, labels = torch.tensor(X), torch.tensor(Y).double()

    def train():
        for _ in range(50):
            optimizer.zero_grad()
            torch.nn.functional.binary_cross_entropy_with_logits(model(inputs)[:, 0], labels).backward()
            optimizer.step()
            torch.save(model.state_dict(), tmp_path / "model.pt")

    weight, random_state = model.weight.clone(), torch.get_rng_state()
    assert cc.check_code(LOGISTIC.replace(intercept="penalized"), train)
    assert model.weight.equal(weight) and model.weight.grad is None and not optimizer.state
    assert torch.get_rng_state().equal(random_state) and not list(tmp_path.iterdir())


JAX = """
import jax, jax.numpy as jnp

def loss(params, X, y):
    return jnp.logaddexp(0, (1 - 2 * y) * (X @ params["w"] + params["b"])).mean() + 0.025 * params["w"] @ params["w"]

@jax.jit
def step(params, X, y):
    return jax.tree.map(lambda p, g: p - 0.5 * g, params, jax.grad(loss)(params, X, y))

def train(X, y):
    params = {"w": jnp.zeros(3), "b": jnp.zeros(())}
    for _ in range(100):
        params = step(params, X, y)
"""


def test_a_compiled_step_is_judged_from_its_iterates(tmp_path):
    pytest.importorskip("jax")
    assert cc.check_code(LOGISTIC, load(tmp_path, JAX).train, X, Y)
    check = cc.check_code(LOGISTIC, load(tmp_path, JAX, "0.025", "0.05").train, X, Y)
    assert (check.outcome, check.line) == ("wrong", None) and check.counterexample is not None


OPTIMISERS = {
    "SGD": {"momentum": 0.9, "dampening": 0.3},
    "Adam": {"betas": (0.8, 0.95), "amsgrad": True},
    "RMSprop": {"alpha": 0.9, "momentum": 0.5},
    "Adagrad": {"initial_accumulator_value": 0.1},
}


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32])
@pytest.mark.parametrize("name", OPTIMISERS)
def test_verify_steps_replays_an_optimiser_and_names_a_bug_under_it(name, dtype):
    def checked(decay):
        torch.manual_seed(0)
        model = torch.nn.Linear(4, 3).to(dtype)
        optimizer = getattr(torch.optim, name)(model.parameters(), 0.05, weight_decay=decay, **OPTIMISERS[name])
        states = [copy.deepcopy(model.state_dict())]
        for _ in range(20):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(torch.tensor(X3).to(dtype)), torch.tensor(Y3)).backward()
            optimizer.step()
            states.append(copy.deepcopy(model.state_dict()))
        return cc.verify_steps(DECAYED, states, optimizer=optimizer)

    assert checked(HALF.value).outcome == "right" and checked(2 * HALF.value).bugs == ("factor_of_2",)


def test_an_optimiser_that_cannot_be_replayed_is_refused():
    parameters = [torch.zeros(3, requires_grad=True)]
    scheduled = torch.optim.SGD(parameters, 0.1)
    torch.optim.lr_scheduler.StepLR(scheduled, 5)
    refused = {
        "decoupled": torch.optim.AdamW(parameters),
        "LBFGS": torch.optim.LBFGS(parameters),
        "scheduler": scheduled,
    }
    for words, optimizer in refused.items():
        with pytest.raises(cc.InputError, match=words):
            cc.verify_steps(LOGISTIC, [[0, 0, 0, 0], [1, 1, 1, 1]], optimizer=optimizer)
