"""Training a stack of models together, each on its own batches and its own random streams."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import cos, pi
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from qbench.engine.backend import Simulation
from qbench.engine.shots import Shots
from qbench.training.parameters import GAINS, Head, Init, Shape, logits
from qbench.training.schedules import Ramp
from qbench.training.streams import Purpose, stream

_MOMENTUM, _SECOND_MOMENTUM, _EPSILON = 0.9, 0.999, 1e-8


@dataclass(frozen=True)
class Regimen:
    """How models are trained. The study's faults are `joint`, `on_test`, and its head and init."""

    epochs: int
    steps_per_epoch: int
    batch: int = 32
    shots: Ramp | None = None
    noise: Ramp = field(default_factory=lambda: Ramp(1.0, 1.0))
    decay: Literal["cosine", "none"] = "cosine"
    head: Head = "gain"
    init: Init = "small"
    joint: bool = False
    on_test: bool = False

    @property
    def steps(self) -> int:
        return self.epochs * self.steps_per_epoch

    @property
    def test_shots(self) -> int | None:
        return None if self.shots is None else round(self.shots.end)

    @property
    def needs_shifts(self) -> bool:
        """Whether gradients need each rotation's shifted values, sample by sample."""
        return self.shots is not None and not self.joint

    def shots_at(self, epoch: int) -> int | None:
        return None if self.shots is None else round(self.shots.at(epoch, self.epochs))

    def batches(self, n_samples: int, rng: np.random.Generator) -> np.ndarray:
        """One epoch's order, `[steps, batch]`. The last batch is filled up from the first."""
        return np.resize(rng.permutation(n_samples), (self.steps_per_epoch, self.batch))

    def rate_at(self, step: int) -> float:
        return (1 + cos(pi * step / self.steps)) / 2 if self.decay == "cosine" else 1.0


@dataclass(frozen=True, eq=False)
class Split:
    """Rows of a simulation's samples, and their labels."""

    rows: np.ndarray
    labels: np.ndarray


@dataclass(frozen=True)
class Entrant:
    """One model to train. Entrants that share a `Split` object are evaluated in one pass."""

    seed: int
    lr: float
    train: Split
    validation: Split
    test: Split


class Trainer:
    """Adam on the cross-entropy, with the models as one more axis."""

    def __init__(
        self,
        shape: Shape,
        regimen: Regimen,
        seeds: Sequence[int],
        rates: Sequence[float],
        like: Tensor,
    ) -> None:
        self.shape, self.regimen, self.seeds = shape, regimen, seeds
        self.parameters = torch.stack(
            [shape.initial(seed, regimen.head, regimen.init) for seed in seeds]
        ).to(like)
        self._parts = shape.split(self.parameters)
        self._rates = torch.tensor(rates).to(like)[:, None]
        self._mean, self._square = (
            torch.zeros_like(self.parameters),
            torch.zeros_like(self.parameters),
        )
        self._streams = [stream(seed, "training") for seed in seeds]
        self._one_hot = torch.eye(shape.classes).to(like)
        self._step = 0

    def gradient(
        self, simulation: Simulation, rows: Tensor, labels: Tensor, shots: int | None
    ) -> tuple[Tensor, Tensor]:
        """For `[models, samples]`: the logits, and the gradient of each model's mean loss."""
        weights, matrix, bias = self._parts
        draws = Shots(shots, self._streams) if shots else None
        values, pull_back = simulation.linearise(weights, rows, draws, self.regimen.joint)
        scores = logits(values, matrix, bias, self.regimen.head)
        # The cross-entropy's slope is softmax − one-hot, so the loss itself can wait.
        slope = scores.mT.contiguous().softmax(1).sub_(self._one_hot[labels].mT)
        slope *= GAINS[self.regimen.head] / rows.shape[1]
        by_weights = pull_back(torch.bmm(matrix, slope).mT)
        return scores, torch.cat(
            [by_weights, torch.bmm(slope, values).mT.flatten(1), slope.sum(2)], 1
        )

    def update(self, gradient: Tensor) -> None:
        # torch.optim has one learning rate for a tensor, and here each model has its own.
        rate = self.regimen.rate_at(self._step)
        self._step += 1
        self._mean.lerp_(gradient, 1 - _MOMENTUM)
        self._square.lerp_(gradient.square(), 1 - _SECOND_MOMENTUM)
        debias = (1 - _SECOND_MOMENTUM**self._step) ** 0.5
        spread = self._square.sqrt().add_(_EPSILON * debias).div_(self._rates)
        self.parameters.addcdiv_(
            self._mean, spread, value=-rate * debias / (1 - _MOMENTUM**self._step)
        )


class Judge:
    """Evaluates a stack of models, each on its own split, with streams of their own."""

    def __init__(
        self,
        simulation: Simulation,
        splits: Sequence[Split],
        seeds: Sequence[int],
        purpose: Purpose,
    ) -> None:
        self.simulation = simulation
        self._streams = [stream(seed, purpose) for seed in seeds]
        self._groups: dict[Split, list[int]] = {}
        for model, split in enumerate(splits):
            self._groups.setdefault(split, []).append(model)

    @torch.no_grad()
    def __call__(self, parameters: Tensor, shape: Shape, head: Head, shots: int | None) -> "Scores":
        count = len(parameters)
        scores = Scores(np.empty(count), np.empty(count), [np.empty(0)] * count)
        for split, models in self._groups.items():
            weights, matrix, bias = shape.split(parameters[models])
            draws = Shots(shots, [self._streams[model] for model in models]) if shots else None
            rows = torch.as_tensor(split.rows, device=parameters.device)
            outputs = logits(
                self.simulation.expectations(weights, rows, draws), matrix, bias, head
            ).cpu()
            labels = torch.as_tensor(split.labels).expand(len(models), -1)
            scores.loss[models], scores.accuracy[models] = _loss_and_accuracy(outputs, labels)
            for model, predictions in zip(models, outputs.argmax(-1).numpy(), strict=True):
                scores.predictions[model] = predictions
        return scores


@dataclass(frozen=True)
class Scores:
    loss: np.ndarray
    accuracy: np.ndarray
    predictions: list[np.ndarray]


@dataclass
class History:
    """Curves `[epochs, models]`, and the parameters `[models, parameters]` of two checkpoints."""

    curves: dict[str, np.ndarray]
    best_epoch: np.ndarray
    best: Tensor
    last: Tensor


def train(
    simulation_at: Callable[[float], Simulation],
    entrants: Sequence[Entrant],
    shape: Shape,
    regimen: Regimen,
    test_judge: Judge | None = None,
    advance: Callable[[float], None] = lambda share: None,
) -> History:
    """Train, and keep the epoch with the lowest validation loss under the full noise.

    `test_judge` only records the study's test curves; it has no part in that choice.
    """
    seeds, full = [entrant.seed for entrant in entrants], simulation_at(1.0)
    trainer = Trainer(shape, regimen, seeds, [entrant.lr for entrant in entrants], full.signs)
    judge = Judge(full, [entrant.validation for entrant in entrants], seeds, "validation")
    orders = [stream(seed, "batches") for seed in seeds]
    points: list[dict[str, np.ndarray]] = []
    best, best_epoch = trainer.parameters.clone(), np.zeros(len(entrants), int)
    lowest = np.full(len(entrants), np.inf)
    for epoch in range(regimen.epochs):
        simulation = simulation_at(regimen.noise.at(epoch, regimen.epochs))
        rows, labels = _batches(entrants, orders, regimen, trainer.parameters.device)
        outputs = []
        for step_rows, step_labels in zip(rows, labels, strict=True):
            before, gradient = trainer.gradient(
                simulation, step_rows, step_labels, regimen.shots_at(epoch)
            )
            trainer.update(gradient)
            outputs.append(before)
            advance(1 / regimen.steps)
        loss, accuracy = _loss_and_accuracy(
            torch.cat(outputs, 1).cpu(), torch.cat(list(labels), 1).cpu()
        )
        scores = judge(trainer.parameters, shape, regimen.head, regimen.test_shots)
        points.append(
            {
                "loss": loss,
                "accuracy": accuracy,
                "validation_loss": scores.loss,
                "validation_accuracy": scores.accuracy,
            }
        )
        if test_judge:
            points[-1]["test_accuracy"] = test_judge(
                trainer.parameters, shape, regimen.head, regimen.test_shots
            ).accuracy
        better = np.flatnonzero(scores.loss < lowest).tolist()
        lowest[better], best_epoch[better] = scores.loss[better], epoch
        best[better] = trainer.parameters[better]
    curves = {name: np.stack([point[name] for point in points]) for name in points[0]}
    return History(curves, best_epoch, best, trainer.parameters)


def _batches(
    entrants: Sequence[Entrant],
    orders: Sequence[np.random.Generator],
    regimen: Regimen,
    device: torch.device,
) -> tuple[Tensor, Tensor]:
    """Rows and labels `[steps, models, batch]`."""
    rows, labels = [], []
    for entrant, rng in zip(entrants, orders, strict=True):
        order = regimen.batches(len(entrant.train.rows), rng)
        rows.append(entrant.train.rows[order])
        labels.append(entrant.train.labels[order])
    return torch.as_tensor(np.stack(rows, 1), device=device), torch.as_tensor(
        np.stack(labels, 1), device=device
    )


def _loss_and_accuracy(outputs: Tensor, labels: Tensor) -> tuple[np.ndarray, np.ndarray]:
    losses = cross_entropy(outputs.mT, labels, reduction="none")
    return losses.double().mean(1).numpy(), (outputs.argmax(-1) == labels).double().mean(1).numpy()
