"""The default QCNN, and the study's two."""

from collections.abc import Callable, Iterator
from itertools import count, islice
from typing import Literal

from pydantic import PositiveInt
from qiskit.circuit import Parameter, QuantumCircuit

import qbench

Pair = tuple[int, int]
BLOCK_WEIGHTS = 4


@qbench.hookimpl
def qbench_ansatzes() -> dict[str, Callable]:
    return {"qcnn": qcnn, "deep": deep, "paper": paper}


def qcnn(
    n_qubits: int,
    readouts: PositiveInt | None = None,
    overlap: bool = False,
    shared: bool = True,
    reps: PositiveInt = 1,
    weights: PositiveInt | Literal["match"] | None = None,
) -> qbench.Ansatz:
    """Levels of convolution and pooling on pairs of qubits, until `readouts` are left.

    `overlap` also convolves the neighbours between pairs, as in Cong, Choi and Lukin. `reps`
    repeats each convolution. `weights` adds convolutions, from the last level back, until there
    are that many weights; `match` asks for the same count for every encoder in a run.
    """
    levels, survivors = _levels(n_qubits, readouts or 1)
    circuit, fresh = QuantumCircuit(n_qubits), _weights()

    def layer(pairs: list[Pair], block: Callable, size: int = BLOCK_WEIGHTS) -> None:
        common = list(islice(fresh, size if shared and pairs else 0))
        for a, b in pairs:
            block(circuit, a, b, common or list(islice(fresh, size)))

    extras = _extra_weights(
        levels, weights, lambda: qcnn(n_qubits, readouts, overlap, shared, reps)
    )
    for active, extra in zip(levels, extras, strict=True):
        for _ in range(reps):
            layer(_pairs(active), _convolve)
            if overlap:
                layer(_pairs(active[1:]), _convolve)
        for start in range(0, extra, BLOCK_WEIGHTS):
            added = list(islice(fresh, min(BLOCK_WEIGHTS, extra - start)))
            for a, b in _pairs(active):
                _convolve(circuit, a, b, added)
        layer(_pairs(active), _pool)
    return qbench.Ansatz(circuit, survivors)


def deep(
    n_qubits: int, readouts: PositiveInt | None = None, depth: PositiveInt = 2
) -> qbench.Ansatz:
    """The study's QCNNDeep: `depth` blocks of RY, RZ, CX and RZZ per pair, with no sharing."""
    levels, survivors = _levels(n_qubits, readouts or 1)
    circuit, fresh = QuantumCircuit(n_qubits), _weights()
    for active in levels:
        for a, b in _pairs(active):
            for _ in range(depth):
                for qubit in (a, b):
                    circuit.ry(next(fresh), qubit)
                    circuit.rz(next(fresh), qubit)
                circuit.cx(a, b)
                circuit.rzz(next(fresh), a, b)
            circuit.cx(a, b)
    return qbench.Ansatz(circuit, survivors)


def paper(n_qubits: int) -> qbench.Ansatz:
    """The study's ansatz, for replication: its two CX cancel, so it reads a single qubit."""
    circuit, fresh = QuantumCircuit(n_qubits), _weights()
    active = list(range(n_qubits))
    while len(active) > 1:
        on_a, on_b = next(fresh), next(fresh)
        for a, b in _pairs(active):
            circuit.ry(on_a, a)
            circuit.ry(on_b, b)
            circuit.cx(a, b)
            circuit.cx(a, b)
        active = active[1::2]  # An unpaired qubit is dropped, as published.
    return qbench.Ansatz(circuit, active)


def _convolve(circuit: QuantumCircuit, a: int, b: int, weights: list[Parameter]) -> None:
    _rotate(circuit, a, b, weights)
    circuit.cx(b, a)


def _pool(circuit: QuantumCircuit, a: int, b: int, weights: list[Parameter]) -> None:
    _rotate(circuit, a, b, weights)
    circuit.cx(a, b)


def _rotate(circuit: QuantumCircuit, a: int, b: int, weights: list[Parameter]) -> None:
    gates = [(circuit.rz, a), (circuit.ry, a), (circuit.rz, b), (circuit.ry, b)]
    for (gate, qubit), weight in zip(gates, weights, strict=False):
        gate(weight, qubit)


def _extra_weights(
    levels: list[list[int]], wanted: int | str | None, plain: Callable[[], qbench.Ansatz]
) -> list[int]:
    """How many weights each level gains. On its own, an encoder has nothing to match."""
    extras = [0] * len(levels)
    if not isinstance(wanted, int):
        return extras
    missing = wanted - (least := plain().circuit.num_parameters)
    if missing < 0 or (missing and not levels):
        raise qbench.QbenchError(f"qcnn has {least} weights here, and cannot have {wanted}.")
    for turn, start in enumerate(range(0, missing, BLOCK_WEIGHTS)):
        extras[-1 - turn % len(levels)] += min(BLOCK_WEIGHTS, missing - start)
    return extras


def _levels(n_qubits: int, readouts: int) -> tuple[list[list[int]], list[int]]:
    """The active qubits of each level, and those left. An unpaired qubit moves up untouched."""
    levels, active = [], list(range(n_qubits))
    while len(active) > readouts:
        levels.append(active)
        active = active[1::2] + active[len(active) // 2 * 2 :]
    return levels, active


def _pairs(active: list[int]) -> list[Pair]:
    return list(zip(active[0::2], active[1::2], strict=False))


def _weights() -> Iterator[Parameter]:
    return (Parameter(f"w{index}") for index in count())
