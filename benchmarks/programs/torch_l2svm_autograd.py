"""An L2-SVM with bare tensors and autograd.

objective = mean(max(0, 1 - t * (x . w - b)) ** 2) + lam * w . w
"""

import torch

lam = 0.04
step_size = 0.1


def objective(w, b, x, t):
    out = x @ w - b
    slack = torch.clamp(1 - t * out, min=0)
    return (slack**2).mean() + lam * torch.dot(w, w)


def train(X, y):
    x = torch.as_tensor(X, dtype=torch.float64)
    t = torch.as_tensor(2 * y - 1, dtype=torch.float64)
    w = torch.zeros(x.shape[1], dtype=torch.float64, requires_grad=True)
    b = torch.zeros(1, dtype=torch.float64, requires_grad=True)

    for _ in range(300):
        value = objective(w, b, x, t)
        value.backward()
        with torch.no_grad():
            w -= step_size * w.grad
            b -= step_size * b.grad
        w.grad.zero_()
        b.grad.zero_()

    return w.detach().numpy(), -b.item()
