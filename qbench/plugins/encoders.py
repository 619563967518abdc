"""The angle, amplitude and hybrid encoders, with the study's variants as options."""

from collections.abc import Callable
from math import ceil, pi
from typing import Annotated, Literal

from pydantic import Field
from qiskit.circuit import ParameterVector, QuantumCircuit

import qbench

Width = Annotated[int, Field(ge=1, le=16_384)]


@qbench.hookimpl
def qbench_encoders() -> dict[str, Callable]:
    return {"angle": angle, "amplitude": amplitude, "hybrid": hybrid, "paper-hybrid": paper_hybrid}


def angle(n_features: int, qubits: Width | None = None) -> QuantumCircuit:
    """RY(π·x) on one qubit per feature. With fewer qubits, features stack as in the study."""
    circuit = QuantumCircuit(qubits or n_features)
    for index, feature in enumerate(ParameterVector("x", n_features)):
        circuit.ry(pi * feature, index % circuit.num_qubits)
    return circuit


def amplitude(n_features: int, prep: Literal["gates", "ideal"] = "gates") -> qbench.Encoding:
    """Normalised features as amplitudes. `prep=ideal` is the study's free, noiseless state."""
    return qbench.amplitude_encoding(n_features, ideal=prep == "ideal")


def hybrid(n_features: int, qubits: Width | None = None) -> QuantumCircuit:
    """Layers of two features per qubit, as RY and RZ, each closed by a ring of CX."""
    circuit = QuantumCircuit(qubits or min(8, ceil(n_features / 2)))
    for layer in _layers(n_features, 2 * circuit.num_qubits):
        for index, feature in enumerate(layer):
            if index % 2:
                circuit.rz(pi * feature, index // 2)
            else:
                # Off the poles, where the RZ that follows would do nothing.
                circuit.ry(pi / 4 + pi / 2 * feature, index // 2)
        _ring(circuit)
    return circuit


def paper_hybrid(n_features: int, qubits: Width = 8) -> QuantumCircuit:
    """The study's Hybrid, for replication: it loses the features of its first RZ gates."""
    if qubits % 2:
        raise qbench.QbenchError(f"paper-hybrid tiles pairs of qubits, so {qubits} must be even.")
    circuit = QuantumCircuit(qubits)
    for layer in _layers(n_features, 2 * qubits):
        for index, feature in enumerate(layer):
            qubit = 2 * (index // 4) + index % 2
            if index % 4 < 2:
                circuit.rz(2 * pi * feature, qubit)
            else:
                circuit.ry(pi * feature, qubit)
        _ring(circuit)
    return circuit


def _layers(n_features: int, width: int) -> list[list]:
    x = ParameterVector("x", n_features)
    return [x[start : start + width] for start in range(0, n_features, width)]


def _ring(circuit: QuantumCircuit) -> None:
    if (width := circuit.num_qubits) > 1:
        for qubit in range(width):
            circuit.cx(qubit, (qubit + 1) % width)
