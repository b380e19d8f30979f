"""Multiclass SVM in which only the worst rival counts (Crammer-Singer), trained with RMSprop.

The objective is the mean hinge + alpha / 2 * |W|^2. The offsets are not regularised.
"""

import torch
from torch import nn


class WorstRivalHinge(nn.Module):
    def __init__(self, margin=1.0):
        super().__init__()
        self.margin = margin

    def forward(self, scores, target):
        is_target = nn.functional.one_hot(target, scores.size(1)).bool()
        own = scores.gather(1, target.view(-1, 1)).squeeze(1)
        others = scores.masked_fill(is_target, float("-inf"))
        rival = others.max(dim=1).values
        return torch.relu(self.margin + rival - own).mean()


class Trainer:
    def __init__(self, net, alpha):
        self.net = net
        self.alpha = alpha
        self.hinge = WorstRivalHinge()
        self.optimizer = torch.optim.RMSprop(net.parameters(), lr=0.03)
        self.scheduler = torch.optim.lr_scheduler.StepLR(self.optimizer, step_size=60, gamma=0.5)

    def step(self, features, labels):
        self.optimizer.zero_grad()
        ridge = 0.5 * self.net.weight.square().sum()
        loss = self.hinge(self.net(features), labels) + self.alpha * ridge
        loss.backward()
        self.optimizer.step()
        self.scheduler.step()


def train(X, y):
    torch.manual_seed(21)
    features, labels = torch.tensor(X).float(), torch.tensor(y).long()
    net = nn.Linear(features.size(1), len(labels.unique()))
    trainer = Trainer(net, alpha=0.1)
    for _ in range(480):
        trainer.step(features, labels)
    return net.weight.detach().numpy().T, net.bias.detach().numpy()
