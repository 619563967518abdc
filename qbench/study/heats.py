"""The models of a cell, in heats that can train together."""

from dataclasses import dataclass, field, replace

import numpy as np

from qbench.analysis.collisions import StateProbe, require_data_to_survive
from qbench.circuits.classifier import Classifier, build_ansatz, build_classifier
from qbench.circuits.encoder import Samples
from qbench.circuits.resources import count_resources
from qbench.data.task import Task
from qbench.errors import QbenchError
from qbench.records import Cell, Control, Resources
from qbench.registry.choice import Choice
from qbench.study.grid import Grid, Materials
from qbench.study.pools import FoldData, Pool, Recipe, build_pool, fit_encoder, recipes_by_seed
from qbench.training.loop import Entrant, Split
from qbench.training.streams import stream

TUNED_RATES, TUNED_SCALES = (1.0, 1 / 3, 3.0), (1.0, 0.5, 2.0)  # Multiples of the settings.


@dataclass(eq=False)
class Heat:
    """Models that train together, as they share a circuit and its encoded samples."""

    classifier: Classifier
    other_noise: dict[str, Classifier]  # For retests, by the noise's label.
    fit: Samples
    test: Samples
    entrants: list[Entrant]
    scale: float
    arrays: dict[int, dict[str, np.ndarray]]  # To store with each seed that wins here.


@dataclass
class Lineup:
    heats: dict[Recipe, Heat] = field(default_factory=dict)
    ingredients: dict[int, list] = field(default_factory=dict)  # What decides each seed's result.
    resources: dict[int, Resources] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class HeatBuilder:
    """Runs the plugins for one task. Its cells share encoded samples wherever they can."""

    def __init__(self, grid: Grid, task: Task, materials: Materials) -> None:
        self.grid, self.task, self.materials, self.settings = grid, task, materials, grid.settings
        self._pools: dict[tuple[str, Recipe], Pool] = {}

    def lineup(self, cell: Cell, encoder: Choice, ansatz: Choice, noise: Choice) -> Lineup:
        settings, base = self.settings, self._base_recipe(encoder, cell.control)
        rates = [settings.lr * factor for factor in (TUNED_RATES if settings.tune else (1.0,))]
        scales, notes = self._scales(encoder, base) if settings.tune else ([1.0], [])
        lineup, counts = Lineup(notes=notes), {}
        for scale in scales:
            recipes = recipes_by_seed(
                encoder, self.task, settings.seeds, replace(base, scale=scale)
            )
            for seed, recipe in enumerate(recipes):
                pool = self.pool(encoder, recipe)
                if recipe not in lineup.heats:
                    heat = self._heat(
                        pool, ansatz, noise, scale * encoder.preprocessing.get("scale", 1.0)
                    )
                    lineup.heats[recipe], counts[recipe] = (
                        heat,
                        count_resources(heat.classifier, heat.fit),
                    )
                heat, data = lineup.heats[recipe], pool.folds[seed % len(self.task.folds)]
                heat.entrants += _entrants(seed, rates, data, cell.control)
                heat.arrays[seed] = data.arrays
                lineup.resources.setdefault(seed, counts[recipe])
                lineup.ingredients.setdefault(seed, [rates]).extend(
                    self._ingredients(heat, data, noise)
                )
        pools = [self.pool(encoder, recipe) for recipe in lineup.heats]
        lineup.notes += _blank_rows(pools, cell.dataset)
        return lineup

    def _base_recipe(self, encoder: Choice, control: Control) -> Recipe:
        recipe = Recipe((0,), shuffle=control == "shuffled-pixels")
        if control != "no-entanglement":
            return recipe
        require_data_to_survive(fit_encoder(encoder, self.task, recipe)[0])
        return replace(recipe, disentangle=True)

    def _ingredients(self, heat: Heat, data: FoldData, noise: Choice) -> list:
        """Retests are stored under the labels of their noise, so those count too."""
        others = {label: other.fingerprint for label, other in heat.other_noise.items()}
        return [
            heat.classifier.fingerprint,
            data.digest,
            others,
            self.grid.test_shots and noise.label,
        ]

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


def _entrants(seed: int, rates: list[float], data: FoldData, control: Control) -> list[Entrant]:
    train, validation = data.train, data.validation
    if control == "shuffled-labels":
        rng = stream(seed, "labels")
        train, validation = (Split(s.rows, rng.permutation(s.labels)) for s in (train, validation))
    return [Entrant(seed, lr, train, validation, data.test) for lr in rates]


def _blank_rows(pools: list[Pool], dataset: str) -> list[str]:
    rows = {row for pool in pools for fold in pool.folds.values() for row in fold.blank.tolist()}
    count = len(rows) * pools[0].encoder.signed
    note = f"Blank rows in {dataset}, with every feature zero: {count:,}."
    return [f"{note} As amplitudes they are |0…0⟩."] if count else []
