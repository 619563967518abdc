"""Small inputs that other tools get wrong, each on both back ends where it has a value."""

from math import pi

import numpy as np
import oracle
import pytest
import torch
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import RGate, RYGate, U3Gate, UGate, UnitaryGate, XXPlusYYGate
from qiskit.transpiler import CouplingMap, Target
from qiskit_aer.noise import NoiseModel

import qbench


@pytest.fixture(params=["torch", "aer"])
def build(request):
    def model(encoder, n_features, ansatz, noise="none", **options):
        return qbench.QCNN(
            encoder, n_features, 2, ansatz, noise, backend=request.param, **options
        ).double()

    return model


def reading(*readouts):
    return lambda n_qubits: qbench.Ansatz(QuantumCircuit(n_qubits), readouts)


def fixed(circuit, *readouts):
    return lambda n_qubits: qbench.Ansatz(circuit, readouts)


def empty(n_qubits):
    return lambda n_features: QuantumCircuit(n_qubits)


def z(model, *x):
    return model.expectations(np.array([x], float))[0].detach().numpy()


def slope(model, weight):
    model.weights.data.fill_(weight)
    return torch.autograd.grad(model.expectations([[0.0]]).sum(), model.weights)[0].item()


@pytest.mark.parametrize("encoder", ["amplitude", "amplitude:prep=ideal"])
class TestAmplitudes:
    def test_qubit_zero_is_the_least_significant(self, build, encoder):
        np.testing.assert_allclose(
            z(build(encoder, 4, reading(0, 1)), 1, 2, 3, 4), [-1 / 3, -2 / 3]
        )

    def test_gradients_match_finite_differences(self, build, encoder):
        model, x = build(encoder, 4, "qcnn"), np.array([[1.0, 2, 3, 4]])
        (gradient,) = torch.autograd.grad(model.expectations(x).sum(), model.weights)
        for step, value in zip(torch.eye(8).double(), gradient, strict=True):
            expected = oracle.directional_derivative(
                model, lambda: oracle.model_values(model, x), [step, step[:0]]
            )
            assert value.item() == pytest.approx(expected.item(), abs=1e-8)

    def test_a_vector_normalised_in_float32(self, build, encoder):
        x = torch.nn.functional.normalize(torch.tensor([[1.0, 2, 3, 4]]))
        values = build(encoder, 4, reading(0, 1)).expectations(x).detach()
        np.testing.assert_allclose(values, [[-1 / 3, -2 / 3]], atol=1e-6)

    def test_a_mostly_black_image(self, build, encoder):
        x = np.zeros(784)
        x[[300, 301, 700]] = 0.6, 1e-8, -0.8
        np.testing.assert_allclose(
            z(build(encoder, 784, reading(0, 9)), *x), [1, 0.36 - 0.64], atol=1e-9
        )

    def test_a_row_of_zeros(self, build, encoder):
        np.testing.assert_allclose(z(build(encoder, 4, reading(0, 1)), 0, -0.0, 0, 0), [1, 1])


@pytest.mark.parametrize(("seeds", "train_size"), [(1, 2000), (5, 10)])
def test_the_run_counts_blank_rows(seeds, train_size):
    """With few training samples, only all the folds together meet every row."""
    images = np.random.default_rng(0).random((100, 2, 2))
    images[:12] = 0
    results = qbench.run(
        encoders="amplitude",
        dataset=(images, np.arange(100) % 2),
        size=2,
        seeds=seeds,
        train_size=train_size,
        epochs=1,
        out=None,
    )
    assert any("every feature zero: 12." in note for note in results.study.manifests[0].notes)


def test_amplitude_preparation_takes_noise(build):
    parity = QuantumCircuit(2)
    parity.cx(0, 1)
    model = build("amplitude", 4, fixed(parity, 1), "depolarizing:p1=0:p2=0.1")
    assert model.resources([[1, 0, 0, 1]]).encoder_cx == 2
    assert z(model, 1, 0, 0, 1) == pytest.approx(0.9**3)


def test_resources_of_amplitude():
    resources = qbench.QCNN("amplitude", 16).resources(np.ones((1, 16)))
    assert (resources.encoder_cx, resources.cx) == (14, 20)
    assert resources.encoder_depth > 14


def test_plain_parameters_go_by_their_suffix(build):
    def plain(n_features):
        circuit = QuantumCircuit(12)
        for qubit in range(12):
            circuit.ry(pi * Parameter(f"x{qubit}"), qubit)
        return circuit

    np.testing.assert_allclose(
        z(build(plain, 12, reading(1, 2, 10, 11)), *np.eye(12)[10]), [1, 1, -1, 1]
    )


def test_unused_elements_of_a_vector_keep_their_places(build):
    def last_only(n_features):
        circuit = QuantumCircuit(1)
        circuit.ry(pi * ParameterVector("x", n_features)[-1], 0)
        return circuit

    assert z(build(last_only, 3, reading(0)), 0, 0, 1) == pytest.approx(-1)


@pytest.mark.parametrize(("shots", "tolerance"), [(None, 1e-5), (20_000, 0.03)])
class TestShifts:
    def test_a_shared_weight(self, build, shots, tolerance):
        circuit = QuantumCircuit(1)
        circuit.ry(Parameter("t"), [0, 0])
        assert slope(build(empty(1), 1, fixed(circuit, 0), shots=shots), 0.3) == pytest.approx(
            -1.12928, abs=tolerance
        )

    def test_a_controlled_rotation(self, build, shots, tolerance):
        circuit = QuantumCircuit(2)
        circuit.h(0)
        circuit.crx(Parameter("t"), 0, 1)
        circuit.h(0)
        assert slope(build(empty(2), 1, fixed(circuit, 0), shots=shots), pi / 4) == pytest.approx(
            -0.19134, abs=tolerance
        )

    def test_an_exchange(self, build, shots, tolerance):
        circuit = QuantumCircuit(2)
        circuit.x(0)
        circuit.append(XXPlusYYGate(Parameter("t")), [0, 1])
        assert slope(build(empty(2), 1, fixed(circuit, 0), shots=shots), 0.7) == pytest.approx(
            np.sin(0.7), abs=tolerance
        )


def misnamed():
    body = QuantumCircuit(1, name="h")
    body.ry(pi / 3, 0)
    return body.to_gate()


@pytest.mark.parametrize(
    "gate",
    [
        RYGate(pi / 3),
        RYGate(pi / 3, label="mine"),
        UGate(pi / 3, 0, 0),
        U3Gate(pi / 3, 0, 0),
        RGate(pi / 3, pi / 2),
        UnitaryGate(RYGate(pi / 3)),
        misnamed(),
    ],
)
def test_any_spelling_of_a_gate_takes_noise_once(build, gate):
    circuit = QuantumCircuit(1)
    circuit.append(gate, [0])
    assert z(build(lambda n: circuit, 1, reading(0), "depolarizing:p1=0.1"), 0) == pytest.approx(
        0.45
    )


@pytest.mark.parametrize(("shots", "tolerance"), [(None, 1e-9), (20_000, 0.02)])
def test_readout_flips(build, shots, tolerance):
    assert z(build(empty(1), 1, reading(0), "readout:p=0.1", shots=shots), 0) == pytest.approx(
        0.8, abs=tolerance
    )


def test_hybrid_sees_a_feature_beside_a_black_pixel():
    model = qbench.QCNN("hybrid", 2, ansatz=reading(0), noise="none")
    first, second = (oracle.evolve(model.circuit(x)).data for x in ([0, 0], [0, 1]))
    assert np.trace(first @ second).real == pytest.approx(0.5)


def test_draws_are_independent_and_repeat_with_the_seed(build):
    def two_calls():
        model = build("angle", 2, "qcnn", "mid", shots=256, seed=3)
        return [model.expectations(np.full((6, 2), 0.4)).detach() for _ in range(2)]

    first, second = two_calls()
    assert not torch.equal(first, second)
    assert len(first.unique()) > 1
    assert all(map(torch.equal, (first, second), two_calls()))


def test_a_readout_that_routing_has_moved(build):
    def all_pairs(n_qubits):
        circuit = QuantumCircuit(4)
        for a, b in [(0, 1), (0, 2), (0, 3), (1, 3), (2, 1), (3, 2)]:
            circuit.ry(0.3 * (a + 2 * b), b)
            circuit.cx(a, b)
        return qbench.Ansatz(circuit, [0, 3])

    line = Target.from_configuration(
        ["rz", "sx", "x", "cx", "measure"], 5, CouplingMap.from_line(5)
    )
    routed, plain = (
        build("angle", 4, all_pairs, noise) for noise in (qbench.Noise(NoiseModel(), line), "none")
    )
    x = [0.1, 0.7, 0.4, 0.9]
    assert routed.readouts != plain.readouts
    assert routed.resources([x]).cx > 6
    np.testing.assert_allclose(z(routed, *x), oracle.model_values(plain, [x])[0], atol=1e-9)


def test_an_estimate_comes_first_and_then_steady_progress(capsys, monkeypatch):
    monkeypatch.setattr("qbench.study.progress._QUIET_SECONDS", 0)
    qbench.run(encoders="angle", size=2, seeds=1, epochs=1, out=None)
    estimate, *progress = capsys.readouterr().err.splitlines()
    shares = [int(line.split("%")[0]) for line in progress]
    assert "Estimated time" in estimate
    assert shares == sorted(shares)
    assert len(set(shares)) > 5
    assert shares[-1] == 100
