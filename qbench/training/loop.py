"""Training a stack of models together, each on its own batches and its own random streams."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import cos, pi
from typing import Literal

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from qbench.engine.backend import Simulation
from qbench.engine.shots import Shots
from qbench.training.descent import adam_step, head_slopes
from qbench.training.parameters import GAINS, Head, Init, Shape, logits
from qbench.training.schedules import Ramp
from qbench.training.streams import Purpose, stream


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
    """Adam on the cross-entropy, with the models as one more axis. Its numbers stay on the CPU."""

    def __init__(
        self,
        shape: Shape,
        regimen: Regimen,
        parameters: Tensor,
        rates: Sequence[float],
        streams: Sequence[np.random.Generator],
    ) -> None:
        self.shape, self.regimen, self.parameters = shape, regimen, parameters.to("cpu", copy=True)
        self._weights, self._values = shape.split(self.parameters)[0], self.parameters.numpy()
        self._rates = np.array(rates, float)
        self._averages = np.zeros((2, *self._values.shape))
        self._shots = Shots(0, streams)
        self._step = 0

    @staticmethod
    def seeded(
        shape: Shape,
        regimen: Regimen,
        seeds: Sequence[int],
        rates: Sequence[float],
        dtype: torch.dtype,
    ) -> "Trainer":
        initial = torch.stack([shape.initial(seed, regimen.head, regimen.init) for seed in seeds])
        streams = [stream(seed, "training") for seed in seeds]
        return Trainer(shape, regimen, initial.to(dtype), rates, streams)

    def gradient(
        self, simulation: Simulation, rows: Tensor, labels: np.ndarray, shots: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """For `[models, samples]`: the logits, and the gradient of each model's mean loss."""
        if shots and shots != self._shots.count:
            self._shots = replace(self._shots, count=shots)
        regimen, device = self.regimen, simulation.backend.device
        values, pull_back = simulation.linearise(
            self._weights.to(device), rows, self._shots if shots else None, regimen.joint
        )
        scores, upstream, gradient = head_slopes(
            values.numpy(force=True).copy(),
            labels.copy(),
            self._values,
            self.shape.classes,
            GAINS[regimen.head],
        )
        by_weights = pull_back(torch.from_numpy(upstream).to(device))
        gradient[:, : self.shape.weights] = by_weights.numpy(force=True)
        return scores, gradient

    def update(self, gradient: np.ndarray) -> None:
        share = self.regimen.rate_at(self._step)
        self._step += 1
        adam_step(self._values, self._averages, gradient, self._rates, share, self._step)

    def epoch(
        self,
        simulation: Simulation,
        rows: Tensor,
        labels: np.ndarray,
        shots: int | None,
        advance: Callable[[float], None] = lambda share: None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """From `[steps, models, batch]`: each model's loss and accuracy, before each update."""
        outputs = []
        for step_rows, step_labels in zip(rows, labels, strict=True):
            before, gradient = self.gradient(simulation, step_rows, step_labels, shots)
            self.update(gradient)
            outputs.append(before)
            advance(1 / self.regimen.steps)
        joined = (torch.from_numpy(np.concatenate(steps, 1)) for steps in (outputs, labels))
        return _loss_and_accuracy(*joined)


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
    trainer = Trainer.seeded(
        shape, regimen, seeds, [entrant.lr for entrant in entrants], full.backend.dtype
    )
    judge = Judge(full, [entrant.validation for entrant in entrants], seeds, "validation")
    orders = [stream(seed, "batches") for seed in seeds]
    points: list[dict[str, np.ndarray]] = []
    device = full.backend.device
    best, best_epoch = trainer.parameters.to(device, copy=True), np.zeros(len(entrants), int)
    lowest = np.full(len(entrants), np.inf)
    for epoch in range(regimen.epochs):
        simulation = simulation_at(regimen.noise.at(epoch, regimen.epochs))
        rows, labels = _batches(entrants, orders, regimen, device)
        loss, accuracy = trainer.epoch(simulation, rows, labels, regimen.shots_at(epoch), advance)
        parameters = trainer.parameters.to(device)
        scores = judge(parameters, shape, regimen.head, regimen.test_shots)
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
                parameters, shape, regimen.head, regimen.test_shots
            ).accuracy
        better = np.flatnonzero(scores.loss < lowest).tolist()
        lowest[better], best_epoch[better] = scores.loss[better], epoch
        best[better] = parameters[better]
    curves = {name: np.stack([point[name] for point in points]) for name in points[0]}
    return History(curves, best_epoch, best, parameters)


def _batches(
    entrants: Sequence[Entrant],
    orders: Sequence[np.random.Generator],
    regimen: Regimen,
    device: torch.device,
) -> tuple[Tensor, np.ndarray]:
    """Rows and labels `[steps, models, batch]`."""
    rows, labels = [], []
    for entrant, rng in zip(entrants, orders, strict=True):
        order = regimen.batches(len(entrant.train.rows), rng)
        rows.append(entrant.train.rows[order])
        labels.append(entrant.train.labels[order])
    return torch.as_tensor(np.stack(rows, 1), device=device), np.stack(labels, 1)


def _loss_and_accuracy(outputs: Tensor, labels: Tensor) -> tuple[np.ndarray, np.ndarray]:
    losses = cross_entropy(outputs.mT, labels, reduction="none")
    return losses.double().mean(1).numpy(), (outputs.argmax(-1) == labels).double().mean(1).numpy()
