"""What every contender shares: the case, the timing loop and the output. It needs NumPy alone."""

import json
import re
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from importlib.metadata import version
from itertools import cycle
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

LEARNING_RATE = 0.05
# The logit is GAIN·a·z + OFFSET·b, where a starts at 1 and b at 0, and both are trained.
GAIN = 4.0
OFFSET = 2.0
STEADY_SECONDS = 2.0

# One training step of all models on `rows` [models, batch]. Once its work has finished, it returns
# <Z> [models, batch] and each model's loss gradient [models, weights], both before the update.
Step = Callable[[np.ndarray], tuple[Any, Any]]


@dataclass(frozen=True)
class Case:
    """One row of the benchmark, with the data and weights that all contenders start from."""

    encoder: str  # "angle", "hybrid", "amplitude" or "zz".
    ansatz: str  # "qcnn" or "deep".
    p1: float
    p2: float
    x: np.ndarray  # [samples, features] in [0, 1].
    y: np.ndarray  # [samples] in {0, 1}.
    weights: np.ndarray  # [models, weights].
    batches: np.ndarray  # [steps, models, batch] indices of samples.

    def save(self, path: str | Path) -> None:
        np.savez(path, **{field.name: getattr(self, field.name) for field in fields(self)})

    @classmethod
    def load(cls, path: str | Path) -> "Case":
        with np.load(path) as stored:
            return cls(**{key: v if v.ndim else v.item() for key, v in stored.items()})


@dataclass(frozen=True)
class Result:
    """What a contender measured. `values` and `gradients` are those of the first step."""

    method: str
    values: np.ndarray
    gradients: np.ndarray | None
    first_step_seconds: float
    step_seconds: float
    noiseless: bool = False  # The circuit ran without its noise.
    scaled: bool = False  # Times are scaled up from a sample, and `values` is `[:1, :sampled]`.


def measure(case: Case, set_up: Callable[[Case], Step], method: str) -> Result:
    """Time `set_up` together with the first step, then at least one steady step."""
    batches = cycle(case.batches)
    start = perf_counter()
    step = set_up(case)
    first = step(next(batches))
    first_step_seconds = perf_counter() - start
    values, gradients = (np.asarray(array).copy() for array in first)
    step_seconds = statistics.median(_steady_times(step, batches))
    return Result(method, values, gradients, first_step_seconds, step_seconds)


def report(result: Result, packages: Sequence[str]) -> None:
    """Print the result as one JSON line, with peak memory and the packages' versions."""
    versions = {package: version(package) for package in packages}
    line = asdict(result) | {"peak_bytes": _peak_bytes(), "versions": versions}
    print(json.dumps(line, default=np.ndarray.tolist))


def decline(reason: str) -> None:
    print(json.dumps({"declined": reason}))


def _steady_times(step: Step, batches: Iterator[np.ndarray]) -> Iterator[float]:
    deadline = perf_counter() + STEADY_SECONDS
    for rows in batches:
        start = perf_counter()
        step(rows)
        end = perf_counter()
        yield end - start
        if end > deadline:
            return


def _peak_bytes() -> int:
    # Not `ru_maxrss`, which starts from the peak of the process that launched this one.
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(kibibytes)
