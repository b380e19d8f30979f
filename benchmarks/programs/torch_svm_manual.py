"""Squared-hinge SVM with autograd and an explicit update."""

import torch


def train(X, y):
    torch.manual_seed(3)
    x = torch.tensor(X)
    sign = torch.tensor(y, dtype=torch.float64) * 2 - 1
    w = torch.randn(x.shape[1], dtype=torch.float64, requires_grad=True)
    b = torch.zeros(1, dtype=torch.float64, requires_grad=True)
    lr, c = 0.02, 5.0

    for _ in range(500):
        output = x @ w + b
        slack = torch.clamp(1 - sign * output, min=0)
        loss = c * torch.mean(slack**2)
        loss = loss + 0.5 * torch.dot(w, w)
        loss.backward()
        with torch.no_grad():
            w -= lr * w.grad
            b -= lr * b.grad
        w.grad.zero_()
        b.grad.zero_()

    return w.detach().numpy(), b.detach().numpy()
