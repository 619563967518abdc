"""Lowering a circuit, with no optimisation, to the gates that get noise and are counted."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from itertools import product

import numpy as np
from qiskit import transpile
from qiskit.circuit import (
    CircuitInstruction,
    EquivalenceLibrary,
    Gate,
    Instruction,
    Operation,
    ParameterVector,
    QuantumCircuit,
    Qubit,
    SessionEquivalenceLibrary,
)
from qiskit.circuit.library import StatePreparation, UGate
from qiskit.transpiler import TranspilerError
from qiskit.transpiler.passes import BasisTranslator

from qbench.circuits.amplitude import preparation_angles, preparation_circuit
from qbench.circuits.channels import STANDARD_GATES, Channels, Qubits
from qbench.errors import QbenchError
from qbench.limits import require_within_limit

_GATES = {name: gate for name, gate in STANDARD_GATES.items() if isinstance(gate, Gate)}
ONE_QUBIT_GATES = frozenset(name for name, gate in _GATES.items() if gate.num_qubits == 1)
_PHASE_CARRIERS = {"p", "u1", "u", "u3"}


def lower(circuit: QuantumCircuit, channels: Channels) -> QuantumCircuit:
    """Expand to one-qubit gates and CX, or else to the gates that carry the model's errors."""
    noisy = channels.noisy_gates & _GATES.keys()
    lowered = expand(circuit, keep=noisy)
    if channels.target is not None:
        return lowered  # Routing translates to the device's gates.
    present = lowered.count_ops().keys() - {"delay"}
    for basis in _candidate_bases(noisy):
        if present <= basis:
            break
        try:
            return BasisTranslator(_equivalences(), [*sorted(basis), "delay"])(lowered)
        except TranspilerError:
            continue
    return lowered


@cache
def _equivalences() -> EquivalenceLibrary:
    """Qiskit's rules, which cannot reach RY and RZ alone without this one."""
    library, (theta, phi, lam) = (
        EquivalenceLibrary(base=SessionEquivalenceLibrary),
        ParameterVector("u", 3),
    )
    rule = QuantumCircuit(1, global_phase=(phi + lam) / 2)
    rule.rz(lam, 0)
    rule.ry(theta, 0)
    rule.rz(phi, 0)
    library.add_equivalence(UGate(theta, phi, lam), rule)
    return library


def _candidate_bases(noisy: set[str]) -> Iterator[set[str]]:
    """Gate sets from the noisiest down, since a model's gates may not span every circuit."""
    single, multiple = noisy & ONE_QUBIT_GATES, noisy - ONE_QUBIT_GATES
    singles = [single] if single & _PHASE_CARRIERS else []
    singles += [single | {"rz"}] if single else []
    multiples = [multiple] if multiple else []
    for ones, others in product([*singles, set(ONE_QUBIT_GATES)], [*multiples, multiple | {"cx"}]):
        yield ones | others


def expand(circuit: QuantumCircuit, keep: Collection[str] = ()) -> QuantumCircuit:
    """Replace gates by their definitions, other than standard one-qubit gates, CX and `keep`."""
    lowered = QuantumCircuit(circuit.num_qubits)
    kept = ONE_QUBIT_GATES | {"cx", *keep}
    touched: set[Qubit] = set()
    for count, gate in enumerate(_leaves(circuit, lowered.qubits, kept), start=1):
        require_within_limit("gates", count)
        if gate.name != "reset":
            lowered._append(gate)  # Qiskit's documented fast path, for checked instructions.
            touched.update(gate.qubits)
        elif gate.qubits[0] in touched:
            raise QbenchError("The circuit resets a qubit in use; only unitary circuits work.")
    return lowered


def _leaves(
    circuit: QuantumCircuit, wires: Sequence[Qubit], kept: Collection[str]
) -> Iterator[CircuitInstruction]:
    wire_of = dict(zip(circuit.qubits, wires, strict=True))
    for gate in circuit.data:
        qubits = [wire_of[qubit] for qubit in gate.qubits]
        if gate.is_directive() or not qubits:
            continue
        if gate.is_standard_gate() and gate.name in kept:
            if gate.label is not None:  # Aer gives a labelled gate no noise.
                gate = CircuitInstruction(_GATES[gate.name].base_class(*gate.params))
            yield gate.replace(qubits=qubits)
        elif gate.name in ("reset", "delay") and gate.operation.definition is None:
            yield gate.replace(qubits=qubits)
        else:
            yield from _leaves(_definition(gate.operation), qubits, kept)


def _definition(operation: Operation) -> QuantumCircuit:
    if isinstance(operation, StatePreparation) and operation.name == "state_preparation":
        amplitudes = np.asarray(operation.params)
        is_vector = amplitudes.dtype.kind in "fc" and len(amplitudes) == 2**operation.num_qubits
        if is_vector and not amplitudes.imag.any():
            angles = preparation_angles(amplitudes.real[None])[0]
            return preparation_circuit(operation.num_qubits).assign_parameters(angles)
    if not isinstance(operation, Instruction):  # A Clifford, or an annotated gate.
        circuit = QuantumCircuit(operation.num_qubits)
        circuit.append(operation, circuit.qubits)
        return transpile(
            circuit,
            basis_gates=[*sorted(ONE_QUBIT_GATES), "cx"],
            optimization_level=0,
            qubits_initially_zero=False,
        )
    if operation.num_clbits or operation.definition is None:
        raise QbenchError(
            f"The circuit holds {operation.name!r}, which is not a unitary gate with a "
            "definition. Leave measurements out: qbench measures the readout qubits itself."
        )
    return operation.definition


def indexed(circuit: QuantumCircuit) -> Iterator[tuple[CircuitInstruction, Qubits]]:
    """Each gate with the indices of its qubits."""
    index = {qubit: position for position, qubit in enumerate(circuit.qubits)}
    for gate in circuit.data:
        yield gate, tuple(index[qubit] for qubit in gate.qubits)


def without_entanglers(circuit: QuantumCircuit) -> QuantumCircuit:
    """The one-qubit gates of the expanded circuit."""
    stripped = QuantumCircuit(circuit.num_qubits)
    for gate in expand(circuit).data:
        if len(gate.qubits) == 1:
            stripped.append(gate)
    return stripped
