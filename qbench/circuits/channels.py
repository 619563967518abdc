"""The channel that a noise model puts after each gate, and its readout errors."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property, reduce

import numpy as np
from qiskit.circuit import CircuitInstruction, Delay, Instruction, QuantumCircuit
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import PTM, Kraus, SuperOp
from qiskit_aer.noise import NoiseModel, QuantumError, ReadoutError, thermal_relaxation_error
from qiskit_aer.utils import insert_noise

from qbench.circuits.parts import Noise
from qbench.errors import QbenchError

STANDARD_GATES = get_standard_gate_name_mapping()
_SECONDS = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "ps": 1e-12}

Qubits = tuple[int, ...]
Site = tuple[str, Qubits | None]  # A gate's name and qubits; None stands for all other qubits.


class Channels:
    """A noise model's errors as Pauli transfer matrices, in Qiskit's qubit order.

    Every error happens with probability `strength`, so 0 is no noise and 1 is the model itself.
    """

    def __init__(self, noise: Noise | NoiseModel, strength: float = 1.0) -> None:
        noise = Noise(noise) if isinstance(noise, NoiseModel) else noise
        if not isinstance(noise, Noise) or not isinstance(noise.model, NoiseModel):
            found = type(noise).__name__
            raise QbenchError(f"Noise must be an Aer NoiseModel or a qbench.Noise, not {found}.")
        self.noise, self.target, self.strength = noise, noise.target, strength
        self.sites: set[Site] = set()
        self._confusions: dict[int | None, np.ndarray] = {}
        self._matrices: dict[tuple, np.ndarray] = {}
        for error in noise.model.to_dict()["errors"]:
            self._register(error)

    def scaled(self, strength: float) -> "Channels":
        return self if strength == self.strength else Channels(self.noise, strength)

    @cached_property
    def noisy_gates(self) -> set[str]:
        return {name for name, _ in self.sites} - {"measure", "reset", "delay"}

    @property
    def has_readout_error(self) -> bool:
        return bool(self._confusions) or any(name == "measure" for name, _ in self.sites)

    @property
    def describes_device(self) -> bool:
        """Whether Aer made the model from a backend. It has no public way to tell."""
        return bool(getattr(self.noise.model, "_custom_noise_passes", ()))

    def site(self, name: str, qubits: Qubits) -> Site | None:
        """The error that applies. As in Aer, one on these qubits replaces one on all qubits."""
        return next((site for site in ((name, qubits), (name, None)) if site in self.sites), None)

    def after(self, gate: CircuitInstruction, qubits: Qubits) -> np.ndarray | None:
        """The channel that follows a gate. Equal sites give the very same array."""
        site = self.site(gate.name, qubits)
        if site is None and gate.name == "delay":
            return self._idle(gate.operation, qubits[0])
        return self._channel(site) if site and self.strength else None

    def readout(self, qubit: int) -> np.ndarray:
        """From a qubit's Pauli components to the probabilities of reading 0 and 1, `[2, 4]`."""
        projectors = np.array([[0.5, 0, 0, 0.5], [0.5, 0, 0, -0.5]])
        if (channel := self.before_measuring(qubit)) is not None:
            projectors = projectors @ channel
        return self.confusion([qubit]).T @ projectors

    def before_measuring(self, qubit: int) -> np.ndarray | None:
        site = self.site("measure", (qubit,))
        return self._channel(site) if site else None

    def confusion(self, qubits: Sequence[int]) -> np.ndarray:
        """The probability of reading each column given each row; the first qubit is bit 0."""
        default = self._confusions.get(None, np.eye(2))
        matrices = [self._weaken(self._confusions.get(qubit, default)) for qubit in qubits]
        return reduce(np.kron, reversed(matrices))

    def aer_model(self) -> NoiseModel:
        """The model at this strength. Idle noise is left to `after`."""
        if self.strength == 1:
            return self.noise.model
        model = NoiseModel()
        for name, qubits in sorted(self.sites, key=lambda site: (site[1] is not None, str(site))):
            error = quantum_error(self._channel((name, qubits)))
            if qubits is None:
                model.add_all_qubit_quantum_error(error, name)
            else:
                model.add_quantum_error(error, name, qubits, warnings=False)
        for qubit, confusion in self._confusions.items():
            if qubit is None:
                model.add_all_qubit_readout_error(ReadoutError(self._weaken(confusion)), False)
            else:
                model.add_readout_error(ReadoutError(self._weaken(confusion)), [qubit], False)
        return model

    def _register(self, error: dict) -> None:
        places = [qubits and tuple(qubits) for qubits in error.get("gate_qubits", [None])]
        if error["type"] == "roerror":
            if len(error["probabilities"]) > 2:
                raise QbenchError(
                    "The noise model has a readout error on several qubits at once, which Aer "
                    "never applies, as qubits are measured one by one. Give one for each qubit."
                )
            confusion = np.array(error["probabilities"])
            self._confusions |= {qubits[0] if qubits else None: confusion for qubits in places}
            return
        for name in error["operations"]:
            if name not in STANDARD_GATES and name not in ("unitary", "initialize"):
                raise QbenchError(
                    f"The noise model has an error on {name!r}, which is no standard gate, so it "
                    "would reach no gate. Gate names are lower case, and labels are ignored."
                )
            self.sites |= {(name, qubits) for qubits in places}

    def _channel(self, site: Site) -> np.ndarray:
        if site not in self._matrices:
            name, qubits = site
            gate = Delay(1) if name == "delay" else at_zero(name)
            qubits = qubits or tuple(self._unlisted_qubits(gate.num_qubits))
            probe = QuantumCircuit(max(qubits) + 1, gate.num_clbits)
            probe.append(gate, qubits, probe.clbits)
            error = insert_noise(probe, self.noise.model).data[-1].operation
            self._matrices[site] = self._weaken(PTM(SuperOp(error)).data.real)
        return self._matrices[site]

    def _unlisted_qubits(self, count: int) -> Iterator[int]:
        first = 1 + max((max(qubits) for _, qubits in self.sites if qubits), default=-1)
        return iter(range(first, first + count))

    def _idle(self, delay: Delay, qubit: int) -> np.ndarray | None:
        if self.target is None or not self.target.qubit_properties or not self.strength:
            return None
        seconds = delay.duration * _SECONDS.get(delay.unit, self.target.dt)
        if (qubit, seconds) not in self._matrices:
            properties = self.target.qubit_properties[qubit]
            t1 = properties.t1 or np.inf
            error = thermal_relaxation_error(t1, min(properties.t2 or np.inf, 2 * t1), seconds)
            self._matrices[qubit, seconds] = self._weaken(PTM(error.to_quantumchannel()).data.real)
        return self._matrices[qubit, seconds]

    def _weaken(self, matrix: np.ndarray) -> np.ndarray:
        return self.strength * matrix + (1 - self.strength) * np.eye(len(matrix))


@cache
def no_noise() -> Channels:
    return Channels(NoiseModel())


@cache
def at_zero(name: str) -> Instruction:
    """A standard gate with all its angles at zero."""
    gate = STANDARD_GATES[name]
    return gate.base_class(*[0.0] * len(gate.params))


def quantum_error(transfer: np.ndarray) -> QuantumError:
    return QuantumError(Kraus(PTM(transfer)))
