"""Whether an encoder repeats itself, and whether the engine and Aer agree on its model."""

from collections.abc import Iterator

import numpy as np
import torch

from qbench.analysis.check_result import Finding
from qbench.analysis.diagnostics import AER_SAMPLES, Subject, aer_difference
from qbench.circuits.channels import no_noise
from qbench.circuits.classifier import Classifier, circuit_digest
from qbench.circuits.encoder import Encoder, Samples
from qbench.engine.backend import Hardware
from qbench.engine.torch_backend import TorchBackend
from qbench.errors import UnsupportedError
from qbench.training.loop import Regimen
from qbench.training.parameters import Shape

REPEATS, AER = "Deterministic", "Agrees with Aer"
AER_TOLERANCE = 1e-6
_REPETITIONS = 3


def repeats_itself(builds: list[Encoder], x: np.ndarray) -> Iterator[Finding]:
    """`builds` come from calls of one factory with the same arguments."""
    first = builds[0]
    samples = first.encode(x)
    if not all(samples.same_as(first.encode(x)) for _ in range(_REPETITIONS)):
        yield Finding(REPEATS, "fault", "Encoding the same samples again gives other circuits.")
    elif not all(_alone_as_in(samples, first, x, row) for row in range(len(x))):
        yield Finding(
            REPEATS,
            "fault",
            "A sample's encoding depends on the rest of its batch, which leaks test data. Fit "
            "statistics on the factory's `train` argument.",
        )
    elif len({circuit_digest(build.circuit, no_noise()) for build in builds}) > 1 or not all(
        samples.same_as(build.encode(x)) for build in builds[1:]
    ):
        yield Finding(
            REPEATS,
            "fault",
            "Calling the factory again gives another encoder. Draw random numbers from its `seed` "
            "argument.",
        )
    else:
        yield Finding(REPEATS, "passed", "Building and encoding again give the same circuits.")


def _alone_as_in(samples: Samples, encoder: Encoder, x: np.ndarray, row: int) -> bool:
    return samples.take(np.array([row])).same_as(encoder.encode(x[[row]]))


def agrees_with_aer(noisy: Classifier, quiet: Classifier, samples: Samples) -> Iterator[Finding]:
    """Where Aer cannot hold the noisy state, the noiseless one is still compared."""
    try:
        yield _compared(noisy, samples, "")
    except UnsupportedError as error:
        if noisy.fingerprint == quiet.fingerprint:
            raise
        try:
            without_noise = _compared(quiet, samples, "Without noise, ")
        except UnsupportedError:
            raise error from None
        yield without_noise
        yield Finding(AER, "not made", f"With noise: {error}")


def _compared(classifier: Classifier, samples: Samples, condition: str) -> Finding:
    shape = Shape(len(classifier.weights), len(classifier.readouts), 2)
    backend = TorchBackend(classifier, Hardware(torch.float64))
    gaps = []
    for start in range(0, len(samples), AER_SAMPLES):
        some = samples.take(np.arange(len(samples))[start : start + AER_SAMPLES])
        labels, parameters = np.zeros(len(some), int), shape.initial(start).double()
        subject = Subject(classifier, some, labels, parameters, shape, Regimen(1, 1, 1), backend)
        gaps.append(aer_difference(subject))
    gap = float(np.max(gaps))
    message = f"{condition}⟨Z⟩ differs from Aer's by up to {gap:.0e}."
    return Finding(AER, "passed" if gap < AER_TOLERANCE else "fault", message)
