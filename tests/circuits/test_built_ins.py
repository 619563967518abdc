import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from qiskit.quantum_info import Statevector

import qbench
from qbench.plugins.ansatzes import deep, qcnn


@pytest.mark.parametrize("encoder", ["angle", "amplitude", "hybrid"])
@pytest.mark.parametrize("n_features", [9, 16, 49, 100])
@pytest.mark.parametrize("background", ["grey", "black"])
def test_every_feature_changes_the_output(encoder, n_features, background):
    base = np.random.default_rng(0).uniform(0.1, 0.5, n_features) * (background == "grey")
    if background == "black" and encoder == "amplitude":
        base[[0, -1]] = 0.3  # On its own, a pixel's brightness is normalised away.
    model = qbench.QCNN(encoder, n_features).double()
    z = model.expectations(np.vstack([base, base + 0.45 * np.eye(n_features)])).detach().numpy()
    assert np.abs(z[1:] - z[0]).min() > 1e-12


@given(
    st.lists(
        st.sampled_from([0.0, 1e-8, -1e-200, 1e200]) | st.floats(-1, 1), min_size=1, max_size=20
    ).filter(any)
)
def test_amplitude_preparation_gives_the_normalised_vector(vector):
    encoding, x = qbench.amplitude_encoding(len(vector)), np.array(vector)
    state = Statevector(encoding.circuit.assign_parameters(encoding.angles(x[None])[0])).data
    x = x / np.abs(x).max()
    np.testing.assert_allclose(
        state, np.pad(x / np.linalg.norm(x), (0, len(state) - len(x))), atol=1e-12
    )


def gates(circuit):
    return [
        (gate.name, *(circuit.find_bit(q).index for q in gate.qubits), *map(str, gate.params))
        for gate in circuit.data
    ]


def test_qcnn_is_the_documented_circuit():
    def level(a, b, w):
        turns = [("rz", a), ("ry", a), ("rz", b), ("ry", b)]
        convolution, pooling = (
            [(*turn, f"w{w + start + i}") for i, turn in enumerate(turns)] for start in (0, 4)
        )
        return [*convolution, ("cx", b, a), *pooling, ("cx", a, b)]

    ansatz = qcnn(3)
    assert gates(ansatz.circuit) == level(0, 1, 0) + level(1, 2, 8)
    assert list(ansatz.readouts) == [2]


def test_hybrid_is_the_documented_circuit():
    circuit = qbench.QCNN("hybrid:qubits=3", 7, ansatz="qcnn:readouts=3").circuit(np.arange(7) / 10)
    ring = [("cx", 0, 1), ("cx", 1, 2), ("cx", 2, 0)]
    turns = [(name, qubit) for qubit in range(3) for name in ("ry", "rz")]
    assert [g[:2] if g[0] != "cx" else g for g in gates(circuit)] == [
        *turns,
        *ring,
        ("ry", 0),
        *ring,
    ]
    angles = [gate.params[0] / np.pi for gate in circuit.data if gate.params]
    np.testing.assert_allclose(angles, [0.25, 0.1, 0.35, 0.3, 0.45, 0.5, 0.55])


def test_weight_counts():
    assert deep(8, depth=3).circuit.num_parameters == 105
    assert qcnn(16).circuit.num_parameters == 32
    assert qcnn(8, shared=False).circuit.num_parameters == 56
    assert len(qbench.QCNN("angle", 16, n_classes=10).readouts) == 4


@given(st.integers(2, 20), st.integers(0, 30), st.sampled_from([qcnn, deep]))
def test_weights_can_be_matched_exactly(n_qubits, extra, ansatz):
    wanted = ansatz(n_qubits).circuit.num_parameters + extra
    assert ansatz(n_qubits, weights=wanted).circuit.num_parameters == wanted
