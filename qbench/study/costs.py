"""What training would spend on hardware, and how long it will take here."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from qbench.circuits.classifier import Classifier
from qbench.engine.aer_backend import AerBackend
from qbench.engine.backend import Backend
from qbench.engine.routes import Plan
from qbench.engine.torch_backend import TorchBackend
from qbench.study.heats import Heat
from qbench.study.jobs import Estimate
from qbench.training.loop import Entrant, Regimen

THREADED_STEP_SECONDS = 2e-3
_HEAT_SECONDS, _STEP_SECONDS, _MODEL_STEP_SECONDS = 0.3, 1e-4, 1e-5  # Outside the contractions.
_FORWARD_SHARE = 1 / 3  # Of a training step.
_TRIAL_SAMPLES = 64


@dataclass(frozen=True)
class Spending:
    circuits: int = 0
    shots: int = 0

    @staticmethod
    def of(circuits: int, shots_each: int | None) -> "Spending":
        return Spending(circuits, circuits * (shots_each or 0))

    def __add__(self, other: "Spending") -> "Spending":
        return Spending(self.circuits + other.circuits, self.shots + other.shots)


def training_spending(entrant: Entrant, regimen: Regimen, backend: Backend) -> Spending:
    """To train and validate one model."""
    circuits = regimen.steps_per_epoch * regimen.batch * (1 + _shifts(regimen, backend))
    epochs = (Spending.of(circuits, regimen.shots_at(epoch)) for epoch in range(regimen.epochs))
    return sum(epochs, Spending.of(_judged(entrant, regimen), regimen.test_shots))


def estimate_heat(
    heat: Heat,
    regimen: Regimen,
    backend_for: Callable[[Classifier, torch.dtype], Backend],
    n_test_shots: int,
) -> Estimate:
    """Raises `UnsupportedError` if its training or any of its tests would be refused."""
    backend, entrant, models = (
        backend_for(heat.classifier, torch.float32),
        heat.entrants[0],
        len(heat.entrants),
    )
    trial = heat.fit.take(np.arange(min(len(heat.fit), _TRIAL_SAMPLES)))
    tested = len(entrant.test.rows) * (1 + len(heat.other_noise) + n_test_shots)
    if isinstance(backend, AerBackend):
        circuits = models * (training_spending(entrant, regimen, backend).circuits + tested)
        if backend.sampler is not None:
            return Estimate(0, f"{circuits:,} circuits on a sampler", circuits)
        seconds = circuits * backend.load(trial).circuit_seconds(regimen.test_shots)
        return Estimate(seconds, f"{circuits:,} circuits on Aer", circuits)

    def plan_on(engine: Backend, count: int, training: bool) -> Plan:
        assert isinstance(engine, TorchBackend)
        return engine.plan(
            engine.source(trial), count, training, training and regimen.needs_shifts
        )[0]

    plan = plan_on(backend, len(heat.fit), training=True)
    classifiers = [heat.classifier, *heat.other_noise.values()]
    test_plans = [
        plan_on(backend_for(c, torch.float64), len(heat.test), False) for c in classifiers
    ]
    passes = 1 + regimen.joint * _shifts(regimen, backend) * _FORWARD_SHARE
    samples = regimen.steps * regimen.batch * passes + _judged(entrant, regimen) * _FORWARD_SHARE
    seconds = plan.time(models * samples) + test_plans[0].time(models * tested)
    seconds += _HEAT_SECONDS + regimen.steps * (_STEP_SECONDS + _MODEL_STEP_SECONDS * models)
    threaded = plan.time(models * regimen.batch) > THREADED_STEP_SECONDS
    return Estimate(seconds, f"{plan.route} route", threaded=threaded)


def _shifts(regimen: Regimen, backend: Backend) -> int:
    """The shifted circuits that one sample needs for a gradient."""
    return 2 * len(backend.classifier.weights if regimen.joint else backend.program.trained_columns)


def _judged(entrant: Entrant, regimen: Regimen) -> int:
    return regimen.epochs * (
        len(entrant.validation.rows) + regimen.on_test * len(entrant.test.rows)
    )
