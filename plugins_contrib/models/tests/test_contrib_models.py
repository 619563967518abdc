"""The installed noise model and ansatz, against closed forms."""

import numpy as np
import pytest
from qiskit import QuantumCircuit

import qbench


def z_value(noise, x, gates):
    def ansatz(n_qubits):
        circuit = QuantumCircuit(n_qubits)
        gates(circuit)
        return qbench.Ansatz(circuit, [n_qubits - 1])

    model = qbench.QCNN("angle", len(x), ansatz=ansatz, noise=noise).double()
    return model.expectations(np.array([x], float)).item()


def test_biased_pauli_shrinks_x_more_than_z():
    noise = "biased-pauli:p1=0.1:bias=4"  # X and Y 0.01 each, and Z 0.08.
    assert z_value(noise, [0], lambda c: None) == pytest.approx(0.96)
    assert z_value(noise, [0.5], lambda c: c.h(0)) == pytest.approx(0.82 * 0.96)


def test_biased_pauli_follows_cx():
    noise = "biased-pauli:p1=0:p2=0.1:bias=0"
    assert z_value(noise, [1, 0], lambda c: c.cx(0, 1)) == pytest.approx(-0.8)


def test_a_tree_of_two_qubits():
    model = qbench.QCNN("angle", 2, ansatz="tree", noise="none").double()
    x, weights = np.array([0.2, 0.7]), model.weights.detach().numpy()
    a, b = np.pi * x + weights[:2]
    expected = np.cos(weights[2]) * np.cos(a) * np.cos(b) - np.sin(weights[2]) * np.sin(b)
    assert model.expectations(x[None]).item() == pytest.approx(expected)


@pytest.mark.parametrize(("classes", "readouts"), [("hardest", 1), ("0,1,2,3,4", 3)])
def test_a_tree_reads_every_qubit(classes, readouts):
    result = qbench.check("angle", size=3, classes=classes, ansatz="tree", noise="biased-pauli")
    assert result.ok, str(result)
    assert (result.resources.readouts, result.resources.cx) == (readouts, 9 - readouts)
