"""The resources of a grid's circuits, without training."""

from qbench.circuits.classifier import build_ansatz, build_classifier
from qbench.circuits.resources import count_resources
from qbench.records import Cell, Resources
from qbench.registry.catalog import Catalog
from qbench.study.grid import Materials, resolve_grid
from qbench.study.heats import HeatBuilder
from qbench.study.pools import Recipe
from qbench.study.settings import Settings


def survey_resources(settings: Settings) -> list[tuple[Cell, Resources]]:
    grid, materials = resolve_grid(settings.model_copy(update={"seeds": 1}), Catalog()), Materials()
    rows = []
    for dataset, task in materials.tasks(grid):
        heats = HeatBuilder(grid, task, materials)
        for cell, encoder, ansatz, noise in grid.cells(dataset, task):
            pool = heats.pool(encoder, Recipe((0,)))
            built = build_ansatz(
                heats.matched(ansatz, encoder),
                pool.encoder.circuit.num_qubits,
                len(task.class_names),
            )
            classifier = build_classifier(pool.encoder, built, materials.channels(noise))
            rows.append((cell, count_resources(classifier, pool.fit)))
    return rows
