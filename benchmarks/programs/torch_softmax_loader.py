"""Linear probe on precomputed features."""

import torch
import torch.nn.functional as F
from torch.utils.data import DataLoader, TensorDataset

EPOCHS = 100
WEIGHT_DECAY = 0.03


def run_epoch(model, loader, optimizer):
    model.train()
    total = 0.0
    for features, labels in loader:
        optimizer.zero_grad()
        logits = model(features)
        loss = F.cross_entropy(logits, labels)
        loss.backward()
        optimizer.step()
        total += loss.item() * len(labels)
    return total / len(loader.dataset)


def train(X, y):
    torch.manual_seed(7)
    dataset = TensorDataset(torch.tensor(X, dtype=torch.float32), torch.tensor(y, dtype=torch.long))
    loader = DataLoader(dataset, batch_size=40, shuffle=True)
    model = torch.nn.Linear(X.shape[1], int(y.max()) + 1)
    groups = [
        {"params": [model.weight], "weight_decay": WEIGHT_DECAY},
        {"params": [model.bias], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.SGD(groups, lr=0.1, momentum=0.9)
    scheduler = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=EPOCHS)
    for epoch in range(EPOCHS):
        mean_loss = run_epoch(model, loader, optimizer)
        scheduler.step()
        if epoch % 20 == 0:
            print(epoch, round(mean_loss, 4))
    return model.weight.detach().numpy(), model.bias.detach().numpy()
