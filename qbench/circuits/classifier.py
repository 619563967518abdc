"""An encoder and an ansatz, lowered once under a noise model: what is simulated and counted."""

import hashlib
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from qiskit.circuit import Parameter, ParameterVector, QuantumCircuit

from qbench.circuits.channels import Channels, Qubits
from qbench.circuits.encoder import Encoder, Samples, in_natural_order, renamed, typical_sample
from qbench.circuits.lowering import ONE_QUBIT_GATES, indexed, lower
from qbench.circuits.parts import Ansatz
from qbench.circuits.routing import route
from qbench.errors import QbenchError, QbenchWarning, UnsupportedError
from qbench.limits import require_within_limit
from qbench.registry.choice import Choice


@dataclass(frozen=True)
class Classifier:
    """The quantum part of a model. A sample's own state or circuit comes before `circuit`."""

    circuit: QuantumCircuit
    readouts: Qubits
    channels: Channels
    inputs: Sequence[Parameter]
    weights: Sequence[Parameter]  # The ansatz's, then the encoder's.
    n_encoder_weights: int
    encoder_circuit: QuantumCircuit  # Lowered, and not routed.

    def at_strength(self, strength: float) -> "Classifier":
        return replace(self, channels=self.channels.scaled(strength))

    def sample_circuit(self, samples: Samples, row: int) -> QuantumCircuit:
        """What comes before `circuit` for this sample."""
        if samples.circuits is not None:
            return lower(samples.circuits[row], self.channels)
        prefix = QuantumCircuit(self.circuit.num_qubits)
        if samples.states is not None:
            prefix.initialize(samples.states[row])
        return prefix

    def bound(self, samples: Samples, row: int, weights: np.ndarray) -> QuantumCircuit:
        values = [*samples.values[row], *weights]
        binding = dict(zip([*self.inputs, *self.weights], map(float, values), strict=True))
        body = self.circuit.assign_parameters(binding, strict=False)
        return self.sample_circuit(samples, row).compose(body)

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(circuit_digest(self.circuit, self.channels))
        digest.update(repr((self.readouts, len(self.weights), self.n_encoder_weights)).encode())
        for qubit in self.readouts:
            digest.update(_rounded(self.channels.readout(qubit)))
        return digest.hexdigest()

    @cached_property
    def noise_level(self) -> float:
        """The mean infidelity of gates and readouts, which puts noise models in order."""
        channels = [self.channels.after(gate, qubits) for gate, qubits in indexed(self.circuit)]
        errors = [0.0 if ptm is None else 1 - np.trace(ptm) / len(ptm) for ptm in channels]
        readouts = [self.channels.readout(qubit)[:, 3] for qubit in self.readouts]
        return float(np.mean([*errors, *((1 - zero + one) / 2 for zero, one in readouts)]))


def circuit_digest(circuit: QuantumCircuit, channels: Channels) -> bytes:
    """A hash of the gates, their angles and their noise."""
    digest = hashlib.sha256(str(circuit.num_qubits).encode())
    seen: dict[int, bytes] = {id(None): b""}
    for gate, qubits in indexed(circuit):
        channel = channels.after(gate, qubits)
        if channel is not None and id(channel) not in seen:
            seen[id(channel)] = hashlib.sha256(_rounded(channel)).digest()
        digest.update(f"{gate.name}{qubits}{list(map(str, gate.params))}".encode())
        digest.update(seen[id(channel)])
    return digest.digest()


def _rounded(matrix: np.ndarray) -> bytes:
    return (matrix.round(12) + 0.0).tobytes()


def build_ansatz(choice: Choice, n_qubits: int, n_classes: int) -> Ansatz:
    """Call an ansatz's factory. Its `readouts` option, if unset, is ⌈log₂ classes⌉."""
    if choice.takes("readouts") and choice.options.get("readouts") is None:
        choice = choice.with_options(readouts=max(1, (n_classes - 1).bit_length()))
    ansatz = choice.build(n_qubits)
    if not isinstance(ansatz, Ansatz) or not isinstance(ansatz.circuit, QuantumCircuit):
        found = type(ansatz).__name__
        raise QbenchError(f"The {choice.owner} returned {found}, not a qbench.Ansatz of a circuit.")
    if ansatz.circuit.num_qubits != n_qubits:
        found = ansatz.circuit.num_qubits
        raise QbenchError(f"The {choice.owner} was asked for {n_qubits} qubits and has {found}.")
    readouts = list(ansatz.readouts)
    if not readouts or len(set(readouts) & set(range(n_qubits))) != len(readouts):
        raise QbenchError(
            f"The {choice.owner} has readouts {readouts}; they must be distinct qubits from 0 to "
            f"{n_qubits - 1}."
        )
    require_within_limit("readouts", len(readouts))
    return ansatz


def build_classifier(encoder: Encoder, ansatz: Ansatz, channels: Channels) -> Classifier:
    trained = in_natural_order(ansatz.circuit.parameters)
    weights = ParameterVector("w", len(trained))
    body = renamed(ansatz.circuit, dict(zip(trained, weights, strict=True)))
    encoder_circuit = lower(encoder.circuit, channels)
    circuit = encoder_circuit.compose(lower(body, channels))
    readouts = tuple(map(int, ansatz.readouts))
    if channels.target is not None:
        if encoder.state or encoder.per_sample:
            raise UnsupportedError(
                f"The {encoder.owner} has no single circuit that could be routed to a device. "
                "Give it gates with parameters, through qbench.Encoding(circuit, angles=...)."
            )
        circuit, readouts = route(circuit, readouts, channels.target)
    classifier = Classifier(
        circuit,
        readouts,
        channels,
        encoder.inputs,
        [*weights, *encoder.weights],
        len(encoder.weights),
        encoder_circuit,
    )
    probe = typical_sample(encoder.n_features)[None]
    own = classifier.sample_circuit(encoder.encode(probe), 0) if encoder.per_sample else None
    _require_noise_to_arrive(own.compose(circuit) if own else circuit, readouts, channels)
    return classifier


def _require_noise_to_arrive(circuit: QuantumCircuit, readouts: Qubits, channels: Channels) -> None:
    gates = [(gate.name, qubits) for gate, qubits in indexed(circuit)]
    quiet = Counter(name for name, qubits in gates if channels.site(name, qubits) is None)
    reads_wrongly = any(not np.allclose(channels.readout(q)[0], [0.5, 0, 0, 0.5]) for q in readouts)
    has_errors = channels.sites or channels.has_readout_error
    if has_errors and quiet.total() == len(gates) and not reads_wrongly:
        noisy = ", ".join(sorted({name for name, _ in channels.sites})) or "readout"
        raise UnsupportedError(
            f"The noise model's errors (on {noisy}) would reach no gate or readout of this "
            f"circuit, which has {', '.join(sorted(quiet))} and reads qubits {list(readouts)}."
        )
    if channels.target is not None:
        return
    if channels.describes_device and quiet.keys() - {"rz"}:
        raise UnsupportedError(
            "This noise model is a device's, and has no errors for some gates of the circuit "
            f"({', '.join(sorted(quiet.keys() - {'rz'}))}) on the qubits where they stand. Pass "
            "qbench.Noise(model, backend.target), so that the circuit is routed to the device."
        )
    noisy_kinds = {name in ONE_QUBIT_GATES for name in channels.noisy_gates}
    missed = [
        f"{count} {name}"
        for name, count in sorted(quiet.items())
        if name not in ("rz", "delay") and (name in ONE_QUBIT_GATES) in noisy_kinds
    ]
    if missed:
        message = f"The noise model leaves some gates without noise: {', '.join(missed)}."
        warnings.warn(message, QbenchWarning, stacklevel=2)
