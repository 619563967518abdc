"""Noise that favours phase flips, and a tree ansatz with no shared weights."""

from collections.abc import Callable
from itertools import count
from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveInt
from qiskit.circuit import Gate, Parameter, QuantumCircuit
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit_aer.noise import NoiseModel, QuantumError, pauli_error

import qbench

Probability = Annotated[float, Field(ge=0, le=1)]


@qbench.hookimpl
def qbench_noise_models() -> dict[str, Callable]:
    return {"biased-pauli": biased_pauli}


@qbench.hookimpl
def qbench_ansatzes() -> dict[str, Callable]:
    return {"tree": tree}


def biased_pauli(
    p1: Probability = 6e-4, p2: Probability = 3e-3, bias: NonNegativeFloat = 10.0
) -> NoiseModel:
    """A Pauli error with probability p1 after a one-qubit gate, and p2 on each qubit of a CX.

    Z is `bias` times as likely as X and Y together, so 0.5 is depolarizing.
    """
    gates = get_standard_gate_name_mapping().items()
    single = [name for name, gate in gates if isinstance(gate, Gate) and gate.num_qubits == 1]
    model = NoiseModel()
    model.add_all_qubit_quantum_error(_flips(p1, bias), single)
    model.add_all_qubit_quantum_error(_flips(p2, bias).tensor(_flips(p2, bias)), "cx")
    return model


def tree(n_qubits: int, readouts: PositiveInt | None = None) -> qbench.Ansatz:
    """A binary tree of RY, RY and one CX per pair, and a last RY on each readout."""
    circuit, active = QuantumCircuit(n_qubits), list(range(n_qubits))
    fresh = (Parameter(f"w{index}") for index in count())
    while len(active) > (readouts or 1):
        dropped, kept = active.pop(0), active.pop(0)
        circuit.ry(next(fresh), dropped)
        circuit.ry(next(fresh), kept)
        circuit.cx(dropped, kept)
        active.append(kept)
    for qubit in active:
        circuit.ry(next(fresh), qubit)
    return qbench.Ansatz(circuit, sorted(active))


def _flips(p: float, bias: float) -> QuantumError:
    rare = p / (2 * (1 + bias))
    return pauli_error([("X", rare), ("Y", rare), ("Z", 2 * bias * rare), ("I", 1 - p)])
