"""Independent answers from Qiskit's DensityMatrix, and random circuits to ask it about."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, ParameterVector
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import DensityMatrix, Kraus, Statevector, SuperOp, random_quantum_channel
from qiskit_aer.noise import NoiseModel, QuantumError, ReadoutError, depolarizing_error

import qbench

GATES = {
    name: gate
    for name, gate in get_standard_gate_name_mapping().items()
    if isinstance(gate, Gate) and 1 <= gate.num_qubits <= 3
}
ONE_QUBIT = [name for name, gate in GATES.items() if gate.num_qubits == 1]


def depolarizing(p1, p2):
    channels = {
        n: SuperOp(depolarizing_error(p, n).to_quantumchannel()) for n, p in ((1, p1), (2, p2))
    }
    return lambda name, qubits: channels[len(qubits)]


def evolve(circuit, channel_after=lambda name, qubits: None):
    state = DensityMatrix.from_label("0" * circuit.num_qubits)
    for gate in circuit.data:
        qubits = [circuit.find_bit(qubit).index for qubit in gate.qubits]
        if gate.name == "initialize":
            state = DensityMatrix(Statevector(gate.params))
            continue
        state = state.evolve(gate.operation, qubits)
        if (channel := channel_after(gate.name, tuple(qubits))) is not None:
            state = state.evolve(channel, qubits)
    return state


def z_values(circuit, readouts, channel_after=lambda name, qubits: None, confusions=None):
    state = evolve(circuit, channel_after)
    confusions = confusions or {}
    return np.array(
        [state.probabilities([q]) @ confusions.get(q, np.eye(2)) @ [1, -1] for q in readouts]
    )


def model_values(model, x, *noise):
    return np.array([z_values(model.circuit(row), model.readouts, *noise) for row in x])


def directional_derivative(model, values, direction, step=1e-3):
    """Of `values()` along a direction in the weights, by a fourth-order difference."""
    parameters = [model.weights, model.encoder_weights]
    start = [parameter.data.clone() for parameter in parameters]
    total = 0
    for multiple, weight in ((1, 8), (-1, -8), (2, -1), (-2, 1)):
        for parameter, origin, part in zip(parameters, start, direction, strict=True):
            parameter.data = origin + multiple * step * part
        total = total + weight * values()
    for parameter, origin in zip(parameters, start, strict=True):
        parameter.data = origin
    return total / (12 * step)


def random_gates(rng, n_qubits, count, angle):
    circuit = QuantumCircuit(n_qubits)
    names = [name for name, gate in GATES.items() if gate.num_qubits <= n_qubits]
    for name in rng.choice(names, count):
        gate = GATES[name]
        qubits = rng.permutation(n_qubits)[: gate.num_qubits].tolist()
        circuit.append(gate.base_class(*(angle() for _ in gate.params)), qubits)
    return circuit


def random_parts(rng, n_qubits, n_features=3, trainable=False):
    """Factories of a random encoder, and of a random ansatz with shared and scaled weights."""
    x, v, w = ParameterVector("x", n_features), ParameterVector("v", 2), ParameterVector("w", 4)

    def pick(options):
        return options[rng.integers(len(options))]

    def data_angle():
        options = [pick(x), 2 * pick(x) + 0.3, x[0] * pick(x), pick(x).sin(), rng.normal()]
        return pick(options + trainable * [pick(v) * pick(x), pick(v)])

    encoder = random_gates(rng, n_qubits, 2 * n_qubits + 1, data_angle)
    ansatz = random_gates(
        rng, n_qubits, 2 * n_qubits, lambda: pick([pick(w), -1.5 * pick(w), w[0] * w[1], 0.4])
    )
    readouts = rng.permutation(n_qubits)[: rng.integers(1, min(3, n_qubits) + 1)].tolist()
    ansatz.ry(w[0], readouts)
    return (
        lambda n_features: qbench.Encoding(encoder, weights=list(v) * trainable),
        lambda n_qubits: qbench.Ansatz(ansatz, readouts),
    )


def random_noise(rng, n_qubits):
    """A model with random channels, some on single qubits and pairs, and the same as a lookup."""

    def channel(width):
        noise = SuperOp(random_quantum_channel(2**width, rank=2, seed=rng))
        return 0.15 * noise + 0.85 * SuperOp(np.eye(4**width))

    model, everywhere = NoiseModel(), {1: channel(1), 2: channel(2)}
    model.add_all_qubit_quantum_error(QuantumError(Kraus(everywhere[1])), ONE_QUBIT)
    model.add_all_qubit_quantum_error(QuantumError(Kraus(everywhere[2])), "cx")
    local = {("ry", (0,)): channel(1), ("cx", (1, 0)): channel(2)}
    for (name, qubits), error in local.items():
        model.add_quantum_error(QuantumError(Kraus(error)), name, qubits, warnings=False)
    confusions = {}
    for qubit in range(n_qubits):
        a, b = rng.uniform(0, 0.2, 2)
        confusions[qubit] = np.array([[1 - a, a], [b, 1 - b]])
        model.add_readout_error(ReadoutError(confusions[qubit]), [qubit])
    return (
        model,
        lambda name, qubits: local.get((name, qubits), everywhere[len(qubits)]),
        confusions,
    )
