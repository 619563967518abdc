"""Runs of gates on one pair of qubits, so that a tensor network has one node for each run."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import count

from circuits import Gate


@dataclass
class Block:
    qubits: tuple[int, ...]
    gates: list[Gate]

    @property
    def angles(self) -> tuple[int, ...]:
        return tuple(gate.angle for gate in self.gates if gate.angle is not None)

    @property
    def pattern(self) -> tuple[Gate, ...]:
        """The gates with qubits and angles numbered from 0, which equal blocks have in common."""
        angles = count()
        return tuple(
            Gate(
                gate.name,
                tuple(map(self.qubits.index, gate.qubits)),
                None if gate.angle is None else next(angles),
            )
            for gate in self.gates
        )


def fuse(gates: list[Gate]) -> list[Block]:
    """One-qubit gates join the next CX on their qubit, and CX gates in a row share a block."""
    blocks: list[Block] = []
    waiting: dict[int, list[Gate]] = defaultdict(list)
    for gate in gates:
        if gate.name != "cx":
            waiting[gate.qubits[0]].append(gate)
            continue
        pair = tuple(sorted(gate.qubits))
        if not blocks or blocks[-1].qubits != pair:
            blocks.append(Block(pair, []))
        blocks[-1].gates += [*waiting.pop(pair[0], []), *waiting.pop(pair[1], []), gate]
    return blocks + [Block((qubit,), rest) for qubit, rest in waiting.items()]
