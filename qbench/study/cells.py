"""Turning one cell of a grid into drafts of its runs, and into the jobs that finish them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any
from uuid import uuid4

import numpy as np

from qbench.analysis.collisions import StateProbe, require_data_to_survive
from qbench.circuits.classifier import Classifier, build_ansatz, build_classifier
from qbench.circuits.resources import count_resources
from qbench.data.features import FeatureOptions, fit_features
from qbench.data.task import Task
from qbench.engine.backend import Hardware
from qbench.errors import QbenchError, UnsupportedError
from qbench.records import Cell, Resources, Run, StoredRun
from qbench.registry.choice import Choice
from qbench.study.grid import Grid, Materials
from qbench.study.identity import run_id, versions
from qbench.study.jobs import BaselineJob, Job
from qbench.study.pools import Pool, Recipe, build_pool, fit_encoder, recipes_by_seed
from qbench.study.quantum_job import Heat, QuantumJob
from qbench.training.baselines import Examples
from qbench.training.loop import Entrant, Regimen, Split
from qbench.training.schedules import Ramp
from qbench.training.streams import stream

DEFAULT_STEPS = 500
TUNED_RATES, TUNED_SCALES = (1.0, 1 / 3, 3.0), (1.0, 0.5, 2.0)  # Multiples of the settings.


@dataclass(frozen=True)
class Drafted:
    """A cell's runs before training, and how to make a job for some of their seeds."""

    drafts: list[StoredRun]
    job_for: Callable[[dict[int, StoredRun]], Job]
    noise_level: float | None = None
    notes: tuple[str, ...] = ()
    noise_help: str = ""


class TaskCells:
    """Drafts the cells of one task, which share encoded samples wherever they can."""

    def __init__(self, grid: Grid, task: Task, materials: Materials) -> None:
        self.grid, self.task, self.materials, self.settings = grid, task, materials, grid.settings
        self._pools: dict[tuple[str, Recipe], Pool] = {}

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
            folds = {
                draft.run.fold: self._examples(draft.run.fold or 0) for draft in wanted.values()
            }
            return BaselineJob(wanted, name, folds, task.shape, regimen, tune)

        return Drafted(drafts, job_for)

    def quantum(self, cell: Cell, encoder: Choice, ansatz: Choice, noise: Choice) -> Drafted:
        settings, regimen = self.settings, self.regimen(self.grid.shots[cell.shots])
        base = Recipe(
            (0,),
            shuffle=cell.control == "shuffled-pixels",
            disentangle=cell.control == "no-entanglement",
        )
        ansatz = self.matched(ansatz, encoder)
        if base.disentangle:
            require_data_to_survive(
                fit_encoder(encoder, self.task, replace(base, disentangle=False))[0]
            )
        heats, marks, notes = self._heats(cell, encoder, ansatz, noise, base)
        # What a foreign sampler does is unknown, so its runs are never taken from the store.
        backend = settings.backend if isinstance(settings.backend, str) else uuid4()
        common = (
            self.task.fingerprint,
            regimen,
            backend,
            self.grid.test_shots,
            cell.control,
            settings.tune,
        )
        names = {"encoder": encoder, "ansatz": ansatz, "noise": noise}
        recipe = {kind: _stored_spec(choice) for kind, choice in names.items()} | {
            "head": settings.head
        }
        resources: dict[int, Resources] = {}
        for heat in reversed(heats):  # The first for each seed has the spec's own scale.
            resources |= dict.fromkeys(heat.arrays, count_resources(heat.classifier, heat.fit))
        drafts = [
            self._draft(seed, (*common, *marks[seed]), resources=resources[seed], recipe=recipe)
            for seed in range(settings.seeds)
        ]
        hardware = Hardware(device=settings.device, memory_gb=settings.memory)

        def job_for(wanted: dict[int, StoredRun]) -> Job:
            own = (
                replace(heat, entrants=[e for e in heat.entrants if e.seed in wanted])
                for heat in heats
            )
            n_classes = len(self.task.class_names)
            running = [heat for heat in own if heat.entrants]
            return QuantumJob(
                wanted,
                running,
                regimen,
                settings.backend,
                hardware,
                n_classes,
                noise.label,
                self.grid.test_shots,
            )

        return Drafted(
            drafts, job_for, heats[0].classifier.noise_level, tuple(notes), noise.entry.summary
        )

    def _heats(
        self, cell: Cell, encoder: Choice, ansatz: Choice, noise: Choice, base: Recipe
    ) -> tuple[list[Heat], list[list], list[str]]:
        """The heats, what decides each seed's result in them, and notes for the report."""
        settings = self.settings
        rates = [settings.lr * factor for factor in (TUNED_RATES if settings.tune else (1.0,))]
        heats: dict[Recipe, Heat] = {}
        marks: list[list] = [[rates] for _ in range(settings.seeds)]
        scales, notes = self._scales(encoder, base) if settings.tune else ([1.0], [])
        for scale in scales:
            for seed, recipe in enumerate(
                recipes_by_seed(encoder, self.task, settings.seeds, replace(base, scale=scale))
            ):
                pool = self.pool(encoder, recipe)
                if recipe not in heats:
                    heats[recipe] = self._heat(
                        pool, ansatz, noise, scale * encoder.preprocessing.get("scale", 1.0)
                    )
                heat, data = heats[recipe], pool.folds[seed % len(self.task.folds)]
                splits = [data.train, data.validation]
                if cell.control == "shuffled-labels":
                    rng = stream(seed, "labels")
                    splits = [Split(split.rows, rng.permutation(split.labels)) for split in splits]
                heat.entrants += [
                    Entrant(seed, lr, splits[0], splits[1], data.test) for lr in rates
                ]
                heat.arrays[seed] = data.arrays
                others = {label: other.fingerprint for label, other in heat.other_noise.items()}
                marks[seed] += [
                    heat.classifier.fingerprint,
                    data.digest,
                    others,
                    self.grid.test_shots and noise.label,
                ]
                if seed == 0 and scale == 1 and data.n_blank and pool.encoder.signed:
                    notes.append(
                        f"Blank rows in {cell.dataset}, with every feature zero: {data.n_blank:,}. "
                        "As amplitudes they are |0…0⟩."
                    )
        return list(heats.values()), marks, notes

    def _scales(self, encoder: Choice, base: Recipe) -> tuple[list[float], list[str]]:
        """The scales to try, less those that the encoder ignores or rejects."""
        scales, notes = [1.0], []
        first = recipes_by_seed(encoder, self.task, self.settings.seeds, base)[0]
        plain = self.pool(encoder, first).fit
        for scale in TUNED_SCALES[1:]:
            try:
                pool = self.pool(encoder, replace(first, scale=scale))
                StateProbe(pool.encoder).require_finite_angles(pool.fit, pool.test)
            except QbenchError as error:
                notes.append(f"Tuning left out the scale {scale:g} for {encoder.label}: {error}")
                continue
            if not pool.fit.same_as(plain):
                scales.append(scale)
        return scales, notes

    def _heat(self, pool: Pool, ansatz: Choice, noise: Choice, scale: float) -> Heat:
        built = build_ansatz(ansatz, pool.encoder.circuit.num_qubits, len(self.task.class_names))

        def under(choice: Choice) -> Classifier:
            return build_classifier(pool.encoder, built, self.materials.channels(choice))

        others = {
            other.label: under(other)
            for other in self.grid.test_noise
            if other.label != noise.label
        }
        return Heat(under(noise), others, pool.fit, pool.test, [], scale, {})

    def pool(self, encoder: Choice, recipe: Recipe) -> Pool:
        if (encoder.label, recipe) not in self._pools:
            self._pools[encoder.label, recipe] = build_pool(encoder, self.task, recipe)
        return self._pools[encoder.label, recipe]

    def matched(self, ansatz: Choice, encoder: Choice) -> Choice:
        """Under `weights=match`, every model gets as many weights as the largest needs."""
        if ansatz.options.get("weights") != "match":
            return ansatz
        totals, own = [], {}
        for rival in self.grid.encoders:
            try:
                recipe = recipes_by_seed(rival, self.task, self.settings.seeds, Recipe((0,)))[0]
                built = self.pool(rival, recipe).encoder
            except QbenchError:
                if rival is encoder:
                    raise
                continue  # Its own cell reports the error.
            own[rival.label] = len(built.weights)
            plain = build_ansatz(ansatz, built.circuit.num_qubits, len(self.task.class_names))
            totals.append(own[rival.label] + plain.circuit.num_parameters)
        return ansatz.with_options(weights=max(totals) - own[encoder.label])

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
