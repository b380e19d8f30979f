"""`torch_problem` states what autograd differentiates."""

import copy

import numpy as np
import pytest
from samples import blobs, clusters

import convexclf as cc

torch = pytest.importorskip("torch")
nn = torch.nn

X, LABELS = map(torch.tensor, blobs(80, 4))
CLASSES = torch.tensor(clusters(80, 4, 3)[1])
RANDOM = np.random.default_rng(0)
BY_CLASS = torch.tensor([0.5, 1.0, 3.0], dtype=torch.float64)
ZERO_ONE = LABELS.double()[:, None]
RATES = torch.tensor(RANDOM.uniform(size=(80, 1)))
TABLE = torch.tensor(RANDOM.dirichlet(np.ones(3), 80))
IGNORED = torch.where(torch.arange(80) % 7 == 0, -100, CLASSES)

CRITERIA = {
    "labels": (nn.BCEWithLogitsLoss, {}, ZERO_ONE),
    "pos_weight": (nn.BCEWithLogitsLoss, {"pos_weight": BY_CLASS[2:]}, ZERO_ONE),
    "weighted rates": (nn.BCEWithLogitsLoss, {"pos_weight": BY_CLASS[2:], "weight": 1 + RATES**2}, RATES),
    "soft margin": (nn.SoftMarginLoss, {}, 2 * ZERO_ONE - 1),
    "classes": (nn.CrossEntropyLoss, {}, CLASSES),
    "class weights": (nn.CrossEntropyLoss, {"weight": BY_CLASS}, CLASSES),
    "smoothing": (nn.CrossEntropyLoss, {"weight": BY_CLASS, "label_smoothing": 0.1}, IGNORED),
    "probabilities": (nn.CrossEntropyLoss, {"weight": BY_CLASS, "label_smoothing": 0.1}, TABLE),
    "hinge": (nn.MultiMarginLoss, {}, CLASSES),
    "weighted hinge": (nn.MultiMarginLoss, {"weight": BY_CLASS}, CLASSES),
}


def linear(outputs=1, **options):
    torch.manual_seed(0)
    return nn.Linear(4, outputs, dtype=torch.float64, **options)


def sgd(model, on_weights=0.1, on_bias=0.1, **options):
    groups = [{"params": [own], "weight_decay": on_weights if own.ndim == 2 else on_bias} for own in model.parameters()]
    return torch.optim.SGD(groups, lr=0.1, **options)


def train(model, criterion, optimizer, X, y, batches, *, zeroes=True):
    states = [copy.deepcopy(model.state_dict())]
    for rows in batches:
        if zeroes:
            optimizer.zero_grad()
        criterion(model(X[rows]), y[rows]).backward()
        optimizer.step()
        states.append(copy.deepcopy(model.state_dict()))
    return states


@pytest.mark.parametrize("reduction", ["mean", "sum"])
@pytest.mark.parametrize(("on_weights", "on_bias"), [(0.1, 0.1), (0.1, 0), (0, 0)])
@pytest.mark.parametrize("name", CRITERIA)
def test_the_objective_and_gradient_are_autograds(name, on_weights, on_bias, reduction):
    kind, options, y = CRITERIA[name]
    model = linear(3 if kind in (nn.CrossEntropyLoss, nn.MultiMarginLoss) else 1)
    criterion = kind(reduction=reduction, **options)
    arguments = (model, criterion, sgd(model, on_weights, on_bias), X, y)
    if kind is nn.MultiMarginLoss and not on_weights:
        with pytest.raises(cc.InputError, match="needs a penalty"):
            cc.torch_problem(*arguments, batch_size=len(X))
        return
    problem = cc.torch_problem(*arguments, batch_size=len(X))
    penalty = on_weights * model.weight.square().sum() + on_bias * model.bias.square().sum()
    objective = criterion(model(X), y) + penalty / 2
    objective.backward()
    w, b = problem.read_weights(model, None)
    assert problem.scale * problem.objective(w, b) == pytest.approx(objective.item(), rel=1e-12)
    for ours, theirs in zip(problem.gradient(w, b), model.parameters(), strict=True):
        assert problem.scale * np.ravel(ours) == pytest.approx(theirs.grad.ravel().numpy(), abs=1e-11)


@pytest.mark.parametrize("options", [{}, {"momentum": 0.9}, {"momentum": 0.9, "nesterov": True}])
@pytest.mark.parametrize(
    "name", ["labels", "pos_weight", "classes", "class weights", "smoothing", "probabilities", "hinge"]
)
def test_a_float32_loop_in_batches_is_replayed(name, options):
    kind, settings, y = CRITERIA[name]
    y = y.float() if y.is_floating_point() else y
    criterion = kind(**settings).float()
    batches = [*torch.arange(80).split(32)] * 4
    for zeroes, bugs in ((True, ()), (False, ("not_zeroed",))):
        model = linear(1 if kind is nn.BCEWithLogitsLoss else 3).float()
        optimizer = sgd(model, **options)
        problem = cc.torch_problem(model, criterion, optimizer, X.float(), y)
        states = train(model, criterion, optimizer, X.float(), y, batches, zeroes=zeroes)
        found = cc.verify_steps(problem, states, 0.1, batches, **options)
        assert (found.ok, found.bugs) == (zeroes, bugs)


def test_a_trained_module_passes_in_every_form(tmp_path):
    model = nn.Sequential(linear(), nn.Sigmoid())
    optimizer = sgd(model, momentum=0.8)
    problem = cc.torch_problem(model, nn.BCELoss(), optimizer, X, ZERO_ONE)
    assert not cc.verify(problem, model)
    states = train(model, nn.BCELoss(), optimizer, X, ZERO_ONE, [slice(None)] * 200)
    assert cc.verify(problem, model, tol=1e-9) and cc.verify(problem, model.state_dict(), tol=1e-9)
    assert cc.verify_run(problem, states, step=0.1, momentum=0.8)
    torch.save(model.state_dict(), tmp_path / "model.pt")
    with pytest.raises(cc.InputError, match="pickle"):
        cc.verify(problem, tmp_path / "model.pt")


def test_a_layer_without_a_bias_has_no_intercept():
    model = linear(bias=False)
    assert cc.torch_problem(model, nn.BCEWithLogitsLoss(), sgd(model), X, ZERO_ONE).intercept == "none"


def test_a_module_that_is_more_than_its_layer_is_not_verified():
    problem = cc.Logistic(X, LABELS, 1.0)
    for other in (nn.ReLU(), nn.BatchNorm1d(4, affine=False)):
        with pytest.raises(cc.InputError, match="only a linear model"):
            cc.verify(problem, nn.Sequential(other, linear()))


def test_a_saturated_sigmoid_is_named():
    model = nn.Sequential(linear(), nn.Sigmoid()).float()
    arguments = (model, nn.BCELoss(), sgd(model), 100 * X.float(), ZERO_ONE.float())
    states = train(*arguments, [slice(None)] * 10)
    assert cc.verify_steps(cc.torch_problem(*arguments), states, 0.1).bugs == ("saturated",)


class Ending(nn.Module):
    def __init__(self, end):
        super().__init__()
        self.layer = linear(3)
        self.end = end

    def forward(self, rows):
        return self.end(self.layer(rows))


@pytest.mark.parametrize(
    ("model", "criterion", "optimizer", "words"),
    [
        (nn.Sequential(linear(4), nn.ReLU(), linear(3)), nn.CrossEntropyLoss(), sgd, "hidden layers"),
        (nn.Sequential(nn.Dropout(0.2), linear(3)), nn.CrossEntropyLoss(), sgd, "Dropout"),
        (nn.Sequential(linear(3), nn.Softmax(dim=1)), nn.CrossEntropyLoss(), sgd, "ends in a softmax"),
        (Ending(lambda z: z / 2), nn.CrossEntropyLoss(), sgd, "forward does more"),
        (Ending(lambda z: z.clamp(-30, 30)), nn.CrossEntropyLoss(), sgd, "forward does more"),
        (Ending(lambda z: (z, z)), nn.CrossEntropyLoss(), sgd, "one tensor"),
        (linear(4), nn.CrossEntropyLoss(), sgd, "output 3 has no row"),
        (linear(3), nn.CrossEntropyLoss(), lambda model: None, "optimiser is a NoneType"),
        (linear(3), nn.CrossEntropyLoss(), lambda model: torch.optim.AdamW(model.parameters()), "AdamW's decoupled"),
        (linear(3), nn.CrossEntropyLoss(), lambda model: sgd(model, 0.1, 0.05), "decay on the bias"),
        (linear(3), nn.CrossEntropyLoss(), lambda model: sgd(model, 0, 0.05), "decay on the bias"),
        (linear(3), nn.CrossEntropyLoss(), lambda model: sgd(linear(3)), "does not train"),
        (linear(3), nn.CrossEntropyLoss(reduction="none"), sgd, "reduction"),
        (linear(3), nn.MultiMarginLoss(p=2), sgd, "p=2"),
        (linear(3), nn.MSELoss(), sgd, "MSELoss"),
        (linear(2), nn.CrossEntropyLoss(), sgd, "y is 2 at row 2"),
        (linear(1), nn.SoftMarginLoss(), sgd, "±1"),
    ],
)
def test_what_is_no_objective_of_ours_is_refused_by_name(model, criterion, optimizer, words):
    with pytest.raises(cc.InputError, match=words):
        cc.torch_problem(model, criterion, optimizer(model), X, CLASSES)
