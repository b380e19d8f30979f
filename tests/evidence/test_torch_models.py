"""A PyTorch model, loss and optimiser are read only as far as their own behaviour bears that out."""

import copy
import threading

import numpy as np
import pytest
from samples import blobs, clusters

import convexclf as cc

torch = pytest.importorskip("torch")
nn = torch.nn

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore:Sparse", "ignore:.*beta state")

X = torch.tensor(blobs(100, 3)[0]).float()
Y = torch.tensor(blobs(100, 3)[1]).float()[:, None]
WITH_AN_OUTLIER = torch.cat([X[:-1], torch.tensor([[99.0, 0, 0]])])


class Net(nn.Module):
    def __init__(self, forward):
        super().__init__()
        torch.manual_seed(0)
        self.fc = nn.Linear(3, 1)
        self.steps = forward

    def forward(self, rows):
        return self.steps(self, rows)


def sgd(model, kind=torch.optim.SGD):
    return kind(model.parameters(), lr=0.01, weight_decay=0.5)


def problem_of(model, rows=X, criterion=None, optimizer=None, **options):
    return cc.torch_problem(model, criterion or nn.BCEWithLogitsLoss(), optimizer or sgd(model), rows, Y, **options)


def states_of(model, criterion, optimizer, batches):
    states = [copy.deepcopy(model.state_dict())]
    for rows in batches:
        optimizer.zero_grad()
        criterion(model(X[rows]), Y[rows]).backward()
        optimizer.step()
        states.append(copy.deepcopy(model.state_dict()))
    return states


MORE_THAN_LINEAR = {
    "clips one row": lambda net, rows: net.fc(rows.clamp(-10, 10)),
    "halves": lambda net, rows: net.fc(rows) / 2,
    "centres the batch": lambda net, rows: net.fc(rows - rows.mean(dim=0)),
    "subtracts b": lambda net, rows: net.fc(rows) - 2 * net.fc.bias,
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("name", MORE_THAN_LINEAR)
def test_a_forward_that_does_more_is_refused(name, dtype):
    model = Net(MORE_THAN_LINEAR[name]).to(dtype)
    with pytest.raises(cc.InputError, match="forward does more"):
        problem_of(model, WITH_AN_OUTLIER.to(dtype))
    with pytest.raises(cc.InputError, match="forward that does more"):
        cc.verify(cc.Logistic(WITH_AN_OUTLIER, Y, 1.0), model)


def test_functional_dropout_is_seen_in_either_mode_and_nothing_is_changed():
    model = Net(lambda net, rows: net.fc(nn.functional.dropout(rows, 0.1, net.training))).eval()
    before, state = copy.deepcopy(model.state_dict()), torch.get_rng_state()
    with pytest.raises(cc.InputError, match="drop out"):
        problem_of(model)
    assert not model.training and torch.equal(state, torch.get_rng_state())
    assert all(
        torch.equal(before[name], own) and own.dtype == torch.float32 for name, own in model.state_dict().items()
    )


@pytest.mark.parametrize(
    "model",
    [
        Net(lambda net, rows: net.fc(rows.float()).squeeze(1)),
        Net(lambda net, rows: rows @ net.fc.weight.T + net.fc.bias).bfloat16(),
        Net(lambda net, rows: net.fc(rows.clamp(-10, 10))),  # No row here reaches that.
        nn.DataParallel(nn.Linear(3, 1)),
    ],
)
@pytest.mark.parametrize("rows", [X, X.to_sparse(), X.to_sparse_csr(), X.bfloat16(), X.clone().requires_grad_()])
def test_a_linear_model_is_read_in_every_form(model, rows):
    problem = problem_of(model, rows)
    dense = rows.detach().to_dense().double()
    w, b = (own.detach().double() for own in model.parameters())
    assert cc.verify(problem, model).your_loss == pytest.approx(nn.BCEWithLogitsLoss()(dense @ w.T + b, Y.double()))


def test_tensors_that_numpy_lacks_are_data_too():
    right = cc.solve(cc.Logistic(X.bfloat16().float().numpy(), Y.numpy(), 1.0))
    given = cc.solve(cc.Logistic(X.bfloat16().to_sparse(), Y.bfloat16().requires_grad_(), 1.0))
    assert given.objective == pytest.approx(right.objective)
    assert cc.verify(given.problem, list(torch.tensor(right.w, requires_grad=True)), right.b, tol=1e-9)


def test_a_modules_own_output_shows_which_way_a_square_weight_lies():
    solution = cc.solve(cc.Softmax(*clusters(90, 3, 3), 1.0))

    class ByColumns(nn.Module):
        def __init__(self, w):
            super().__init__()
            self.w, self.b = nn.Parameter(torch.tensor(w)), nn.Parameter(torch.tensor(solution.b))

        def forward(self, rows):
            return rows @ self.w + self.b

    assert cc.verify(solution.problem, ByColumns(solution.w.T), tol=1e-9)
    assert not cc.verify(solution.problem, ByColumns(solution.w))


def pruned(layer):
    from torch.nn.utils import prune

    return prune.l1_unstructured(layer, "weight", 1)


@pytest.mark.parametrize(
    "change", [pruned, nn.utils.weight_norm, nn.utils.spectral_norm, nn.utils.parametrizations.weight_norm]
)
def test_a_computed_weight_is_refused_as_that(change):
    layer = change(nn.Linear(3, 1))
    problem = cc.Logistic(X, Y, 1.0)
    for call in (lambda: problem_of(layer), lambda: cc.verify(problem, layer)):
        with pytest.raises(cc.InputError, match="weight is computed from"):
            call()
    assert cc.verify(problem, layer.weight, layer.bias).outcome == "not optimal"


def test_an_optimiser_is_known_by_its_step_and_not_by_its_name():
    class SGD(torch.optim.SGD):
        def step(self, closure=None):
            raise NotImplementedError

    model = nn.Linear(3, 1)
    for kind, words in ((SGD, "not PyTorch's own"), (type("Adam", (torch.optim.AdamW,), {}), "decoupled")):
        with pytest.raises(cc.InputError, match=words):
            problem_of(model, optimizer=sgd(model, kind))
    assert problem_of(model, optimizer=sgd(model, type("Mine", (torch.optim.SGD,), {}))).C == problem_of(model).C


def test_a_criterion_must_compute_what_its_options_say():
    criterion = nn.BCEWithLogitsLoss()
    criterion.register_forward_hook(lambda module, given, loss: 2 * loss)
    with pytest.raises(cc.InputError, match="does not compute what its options say"):
        problem_of(nn.Linear(3, 1), criterion=criterion)


@pytest.mark.parametrize("size", [25, 30])
def test_a_sum_over_batches_adds_the_decay_once_for_each(size):
    model = Net(lambda net, rows: net.fc(rows))
    criterion = nn.BCEWithLogitsLoss(reduction="sum")
    with pytest.raises(cc.InputError, match="give batch_size"):
        problem_of(model, criterion=criterion)
    problem = problem_of(model, criterion=criterion, batch_size=size)
    batches = [*torch.arange(100).split(size)] * 60
    states = states_of(model, criterion, sgd(model), batches)
    assert problem.C == 1 / (4 * 0.5) and cc.verify_steps(problem, states[:21], 0.01, batches[:20])
    assert cc.verify(problem, model) and not cc.verify(problem_of(model, criterion=criterion, batch_size=100), model)


def test_a_mean_over_class_weights_in_batches_is_no_fixed_objective():
    model = nn.Linear(3, 2)
    criterion = nn.CrossEntropyLoss(weight=torch.tensor([1.0, 5]))
    with pytest.raises(cc.InputError, match="which rows share one"):
        cc.torch_problem(model, criterion, sgd(model), X, Y.long().ravel(), batch_size=4)


@pytest.mark.parametrize("name", ["adam", "clipped", "clipped by value", "autocast"])
def test_a_correct_loop_that_is_no_plain_sgd_is_undecided(name):
    model = Net(lambda net, rows: net.fc(rows))
    optimizer = sgd(model, torch.optim.Adam if name == "adam" else torch.optim.SGD)
    states = [copy.deepcopy(model.state_dict())]
    for _ in range(20):
        optimizer.zero_grad()
        with torch.autocast("cpu", enabled=name == "autocast"):
            scores = model(X)
        nn.BCEWithLogitsLoss()(scores.float(), Y).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 0.1 if name == "clipped" else np.inf)
        nn.utils.clip_grad_value_(model.parameters(), 0.05 if name == "clipped by value" else np.inf)
        optimizer.step()
        states.append(copy.deepcopy(model.state_dict()))
    assert cc.verify_steps(problem_of(model), states, 0.01).outcome == "undecided"


def test_what_changes_only_the_gradient_is_refused():
    with pytest.raises(cc.InputError, match="detaches"):
        problem_of(Net(lambda net, rows: rows @ net.fc.weight.T + net.fc.bias.detach()))
    masked, plain = nn.Linear(3, 1), nn.Linear(3, 1)
    masked.weight.register_hook(lambda gradient: gradient * torch.tensor([1.0, 0, 1]))
    projecting = sgd(plain)
    projecting.register_step_post_hook(lambda *given: plain.weight.data.clamp_(min=0))
    for model, optimizer in ((masked, None), (plain, projecting)):
        with pytest.raises(cc.InputError, match="has a hook"):
            problem_of(model, optimizer=optimizer)


def test_a_softmax_of_one_score_is_no_classifier():
    with pytest.raises(cc.InputError, match="only a linear model"):
        cc.verify(cc.Logistic(X, Y, 1.0), nn.Sequential(nn.Linear(3, 1), nn.Softmax(dim=1)))


def test_a_module_may_take_images_check_its_input_and_keep_a_log():
    def forward(net, images):
        assert images.dtype == torch.float32
        net.log.append(net.fc(images.flatten(-2)))
        return net.log[-1]

    model = Net(forward)
    model.log, model.lock = [], threading.Lock()
    model(X[:, :, None])
    with torch.inference_mode():
        problem = problem_of(model, X[:, :, None])
    assert cc.verify(problem, model).outcome == "not optimal" and len(model.log) == 1
