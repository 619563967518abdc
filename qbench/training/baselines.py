"""Classical models on the same features and splits."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from qbench.training.loop import Regimen
from qbench.training.streams import stream

CNN_RATE = 0.003
_PREDICTION_CHUNK = 1024

Predictor = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Examples:
    x: np.ndarray
    y: np.ndarray

    def accuracy(self, predict: Predictor) -> float:
        return float((predict(self.x) == self.y).mean())


def fit_convex(name: str, train: Examples, validation: Examples, tune: bool) -> Predictor:
    """Logistic regression or an RBF SVM; `tune` chooses its C on validation data."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.svm import SVC

    def model(c: float) -> Any:
        if name == "svm":
            return SVC(C=c)
        return make_pipeline(StandardScaler(), LogisticRegression(C=c, max_iter=2000))

    strengths = (1.0, 0.1, 10.0, 0.01, 100.0) if tune else (1.0,)
    return max((model(c).fit(train.x, train.y).predict for c in strengths), key=validation.accuracy)


def fit_cnn(
    train: Examples,
    validation: Examples,
    shape: tuple[int, ...],
    regimen: Regimen,
    seed: int,
    tune: bool,
) -> Predictor:
    rates = (CNN_RATE, CNN_RATE / 3, CNN_RATE * 3) if tune else (CNN_RATE,)
    return max(
        (_train_cnn(train, validation, shape, regimen, seed, lr) for lr in rates),
        key=validation.accuracy,
    )


def _train_cnn(
    train: Examples,
    validation: Examples,
    shape: tuple[int, ...],
    regimen: Regimen,
    seed: int,
    lr: float,
) -> Predictor:
    def images(x: np.ndarray) -> torch.Tensor:
        return (
            torch.as_tensor(x, dtype=torch.float32)
            .reshape(len(x), *shape[:2], -1)
            .permute(0, 3, 1, 2)
        )

    @torch.no_grad()
    def outputs(network: nn.Module, x: np.ndarray) -> torch.Tensor:
        return torch.cat([network.eval()(chunk) for chunk in images(x).split(_PREDICTION_CHUNK)])

    x, y, order = images(train.x), torch.as_tensor(train.y), stream(seed, "batches")
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = _study_cnn(x.shape[1], shape[0], int(y.max()) + 1).float()
    optimiser = torch.optim.Adam(network.parameters(), lr, fused=True)
    best, lowest = network, np.inf
    for _ in range(regimen.epochs):
        network.train()
        for rows in regimen.batches(len(y), order):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(x[rows]), y[rows]).backward()
            optimiser.step()
        loss = nn.functional.cross_entropy(
            outputs(network, validation.x), torch.as_tensor(validation.y)
        )
        if loss < lowest:
            best, lowest = deepcopy(network), float(loss)
    return lambda x: outputs(best, x).argmax(1).numpy()


def _study_cnn(channels: int, side: int, n_classes: int) -> nn.Module:
    layers: list[nn.Module] = []
    for width in (16, 32) if side <= 4 else (32, 64):
        layers += [nn.Conv2d(channels, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU()]
        channels = width
        if side >= 4:
            layers.append(nn.MaxPool2d(2))
            side //= 2
    return nn.Sequential(
        *layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, n_classes)
    )
