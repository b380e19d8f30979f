"""Linear probe: cross-entropy + l2 * |W|^2 (bias free), Adam with a cosine schedule."""

from dataclasses import dataclass

import torch
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset


@dataclass
class Config:
    l2: float = 0.015
    lr: float = 0.05
    epochs: int = 70
    batch_size: int = 40
    seed: int = 3


def run_epoch(head, loader, opt, cfg):
    running = 0.0
    for xb, yb in loader:
        logits = head(xb)
        data_loss = functional.cross_entropy(logits, yb)
        penalty = head.weight.pow(2).sum()
        loss = data_loss + cfg.l2 * penalty
        opt.zero_grad(set_to_none=True)
        loss.backward()
        opt.step()
        running += loss.item() * len(xb)
    return running / len(loader.dataset)


def train(X, y):
    cfg = Config()
    torch.manual_seed(cfg.seed)
    dataset = TensorDataset(torch.from_numpy(X).float(), torch.from_numpy(y).long())
    loader = DataLoader(dataset, batch_size=cfg.batch_size, shuffle=True)

    head = torch.nn.Linear(X.shape[1], int(y.max()) + 1)
    opt = torch.optim.Adam(head.parameters(), lr=cfg.lr)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(opt, T_max=cfg.epochs)

    history = []
    for _ in range(cfg.epochs):
        history.append(run_epoch(head, loader, opt, cfg))
        schedule.step()
    print("final loss", history[-1])
    return head.weight.detach().numpy(), head.bias.detach().numpy()
