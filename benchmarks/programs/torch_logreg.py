import torch
from torch import nn


class LogisticRegression(nn.Module):
    def __init__(self, n_inputs):
        super().__init__()
        self.linear = nn.Linear(n_inputs, 1)

    def forward(self, x):
        return torch.sigmoid(self.linear(x))


def train(X, y):
    torch.manual_seed(0)
    inputs = torch.from_numpy(X).float()
    targets = torch.from_numpy(y).float().view(-1, 1)
    model = LogisticRegression(inputs.shape[1])
    criterion = nn.BCELoss()
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5, weight_decay=0.02)

    for epoch in range(500):
        outputs = model(inputs)
        loss = criterion(outputs, targets)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if (epoch + 1) % 100 == 0:
            print(f"epoch {epoch + 1}, loss = {loss.item():.4f}")

    return model.linear.weight.detach().numpy().ravel(), model.linear.bias.detach().numpy()
