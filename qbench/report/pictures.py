"""Figures of what goes in: the downsampled images, and the encoders' circuits."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes

from qbench.analysis.series import Series
from qbench.records import Gate
from qbench.report import canvas
from qbench.report.diagram import Diagram
from qbench.report.document import Figure
from qbench.report.words import listing, marked, task_name

MOST_TASKS, MOST_CLASSES, MOST_CIRCUITS = 12, 10, 6
TILE = 0.52  # Inches.


def input_figures(series: Sequence[Series]) -> Iterator[Figure]:
    tasks = {
        task_name(one.condition): stored
        for one in series
        for stored in one.stored.values()
        if "examples" in stored.arrays and not one.cell.control
    }
    shown = dict(list(tasks.items())[:MOST_TASKS])
    if not shown:
        return
    classes = min(MOST_CLASSES, max(len(stored.run.class_names) for stored in shown.values()))
    block = max(2.1, classes * (TILE + 0.08))
    columns = min(len(shown), int(canvas.WIDTH // block))
    step = TILE + 0.65
    figure = canvas.blank(columns * block + 0.1, step * -(-len(shown) // columns))
    for index, (title, stored) in enumerate(shown.items()):
        left, top = 0.1 + index % columns * block, index // columns * step + 0.35
        for column, image in enumerate(stored.arrays["examples"][:classes]):
            panel = canvas.place(figure, left + column * (TILE + 0.08), top, TILE, TILE)
            _draw_image(panel, image, stored.run.class_names[column])
            if column == 0:
                panel.set_title(canvas.label(title, block - 0.1, lines=2), loc="left")
    yield canvas.finish(figure, "inputs", "One training image of each class, after downsampling.")


def _draw_image(panel: Axes, image: np.ndarray, name: str) -> None:
    if image.ndim == 3 and image.shape[2] != 3:
        image = image.mean(axis=2)
    panel.imshow(image.clip(0, 1), cmap="gray", vmin=0, vmax=1, interpolation="none")
    panel.set_axis_off()
    text = canvas.label(name, TILE, lines=2)
    panel.text(0.5, -0.06, text, ha="center", va="top", size=7, transform=panel.transAxes)


def circuit_figures(series: Sequence[Series]) -> Iterator[Figure]:
    """The first diagram of each encoder, for as many as fit a page."""
    diagrams: dict[str, tuple[Gate, ...]] = {}
    for one in series:
        if not one.cell.control and one.runs[0].diagram:
            diagrams.setdefault(marked(one), one.runs[0].diagram)
    drawn: list[Diagram] = []
    for name, gates in diagrams.items():
        diagram = Diagram(name, gates)
        if len(drawn) < MOST_CIRCUITS and diagram.find_room(drawn):
            drawn.append(diagram)
    if not drawn:
        return
    width, height = max(d.right for d in drawn), max(d.bottom for d in drawn)
    figure = canvas.blank(width, height)
    panel = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
    panel.set_axis_off()
    for diagram in drawn:
        diagram.draw(panel)
    caption = f"The encoding circuits of {listing((d.name for d in drawn), MOST_CIRCUITS)}."
    yield canvas.finish(figure, "circuits", caption)
