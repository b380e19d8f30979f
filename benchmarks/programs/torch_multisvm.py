"""Multi-class hinge loss: mean over rows of the sum over rival classes, plus weight decay."""

import torch
from torch import nn


def multiclass_hinge(scores, target, margin=1.0):
    true_scores = scores.gather(1, target.unsqueeze(1))
    violations = torch.relu(scores - true_scores + margin)
    rivals = 1 - nn.functional.one_hot(target, scores.size(1))
    return (violations * rivals).sum(dim=1).mean()


def train(X, y):
    torch.manual_seed(11)
    data = torch.FloatTensor(X)
    target = torch.LongTensor(y)
    svm = nn.Linear(data.size(1), len(target.unique()))
    optimizer = torch.optim.SGD(svm.parameters(), lr=0.1, momentum=0.5, weight_decay=0.1)
    scheduler = torch.optim.lr_scheduler.StepLR(optimizer, step_size=100, gamma=0.5)
    for _ in range(800):
        optimizer.zero_grad()
        loss = multiclass_hinge(svm(data), target)
        loss.backward()
        optimizer.step()
        scheduler.step()
    return svm.weight.data.numpy(), svm.bias.data.numpy()
