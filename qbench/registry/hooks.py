"""The four hooks that plugins implement."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import pluggy

Factory = Callable[..., Any]
Kind = Literal["encoder", "dataset", "noise", "ansatz"]

HOOKS: dict[Kind, str] = {
    "encoder": "qbench_encoders",
    "dataset": "qbench_datasets",
    "noise": "qbench_noise_models",
    "ansatz": "qbench_ansatzes",
}

hookspec = pluggy.HookspecMarker("qbench")


@hookspec
def qbench_encoders() -> Mapping[str, Factory] | None:
    """Factories from `n_features` to a circuit, an `Encoding`, or a function of one sample."""


@hookspec
def qbench_datasets() -> Mapping[str, Factory] | None:
    """Factories of a `Dataset`."""


@hookspec
def qbench_noise_models() -> Mapping[str, Factory] | None:
    """Factories of an Aer `NoiseModel` or a `Noise`."""


@hookspec
def qbench_ansatzes() -> Mapping[str, Factory] | None:
    """Factories from `n_qubits` to an `Ansatz`."""
