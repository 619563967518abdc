"""The installed encoders, against states written out by hand."""

from functools import reduce
from itertools import combinations, pairwise

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector

import qbench

X = np.array([0.1, 0.7, 0.4, 0.9])
BITS = np.arange(16)[:, None] >> np.arange(4) & 1
PAIRS = {"linear": list(pairwise(range(4))), "full": list(combinations(range(4), 2))}


def no_gates(n_qubits):
    return qbench.Ansatz(QuantumCircuit(n_qubits), [0])


def model(spec, n_features, **context):
    return qbench.QCNN(spec, n_features, ansatz=no_gates, noise="none", **context).double()


def assert_state(encoder, x, expected):
    state = Statevector(encoder.circuit(np.array(x, float))).data
    assert abs(np.vdot(state, expected / np.linalg.norm(expected))) == pytest.approx(1, abs=1e-10)


def product(*states):
    return reduce(np.kron, [np.array(state) for state in reversed(states)])


def bloch(theta, phi=0.0):
    return [np.cos(theta / 2), np.exp(1j * phi) * np.sin(theta / 2)]


@pytest.mark.parametrize("kind", PAIRS)
def test_iqp_is_a_diagonal_of_ising_phases(kind):
    z = (1 - 2 * BITS) * X
    energy = z.sum(axis=1) + sum(z[:, a] * z[:, b] for a, b in PAIRS[kind])
    assert_state(model(f"iqp:entanglement={kind}", 4), X, np.exp(-0.5j * np.pi * energy))


@pytest.mark.parametrize("kind", PAIRS)
def test_zz_has_a_phase_for_each_odd_pair(kind):
    pairs = ((np.pi - X[a]) * (np.pi - X[b]) * (BITS[:, a] ^ BITS[:, b]) for a, b in PAIRS[kind])
    assert_state(model(f"zz:entanglement={kind}", 4), X, np.exp(2j * (BITS @ X + sum(pairs))))


def test_dense_angle_is_a_point_on_each_bloch_sphere():
    expected = product(bloch(0.3 * np.pi, 0.7 * np.pi), bloch(0.45 * np.pi))
    assert_state(model("dense-angle", 3), X[:3], expected)


def test_basis_spells_the_bits():
    assert_state(model("basis", 4), X, np.eye(16)[0b1010])
    assert_state(model("basis:threshold=0.2", 4), X, np.eye(16)[0b1110])


def test_re_uploading_trains_a_gain_and_an_offset_for_each_upload():
    encoder = model("re-uploading:qubits=2", 3)
    weights = encoder.encoder_weights.detach().numpy().reshape(2, 3, 2)
    state = np.eye(4)[0]
    for a, b, c in (np.pi / 2 + weights[..., 0]) * X[:3] + weights[..., 1]:
        ry = [np.array([bloch(t), bloch(t + np.pi)]).T for t in (a, b)]
        layer = np.kron(ry[1], np.diag([1, np.exp(1j * c)]) @ ry[0])
        state = np.diag([1, 1, 1, -1]) @ layer @ state
    assert_state(encoder, X[:3], state)


@pytest.mark.parametrize(
    ("x", "blocks"),
    [
        ([1, 2, 3, 4, -4, 0, 1, 1], [[1, 2, 3, 4], [-4, 0, 1, 1]]),
        ([1, 2, 3, 4, 5], [[1, 2, 3, 0], [4, 5]]),
        ([0, 0, 0, 0, 1, 0, 0, 0], [[1, 1, 1, 1], [1, 0, 0, 0]]),
    ],
)
def test_block_amplitude_is_a_product_of_blocks(x, blocks):
    assert_state(model("block-amplitude", len(x)), x, product(*blocks))


def test_quantile_turns_by_the_rank_in_the_training_split():
    train = np.array([[0, 0.1], [0, 0.2], [0, 0.3], [1, 0.9]]), [0, 1, 0, 1]
    expected = product(bloch(3 / 8 * np.pi), bloch(6 / 8 * np.pi))
    assert_state(model("quantile", 2, train=train), [0, 0.6], expected)


@pytest.mark.parametrize(
    "name", ["iqp", "zz", "dense-angle", "basis", "re-uploading", "block-amplitude", "quantile"]
)
def test_each_passes_the_check_and_trains(name):
    result = qbench.check(name, size=3)
    assert result.ok, str(result)
    runs = qbench.run(encoders=name, size=3, seeds=1, epochs=1, out=None, quiet=True)
    assert name in set(runs.encoder)


def test_the_textbook_dense_angle_fails_the_check():
    assert "Beside the dataset's own values" in qbench.check("dense-angle:margin=0").faults[0]
