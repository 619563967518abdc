"""A run's identity: a hash of all that decides its result, and of nothing else."""

import hashlib
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from platform import python_version
from typing import Any

import numpy as np

from qbench import __version__

# Raise it with any change to the engine, the training or the baselines that alters results.
ENGINE_VERSION = 2


def digest(*parts: Any) -> str:
    """Arrays count by their contents, and everything else by its `repr`."""
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hashed.update(f"{part.dtype}{part.shape}".encode())
            hashed.update(np.ascontiguousarray(part).tobytes())
        else:
            hashed.update(f"{part!r};".encode())
    return hashed.hexdigest()[:32]


def run_id(seed: int, ingredients: Iterable[Any]) -> str:
    return digest(ENGINE_VERSION, seed, *ingredients)


@cache
def versions() -> dict[str, str]:
    libraries = {
        name: version(name)
        for name in ("torch", "qiskit", "qiskit-aer", "numba", "numpy", "scikit-learn")
    }
    return {
        "qbench": __version__,
        "engine": str(ENGINE_VERSION),
        "python": python_version(),
        **libraries,
    }
