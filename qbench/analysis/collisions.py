"""Which changes to the features leave an encoder's state as it was."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from qiskit.circuit import QuantumCircuit

from qbench.circuits.channels import no_noise
from qbench.circuits.classifier import Classifier, build_classifier
from qbench.circuits.encoder import Encoder, Samples, typical_sample
from qbench.circuits.lowering import expand
from qbench.circuits.parts import Ansatz
from qbench.engine.backend import Hardware
from qbench.engine.states import ProductStates, encoded_states
from qbench.engine.torch_backend import TorchBackend
from qbench.errors import UnsupportedError

SAME_STATE = 1e-11  # Infidelity.
_AMPLITUDES_AT_ONCE = 2**21


@dataclass(frozen=True)
class StateProbe:
    """An encoder's noiseless states, with its weights, if it has any, at fixed random values."""

    encoder: Encoder

    @cached_property
    def _alone(self) -> Classifier:
        nothing = Ansatz(QuantumCircuit(self.encoder.circuit.num_qubits), [0])
        return build_classifier(self.encoder, nothing, no_noise())

    @cached_property
    def widths(self) -> list[int]:
        """The sizes of the groups of entangled qubits, for a typical sample."""
        return list(map(len, self.states(typical_sample(self.encoder.n_features)[None]).groups))

    def require_finite_angles(self, *batches: Samples) -> None:
        backend = TorchBackend(self._alone, Hardware())
        for samples in batches:
            backend.data_angles(samples)

    def states(self, x: np.ndarray) -> ProductStates:
        weights = np.random.default_rng(0).normal(0, 0.5, len(self._alone.weights))
        return encoded_states(self._alone, self.encoder.encode(x), weights)

    def same(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Whether two arrays of samples give the same states, row by row."""
        step = max(1, _AMPLITUDES_AT_ONCE // sum(2**width for width in self.widths))
        verdicts = []
        for start in range(0, len(first), step):
            both = np.vstack([first[start : start + step], second[start : start + step]])
            distinct, rows = np.unique(both, axis=0, return_inverse=True)
            verdicts.append(self.states(distinct).infidelities(*np.split(rows, 2)) < SAME_STATE)
        return np.concatenate(verdicts)


def require_data_to_survive(encoder: Encoder) -> None:
    """Refuse to remove an encoder's entangling gates if it has none, or would lose data."""
    x = np.random.default_rng(0).uniform(0.1, 0.9, (1, encoder.n_features))
    samples = encoder.encode(x)
    circuit = samples.circuits[0] if samples.circuits else encoder.circuit
    if encoder.state is None and not expand(circuit).num_nonlocal_gates():
        raise UnsupportedError("The encoder has no entangling gates to remove.")
    # A product state holds two numbers per qubit; the data survives if it moves in as many ways.
    if encoder.state is None and encoder.n_features <= 2 * circuit.num_qubits:
        states = StateProbe(encoder.disentangled()).states(
            np.vstack([x, x + 1e-7 * np.eye(encoder.n_features)])
        )
        marginals = np.hstack(
            [states.marginal(q).reshape(len(x[0]) + 1, -1) for q in range(circuit.num_qubits)]
        )
        slopes = (marginals[1:] - marginals[0]) / 1e-7
        if (
            np.linalg.matrix_rank(np.hstack([slopes.real, slopes.imag]), tol=1e-4)
            == encoder.n_features
        ):
            return
    raise UnsupportedError("Without its entangling gates the encoder would lose data.")
