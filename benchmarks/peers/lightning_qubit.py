"""PennyLane's `lightning.qubit` in complex64, with adjoint gradients.

It has no noise channels, so it runs the noiseless circuit. Tapes go straight to the device, which
spares the cost of a QNode.
"""

import sys
from dataclasses import replace

import numpy as np
import pennylane as qml
from circuits import build_circuit
from harness import Case, Step, decline, measure, report
from numpy_training import sharing_matrix, training_step
from pennylane_gates import operation

MAX_QUBITS = 16


def set_up(case: Case) -> Step:
    circuit = build_circuit(case)
    wires = range(circuit.n_qubits)
    device = qml.device("lightning.qubit", wires=wires, c_dtype=np.complex64)
    config = device.setup_execution_config(qml.devices.ExecutionConfig(gradient_method="adjoint"))
    sharing = sharing_matrix(circuit.ansatz)

    def encode(angles: np.ndarray) -> list[qml.operation.Operator]:
        gates = [operation(gate, angles) for gate in circuit.encoder.gates]
        if case.encoder == "angle":  # Preparing a stored state is no quicker than these gates.
            return gates
        state = device.execute(qml.tape.QuantumScript(gates, [qml.state()]))
        return [qml.StatePrep(state, wires=wires)]

    encoded = [encode(angles) for angles in circuit.encoder.angles]
    n_fixed = sum(gate.num_params for gate in encoded[0])
    trained = range(n_fixed, n_fixed + len(sharing))

    def differentiate(weights: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        ansatz = [operation(gate, weights) for gate in circuit.ansatz]
        readout = [qml.expval(qml.Z(circuit.readout))]
        tapes = [
            qml.tape.QuantumScript(encoded[row] + ansatz, readout, trainable_params=trained)
            for row in rows
        ]
        z, by_rotation = device.execute_and_compute_derivatives(tapes, config)
        return np.array(z), np.array(by_rotation) @ sharing

    return training_step(case, differentiate)


def main(case: Case) -> None:
    n_qubits = build_circuit(case).n_qubits
    if n_qubits > MAX_QUBITS:
        decline(f"a state vector of 2^{n_qubits} entries")
        return
    result = measure(case, set_up, "adjoint gradients, without noise")
    report(replace(result, noiseless=True), ["pennylane", "pennylane-lightning"])


if __name__ == "__main__":
    main(Case.load(sys.argv[1]))
