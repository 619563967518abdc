"""The benchmark's circuits as plain gate lists, which each peer replays in its own library."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from harness import Case


@dataclass(frozen=True)
class Gate:
    name: str  # "h", "p", "ry", "rz" or "cx".
    qubits: tuple[int, ...]
    angle: int | None = None  # An index into a sample's angles, or into a model's weights.


@dataclass(frozen=True)
class Encoder:
    n_qubits: int
    gates: list[Gate]
    angles: np.ndarray  # [samples, angles].


@dataclass(frozen=True)
class Circuit:
    """An encoder and an ansatz. The last qubit survives the pooling and is read out."""

    encoder: Encoder
    ansatz: list[Gate]

    @property
    def n_qubits(self) -> int:
        return self.encoder.n_qubits

    @property
    def readout(self) -> int:
        return self.n_qubits - 1


def build_circuit(case: Case) -> Circuit:
    encoders = {"angle": _angle, "hybrid": _hybrid, "amplitude": _amplitude, "zz": _zz}
    encoder = encoders[case.encoder](case.x.astype(float))
    ansatz = {"qcnn": _qcnn, "deep": _deep}[case.ansatz]
    return Circuit(encoder, list(ansatz(encoder.n_qubits)))


def pairs_by_level(n_qubits: int) -> Iterator[list[tuple[int, int]]]:
    """Each level's pairs (dropped, kept). An unpaired last qubit moves up untouched."""
    active = list(range(n_qubits))
    while len(active) > 1:
        pairs = list(zip(active[::2], active[1::2], strict=False))
        yield pairs
        active = [kept for _, kept in pairs] + active[2 * len(pairs) :]


def _qcnn(n_qubits: int) -> Iterator[Gate]:
    for level, pairs in enumerate(pairs_by_level(n_qubits)):
        for a, b in pairs:
            weights = count(8 * level)
            for control_and_target in (b, a), (a, b):
                yield from _rotations(("rz", "ry"), (a, b), weights)
                yield Gate("cx", control_and_target)


def _deep(n_qubits: int) -> Iterator[Gate]:
    weights = count()
    for pairs in pairs_by_level(n_qubits):
        for a, b in pairs:
            cx = Gate("cx", (a, b))
            for _ in range(2):
                yield from _rotations(("ry", "rz"), (a, b), weights)
                yield from (cx, cx, Gate("rz", (b,), next(weights)), cx)
            yield cx


def _rotations(
    names: tuple[str, ...], qubits: tuple[int, ...], angles: Iterator[int]
) -> list[Gate]:
    return [Gate(name, (qubit,), next(angles)) for qubit in qubits for name in names]


def _angle(x: np.ndarray) -> Encoder:
    n = x.shape[1]
    return Encoder(n, _rotations(("ry",), tuple(range(n)), count()), np.pi * x)


def _hybrid(x: np.ndarray) -> Encoder:
    """The features must fill whole layers."""
    n = min(8, x.shape[1] // 2)
    features = count()
    gates = []
    for _ in range(x.shape[1] // (2 * n)):
        gates += _rotations(("ry", "rz"), tuple(range(n)), features)
        gates += [Gate("cx", (qubit, (qubit + 1) % n)) for qubit in range(n)]
    angles = np.pi * x
    angles[:, ::2] = np.pi / 4 + angles[:, ::2] / 2
    return Encoder(n, gates, angles)


def _amplitude(x: np.ndarray) -> Encoder:
    """Uniformly controlled RY gates in Gray-code order. The features number a power of two."""
    n = x.shape[1].bit_length() - 1
    angles = count()
    gates = []
    for n_controls, target in enumerate(reversed(range(n))):
        for i in range(1, 2**n_controls + 1):
            gates.append(Gate("ry", (target,), next(angles)))
            if n_controls:
                trailing_zeros = (i & -i).bit_length() - 1
                control = target + 1 + min(trailing_zeros, n_controls - 1)
                gates.append(Gate("cx", (control, target)))
    return Encoder(n, gates, np.hstack([_gray_angles(x, n_controls) for n_controls in range(n)]))


def _gray_angles(x: np.ndarray, n_controls: int) -> np.ndarray:
    states = np.arange(2**n_controls)
    halves = np.linalg.norm(x.reshape(len(x), len(states), 2, -1), axis=-1)
    per_state = 2 * np.arctan2(halves[..., 1], halves[..., 0])
    signs = (-1.0) ** np.bitwise_count(states[:, None] & (states ^ (states >> 1)))
    return per_state @ signs / len(states)


def _zz(x: np.ndarray) -> Encoder:
    """Qiskit's `zz_feature_map` with two repetitions and linear entanglement."""
    n = x.shape[1]
    gates = [Gate("h", (qubit,)) for qubit in range(n)]
    gates += _rotations(("p",), tuple(range(n)), count())
    for qubit in range(n - 1):
        cx = Gate("cx", (qubit, qubit + 1))
        gates += [cx, Gate("p", (qubit + 1,), n + qubit), cx]
    return Encoder(n, 2 * gates, 2 * np.hstack([x, (np.pi - x[:, :-1]) * (np.pi - x[:, 1:])]))
