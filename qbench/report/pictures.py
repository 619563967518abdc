"""Figures of what goes in: the downsampled images, and the encoders' circuits."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from qbench.analysis.series import Series
from qbench.records import Gate
from qbench.report import canvas
from qbench.report.document import Figure
from qbench.report.words import listing, marked, task_name

MOST_TASKS, MOST_CLASSES, MOST_CIRCUITS = 12, 10, 6
TILE = 0.52  # Inches, like the sizes below.
WIRE_GAP, DOT_WIDTH, GATE_CHARACTER, MARGIN = 0.21, 0.13, 0.052, 0.35
TALLEST_PAGE = 8.0
CONTROLLED = ("cx", "ccx", "cz")  # Drawn as dots and circles. Any other gate is a box.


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
    drawn: list[_Diagram] = []
    for name, gates in diagrams.items():
        diagram = _Diagram(name, gates)
        room = TALLEST_PAGE - sum(other.height for other in drawn)
        if len(drawn) < MOST_CIRCUITS and diagram.height <= room and diagram.fits:
            drawn.append(diagram)
    if not drawn:
        return
    figure = canvas.blank(canvas.WIDTH, sum(diagram.height for diagram in drawn))
    panel = figure.add_axes((0, 0, 1, 1), xlim=(0, canvas.WIDTH), ylim=(figure.get_figheight(), 0))
    panel.set_axis_off()
    for index, diagram in enumerate(drawn):
        diagram.draw(panel, top=sum(other.height for other in drawn[:index]))
    caption = f"The encoding circuits of {listing((d.name for d in drawn), MOST_CIRCUITS)}."
    yield canvas.finish(figure, "circuits", caption)


class _Diagram:
    """A circuit in columns. Angles are dropped if the circuit is too wide with them."""

    def __init__(self, name: str, gates: Sequence[Gate]) -> None:
        self.name = name
        self.wires = 1 + max(qubit for gate in gates for qubit in gate.qubits)
        self.columns = _into_columns(gates, self.wires)
        self.height = 0.35 + WIRE_GAP * self.wires
        self.with_angles = True
        self.with_angles = self.fits

    @property
    def fits(self) -> bool:
        return MARGIN + sum(map(self._width, self.columns)) + 0.1 <= canvas.WIDTH

    def _text(self, gate: Gate) -> str:
        angles = f"({', '.join(gate.angles)})" if gate.angles and self.with_angles else ""
        return canvas.label(gate.name.upper() + angles, lines=1)

    def _width(self, column: list[Gate]) -> float:
        boxes = [len(self._text(gate)) for gate in column if gate.name not in CONTROLLED]
        return max([DOT_WIDTH, *(0.11 + GATE_CHARACTER * length for length in boxes)])

    def draw(self, panel: Axes, top: float) -> None:
        wires = top + 0.36 + WIRE_GAP * np.arange(self.wires)
        edges = MARGIN + 0.05 + np.cumsum([0, *map(self._width, self.columns)])
        panel.text(0.05, top + 0.17, canvas.label(self.name, canvas.WIDTH - 0.1, lines=1))
        panel.hlines(wires, MARGIN, edges[-1] + 0.04, color="black", linewidth=0.5)
        for qubit, y in enumerate(wires):
            panel.text(MARGIN - 0.04, y, f"q{qubit}", ha="right", va="center", size=6.5)
        for column, x in zip(self.columns, (edges[:-1] + edges[1:]) / 2, strict=True):
            for gate in column:
                self._draw_gate(panel, gate, x, wires[list(gate.qubits)])

    def _draw_gate(self, panel: Axes, gate: Gate, x: float, ys: np.ndarray) -> None:
        ink: dict[str, Any] = {"color": "black", "linewidth": 0.7, "markeredgewidth": 0.7}
        if len(ys) > 1:
            dots = len(ys) - (gate.name != "cz")
            panel.plot([x] * len(ys), ys, marker="o", ms=3, markevery=slice(dots), **ink)
        if gate.name not in CONTROLLED:
            box = {"boxstyle": "square,pad=0.25", "facecolor": "#eeeeee", "linewidth": 0.5}
            panel.text(x, ys[-1], self._text(gate), ha="center", va="center", size=6, bbox=box)
        elif gate.name != "cz":
            panel.plot(x, ys[-1], marker="o", ms=7, markerfacecolor="none", **ink)
            panel.plot(x, ys[-1], marker="+", ms=7, **ink)


def _into_columns(gates: Sequence[Gate], wires: int) -> list[list[Gate]]:
    """Each gate goes as far left as it can without crossing another."""
    columns: list[list[Gate]] = []
    free = [0] * wires
    for gate in gates:
        low, high = min(gate.qubits), max(gate.qubits) + 1
        column = max(free[low:high])
        if column == len(columns):
            columns.append([])
        columns[column].append(gate)
        free[low:high] = [column + 1] * (high - low)
    return columns
