"""Turning one cell of a grid into drafts of its runs, and into the jobs that finish them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any
from uuid import uuid4

import numpy as np

from qbench.data.features import FeatureOptions, fit_features
from qbench.data.task import Task
from qbench.engine.backend import Hardware
from qbench.errors import UnsupportedError
from qbench.records import Cell, Run, StoredRun
from qbench.registry.choice import Choice
from qbench.study.grid import Grid, Materials
from qbench.study.heats import HeatBuilder
from qbench.study.identity import run_id, versions
from qbench.study.jobs import BaselineJob, Job
from qbench.study.quantum_job import QuantumJob
from qbench.training.baselines import Examples
from qbench.training.loop import Regimen
from qbench.training.schedules import Ramp

DEFAULT_STEPS = 500


@dataclass(frozen=True)
class Drafted:
    """A cell's runs before training, and how to make a job for some of their seeds."""

    drafts: list[StoredRun]
    job_for: Callable[[dict[int, StoredRun]], Job]
    noise_level: float | None = None
    notes: tuple[str, ...] = ()
    noise_help: str = ""


class TaskCells:
    """Drafts the cells of one task."""

    def __init__(self, grid: Grid, task: Task, materials: Materials) -> None:
        self.grid, self.task, self.materials, self.settings = grid, task, materials, grid.settings
        self.heats = HeatBuilder(grid, task, materials)

    def regimen(self, shots: Ramp | None) -> Regimen:
        settings = self.settings
        n_train = max(len(fold.train) for fold in self.task.folds)
        batch = min(settings.batch, n_train)
        steps = ceil(n_train / batch)
        return Regimen(
            epochs=settings.epochs or ceil(DEFAULT_STEPS / steps),
            steps_per_epoch=steps,
            batch=batch,
            shots=shots,
            noise=self.grid.noise_schedule,
            decay=settings.decay,
            head=settings.head,
            init=settings.init,
            joint=settings.gradient == "joint",
            on_test=settings.selection == "test",
        )

    def baseline(self, name: str) -> Drafted:
        task, tune = self.task, self.settings.tune
        if name == "cnn" and (task.shape is None or task.shape[0] < 2):
            raise UnsupportedError("The CNN needs images of at least 2×2 pixels.")
        plain = self.regimen(None)
        regimen = Regimen(plain.epochs, plain.steps_per_epoch, plain.batch)
        ingredients = (name, task.fingerprint, tune, regimen if name == "cnn" else None)
        drafts = [self._draft(seed, ingredients) for seed in range(self.settings.seeds)]

        def job_for(wanted: dict[int, StoredRun]) -> Job:
            used = dict.fromkeys(draft.run.fold for draft in wanted.values())
            folds = {fold: self._examples(fold or 0) for fold in used}
            return BaselineJob(wanted, name, folds, task.shape, regimen, tune)

        return Drafted(drafts, job_for)

    def quantum(self, cell: Cell, encoder: Choice, ansatz: Choice, noise: Choice) -> Drafted:
        settings, regimen = self.settings, self.regimen(self.grid.shots[cell.shots])
        ansatz, test_shots = self.heats.matched(ansatz, encoder), self.grid.test_shots
        lineup = self.heats.lineup(cell, encoder, ansatz, noise)
        # What a foreign sampler does is unknown, so its runs are never taken from the store.
        backend = settings.backend if isinstance(settings.backend, str) else uuid4()
        common = [self.task.fingerprint, regimen, backend, test_shots, cell.control, settings.tune]
        specs: dict[str, Any] = {
            choice.entry.kind: _stored_spec(choice) for choice in (encoder, ansatz, noise)
        }
        recipe = {"head": settings.head} | specs
        drafts = [
            self._draft(seed, common + ingredients, resources=lineup.resources[seed], recipe=recipe)
            for seed, ingredients in lineup.ingredients.items()
        ]
        heats = list(lineup.heats.values())
        job = QuantumJob(
            drafts={},
            heats=heats,
            regimen=regimen,
            backend=settings.backend,
            hardware=Hardware(device=settings.device, memory_gb=settings.memory),
            n_classes=len(self.task.class_names),
            noise=noise.label,
            test_shots=test_shots,
        )
        level = heats[0].classifier.noise_level
        return Drafted(drafts, job.for_seeds, level, tuple(lineup.notes), noise.entry.summary)

    def _draft(self, seed: int, ingredients: Sequence[Any], **fields: Any) -> StoredRun:
        task, index = self.task, seed % len(self.task.folds)
        fold = task.folds[index]
        run = Run(
            id=run_id(seed, ingredients),
            seed=seed,
            fold=index if task.cross_validated else None,
            split=task.fingerprint,
            class_names=task.class_names,
            n_train=len(fold.train),
            n_validation=len(fold.validation),
            n_test=len(fold.test),
            test_accuracy=np.nan,
            validation_accuracy=np.nan,
            tuned=self.settings.tune,
            versions=versions(),
            **fields,
        )
        arrays = {
            "test_index": fold.test.astype(np.int32),
            "labels": task.y[fold.test].astype(np.int16),
        }
        arrays["retest_predictions"] = np.empty((0, len(fold.test)), np.int16)
        if seed == 0 and (examples := task.examples()) is not None:
            arrays["examples"] = examples
        return StoredRun(run, arrays)

    def _examples(self, index: int) -> tuple[Examples, Examples, Examples]:
        task, fold = self.task, self.task.folds[index]
        features = fit_features(task, fold, FeatureOptions())
        train, validation, test = (
            Examples(features.transform(task.x[rows]), task.y[rows])
            for rows in (fold.train, fold.validation, fold.test)
        )
        return train, validation, test


def _stored_spec(choice: Choice) -> dict[str, Any]:
    """Only an installed plugin is ever looked up from a stored name."""
    options = {key: str(value) for key, value in choice.options.items()}
    return {"name": choice.entry.name, "options": options, "installed": choice.entry.installed}
