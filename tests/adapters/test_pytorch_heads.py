"""A linear head on a frozen backbone, and a function as the criterion."""

import copy
from functools import partial

import numpy as np
import pytest
from samples import clusters

import convexclf as cc

torch = pytest.importorskip("torch")
nn = torch.nn
F = nn.functional

X, Y = map(torch.tensor, clusters(90, 4, 3))


class Probe(nn.Module):
    def __init__(self, *middle, after=lambda scores, features: scores):
        super().__init__()
        torch.manual_seed(0)
        self.body = nn.Sequential(nn.Linear(4, 6), *middle, nn.Tanh()).double().requires_grad_(False)
        self.fc = nn.Linear(6, 3).double()
        self.after = after

    def forward(self, X):
        features = self.body(X)
        return self.after(self.fc(features), features)


def sgd(parameters):
    return torch.optim.SGD(parameters, lr=1.0, weight_decay=0.1)


def train(model, optimizer, criterion=F.cross_entropy, rows=X, updates=300):
    states = [copy.deepcopy(model.state_dict())]
    for _ in range(updates):
        optimizer.zero_grad()
        criterion(model(rows), Y).backward()
        optimizer.step()
        states.append(copy.deepcopy(model.state_dict()))
    return states


@pytest.mark.parametrize("how", ["frozen", "left out of the optimiser"])
def test_the_heads_training_ends_at_the_stated_optimum(how):
    model = Probe(nn.BatchNorm1d(6), nn.Dropout()).eval()
    model.body.requires_grad_(how != "frozen")
    optimizer = sgd(model.parameters() if how == "frozen" else model.fc.parameters())
    problem = cc.torch_problem(model, F.cross_entropy, optimizer, X, Y)
    assert not cc.verify(problem, model)
    states = train(model, optimizer)
    assert all(cc.verify(problem, given, tol=1e-8) for given in (model, model.fc, states[-1]))
    assert cc.verify_steps(problem, states[:8], optimizer=optimizer)

    model.body[0].weight.data += 1
    with pytest.raises(cc.InputError, match=r"body\.0\.weight changed"):
        cc.verify(problem, model)
    model.body[-1] = nn.ReLU()
    with pytest.raises(cc.InputError, match="layers are not those"):
        cc.verify(problem, model)


def test_a_backbone_may_take_tokens():
    tokens = torch.tensor(np.random.default_rng(0).integers(20, size=(90, 5)))
    model = nn.Sequential(nn.EmbeddingBag(20, 4).requires_grad_(False), nn.Linear(4, 3), nn.LogSoftmax(1))
    problem = cc.torch_problem(model, F.nll_loss, optimizer := sgd(model.parameters()), tokens, Y)
    train(model, optimizer, F.nll_loss, tokens)
    assert cc.verify(problem, model, tol=1e-6)


class Centred(nn.Module):
    def forward(self, X):
        return X - X.mean(0)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (lambda: Probe(nn.BatchNorm1d(6)), "BatchNorm1d in training mode"),
        (lambda: Probe(nn.Dropout()), "Dropout in training mode"),
        (lambda: Probe(Centred()), "other features in another batch"),
        (lambda: Probe(after=lambda scores, features: scores + features[:, :3]), "does more after fc"),
        (lambda: Probe(after=lambda scores, features: scores.clamp(-30, 30)), "does more after fc"),
        (lambda: Probe(after=lambda scores, features: 2 * scores - scores.detach()), "does more after fc"),
        (lambda: Probe().requires_grad_(True), "freeze the others"),
    ],
)
def test_what_is_no_fixed_linear_problem_is_refused(model, words):
    model = model()
    with pytest.raises(cc.InputError, match=words):
        cc.torch_problem(model, nn.CrossEntropyLoss(), sgd(model.parameters()), X, Y)


def test_a_function_is_read_with_its_options():
    model = nn.Linear(4, 3).double()
    options = {"label_smoothing": 0.1, "weight": torch.tensor([1.0, 2.0, 3.0]).double()}
    problems = [
        cc.torch_problem(model, criterion, sgd(model.parameters()), X, Y)
        for criterion in (partial(F.cross_entropy, **options), nn.CrossEntropyLoss(**options), F.cross_entropy)
    ]
    assert problems[0].same_as(problems[1]) and not problems[0].same_as(problems[2])
    with pytest.raises(cc.InputError, match="cannot read the loss mse_loss"):
        cc.torch_problem(model, F.mse_loss, sgd(model.parameters()), X, Y)
