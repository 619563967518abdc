"""Placing a circuit on a device: layout, routing, native gates and idle periods."""

from collections.abc import Sequence

from qiskit import transpile
from qiskit.circuit import ClassicalRegister, QuantumCircuit
from qiskit.transpiler import Target

from qbench.circuits.channels import Qubits
from qbench.circuits.lowering import indexed
from qbench.errors import UnsupportedError

ROUTING_SEED = 7


def route(
    circuit: QuantumCircuit, readouts: Sequence[int], target: Target
) -> tuple[QuantumCircuit, Qubits]:
    """The circuit on the device's own qubits, unmeasured, and where its readouts ended up."""
    if circuit.num_qubits > target.num_qubits:
        raise UnsupportedError(
            f"The circuit needs {circuit.num_qubits} qubits and the device has "
            f"{target.num_qubits}. Use a larger device, or fewer features (pca=N, or --size)."
        )
    measured = circuit.copy()
    measured.add_register(ClassicalRegister(len(readouts)))
    measured.measure(list(readouts), measured.clbits)
    placed = transpile(
        measured,
        target=target,
        optimization_level=0,
        layout_method="sabre",
        scheduling_method="alap" if _has_durations(target) else None,
        seed_transpiler=ROUTING_SEED,
    )
    routed = QuantumCircuit(target.num_qubits)
    moved: dict[int, int] = {}
    started: set[int] = set()
    for gate, qubits in indexed(placed):
        if gate.name == "measure":
            moved[placed.find_bit(gate.clbits[0]).index] = qubits[0]
        elif gate.name == "delay":
            if qubits[0] in started and qubits[0] not in moved.values():
                routed.append(gate.operation, qubits)
        elif not gate.is_directive():
            routed.append(gate.operation, qubits)
            started.update(qubits)
    return routed, tuple(moved[bit] for bit in range(len(readouts)))


def _has_durations(target: Target) -> bool:
    return bool(target.durations().duration_by_name_qubits) and "delay" in target.operation_names
