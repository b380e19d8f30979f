"""Logistic regression in PyTorch. Mean BCE + WEIGHT_DECAY / 2 * |w|^2, with no decay on the bias."""

import torch
from torch import nn

WEIGHT_DECAY = 0.06
EPOCHS = 250


class LogisticRegression(nn.Module):
    def __init__(self, n_features):
        super().__init__()
        self.linear = nn.Linear(n_features, 1)

    def forward(self, x):
        return self.linear(x)


def train(X, y):
    torch.manual_seed(0)
    inputs = torch.tensor(X, dtype=torch.float32)
    targets = torch.tensor(y, dtype=torch.float32).unsqueeze(1)

    model = LogisticRegression(inputs.shape[1])
    criterion = nn.BCEWithLogitsLoss()
    groups = [
        {"params": [model.linear.weight], "weight_decay": WEIGHT_DECAY},
        {"params": [model.linear.bias], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.SGD(groups, lr=0.2, momentum=0.8)

    model.train()
    for epoch in range(EPOCHS):
        optimizer.zero_grad()
        outputs = model(inputs)
        loss = criterion(outputs, targets)
        loss.backward()
        optimizer.step()
        if (epoch + 1) % 50 == 0:
            print(f"epoch {epoch + 1}/{EPOCHS}, loss {loss.item():.4f}")

    return model.linear.weight.detach().numpy().ravel(), model.linear.bias.item()
