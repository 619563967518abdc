"""The benchmark's gates as PennyLane operations."""

from typing import Any

import pennylane as qml
from circuits import Gate

OPERATIONS = {"h": qml.Hadamard, "p": qml.PhaseShift, "ry": qml.RY, "rz": qml.RZ, "cx": qml.CNOT}


def operation(gate: Gate, angles: Any) -> qml.operation.Operator:
    parameters = [] if gate.angle is None else [angles[gate.angle]]
    return OPERATIONS[gate.name](*parameters, wires=gate.qubits)
