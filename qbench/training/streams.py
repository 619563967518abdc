"""A seed's random streams: one for each purpose, whatever else is in the run."""

from typing import Literal, get_args

import numpy as np

Purpose = Literal[
    "weights", "head", "batches", "training", "validation", "test", "labels", "test curve"
]


def stream(seed: int, purpose: Purpose) -> np.random.Generator:
    return np.random.default_rng([seed, get_args(Purpose).index(purpose)])
