import torch
from torch import nn, optim


def train(X, y, l2_lambda=0.01, steps=500):
    torch.manual_seed(123)
    X_t = torch.as_tensor(X, dtype=torch.float32)
    y_t = torch.as_tensor(y, dtype=torch.float32)
    net = nn.Sequential(nn.Linear(X.shape[1], 1))
    loss_fn = nn.BCEWithLogitsLoss()
    opt = optim.Adam(net.parameters(), lr=0.03)

    losses = []
    for _ in range(steps):
        logits = net(X_t).squeeze(1)
        data_loss = loss_fn(logits, y_t)
        l2 = sum(p.pow(2).sum() for name, p in net.named_parameters() if "weight" in name)
        loss = data_loss + l2_lambda * l2
        loss.backward()
        opt.step()
        opt.zero_grad()
        losses.append(loss.item())

    weight, bias = (p.detach().numpy() for p in net.parameters())
    return weight[0], bias
