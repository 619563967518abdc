"""Shot noise against really running each shifted circuit, with Qiskit's probabilities."""

import numpy as np
import oracle
import pytest
import torch
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from scipy import stats

import qbench
from qbench.engine.backend import Hardware
from qbench.engine.shots import Shots
from qbench.engine.torch_backend import TorchBackend

REPEATS = 3000
NOISY = "depolarizing:p1=0.02:p2=0.07"
# (gate, qubit, weight): weights 0 and 1 are shared, and weight 3 lies outside every light cone.
ROTATIONS = [
    ("ry", 0, 0),
    ("ry", 2, 0),
    ("rx", 1, 1),
    ("rx", 3, 1),
    ("ry", 3, 2),
    ("ry", 1, 2),
    ("ry", 0, 3),
]


def layers(angles):
    circuit = QuantumCircuit(4)
    for index, ((gate, qubit, _), angle) in enumerate(zip(ROTATIONS, angles, strict=True)):
        if index == 4:
            circuit.cx([0, 2], [1, 3])
        if index == 6:
            circuit.cx(1, 3)
        getattr(circuit, gate)(angle, qubit)
    return circuit


def hardware_gradients(x, weights, upstream, readouts, shots, channels, rng):
    signs = 1 - 2 * (np.arange(2 ** len(readouts))[:, None] >> np.arange(len(readouts)) & 1)
    gradients = np.zeros((REPEATS, len(weights)))
    for sample, weighing in zip(x, upstream, strict=True):
        encoder = QuantumCircuit(4)
        for qubit, feature in enumerate(sample):
            encoder.ry(np.pi * feature, qubit)
        for index, (_, _, weight) in enumerate(ROTATIONS):
            for sign in (1, -1):
                angles = [
                    weights[w] + sign * np.pi / 2 * (i == index)
                    for i, (_, _, w) in enumerate(ROTATIONS)
                ]
                probabilities = oracle.evolve(
                    encoder.compose(layers(angles)), *channels
                ).probabilities(readouts)
                counts = rng.multinomial(shots, probabilities / probabilities.sum(), REPEATS)
                gradients[:, weight] += sign * counts @ signs @ weighing / shots / 2
    return gradients


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("shots", [1, 1024])
@pytest.mark.parametrize(
    ("noise", "route", "readouts", "batch"),
    [
        (NOISY, "network", [3], 4),
        (NOISY, "network", [3], 1),
        (NOISY, "network", [3, 1], 4),
        ("none", "statevector", [1, 3], 4),
        ("none", "pure", [3], 4),
    ],
)
def test_gradients_cannot_be_told_from_hardware(compiled, shots, noise, route, readouts, batch):
    rng, w = np.random.default_rng(shots), ParameterVector("w", 4)
    ansatz = qbench.Ansatz(layers([w[weight] for _, _, weight in ROTATIONS]), readouts)
    model = qbench.QCNN("angle", 4, ansatz=lambda n: ansatz, noise=noise)
    x, weights, upstream = (
        rng.random((batch, 4)),
        rng.normal(size=4),
        rng.normal(size=(batch, len(readouts))),
    )
    simulation = TorchBackend(
        model._classifier, Hardware(torch.float64), route=route, compiled=compiled
    ).load(model._encoder.encode(x), True, True)
    stack = torch.tensor(weights).expand(REPEATS, -1).clone().requires_grad_()
    z = simulation.expectations(
        stack, torch.arange(batch).expand(REPEATS, -1), Shots(shots, rng.spawn(REPEATS))
    )
    (ours,) = torch.autograd.grad((z * torch.tensor(upstream)).sum(), stack)
    channels = [oracle.depolarizing(0.02, 0.07)] if noise == NOISY else []
    theirs = hardware_gradients(x, weights, upstream, readouts, shots, channels, rng)
    assert stats.ks_2samp(ours.numpy().round(9), theirs.round(9)).pvalue.min() > 1e-4
    np.testing.assert_allclose(ours.std(0), theirs.std(0), rtol=0.07)


def test_trainable_encoders_get_the_shot_noise_of_each_sample():
    def scaled(n_features):
        x, v, circuit = ParameterVector("x", 1), ParameterVector("v", 1), QuantumCircuit(1)
        circuit.ry(v[0] * x[0], 0)
        return qbench.Encoding(circuit, weights=v)

    model = qbench.QCNN(scaled, 1, noise="none", shots=1024).double()
    x = np.linspace(0.2, 1, 8)[:, None]
    model.encoder_weights.data.fill_(1.3)
    draws = [
        torch.autograd.grad(model.expectations(x).sum(), model.encoder_weights)[0].item()
        for _ in range(600)
    ]
    mean, variance = -(x * np.sin(1.3 * x)).sum(), (x**2 * np.cos(1.3 * x) ** 2).sum() / 2048
    assert stats.kstest(draws, stats.norm(mean, variance**0.5).cdf).pvalue > 1e-3


def test_values_are_binomial_draws():
    model = qbench.QCNN("angle", 1, noise="none", shots=8)
    zeros = (1 + model.expectations(np.full((4000, 1), 1 / 3))[:, 0].detach().numpy()) * 4
    assert np.array_equal(zeros, zeros.round())
    observed = np.bincount(zeros.astype(int).clip(2), minlength=9)[2:]
    expected = np.diff([0, *stats.binom.cdf(range(2, 9), 8, 0.75)]) * 4000
    assert stats.chisquare(observed, expected).pvalue > 1e-3


def test_the_joint_shift_is_the_studys_equation():
    """For RY(t)·RY(t), shifting both gates at once gives 0 instead of −2·sin 2t."""

    def twice(n_qubits):
        circuit, t = QuantumCircuit(1), ParameterVector("t", 1)
        circuit.ry(t[0], [0, 0])
        return qbench.Ansatz(circuit, [0])

    model = qbench.QCNN("angle", 1, ansatz=twice, noise="none")
    simulation = TorchBackend(model._classifier, Hardware()).load(
        model._encoder.encode(np.zeros((1, 1)))
    )
    for joint, expected in ((True, 0), (False, -2 * np.sin(0.6))):
        _, pull_back = simulation.linearise(
            torch.tensor([[0.3]]), torch.zeros(1, 1, dtype=int), None, joint
        )
        assert pull_back(torch.ones(1, 1, 1)).item() == pytest.approx(expected, abs=1e-5)
