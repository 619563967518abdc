"""The head, the loss and Adam, for the peers that give <Z> and its Jacobian as NumPy arrays."""

from collections.abc import Callable
from itertools import count

import numpy as np
from circuits import Gate
from harness import GAIN, LEARNING_RATE, OFFSET, Case, Step
from scipy.special import expit

# From one model's weights and its batch to <Z> [batch] and its Jacobian [batch, weights].
Differentiate = Callable[[np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def sharing_matrix(ansatz: list[Gate]) -> np.ndarray:
    """[rotations, weights]: it gives each rotation its weight, and sums their derivatives."""
    indices = [gate.angle for gate in ansatz if gate.angle is not None]
    return np.eye(max(indices) + 1)[indices]


def training_step(case: Case, differentiate: Differentiate) -> Step:
    parameters = np.hstack([case.weights, np.tile([1.0, 0.0], (len(case.weights), 1))])
    adam = _adam(parameters)

    def step(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        weights, a, b = np.split(parameters, [-2, -1], axis=1)
        z, jacobian = map(np.array, zip(*map(differentiate, weights, rows), strict=True))
        by_logit = (expit(GAIN * a * z + OFFSET * b) - case.y[rows]) / rows.shape[1]
        by_weights = GAIN * a * np.einsum("mb,mbw->mw", by_logit, jacobian)
        by_a, by_b = GAIN * (by_logit * z).sum(axis=1), OFFSET * by_logit.sum(axis=1)
        adam(np.column_stack([by_weights, by_a, by_b]))
        return z, by_weights

    return step


def _adam(parameters: np.ndarray) -> Callable[[np.ndarray], None]:
    mean, square = np.zeros((2, *parameters.shape))
    steps = count(1)

    def update(gradients: np.ndarray) -> None:
        t = next(steps)
        mean[:] = 0.9 * mean + 0.1 * gradients
        square[:] = 0.999 * square + 0.001 * gradients**2
        spread = np.sqrt(square / (1 - 0.999**t)) + 1e-8
        parameters[:] -= LEARNING_RATE * mean / (1 - 0.9**t) / spread

    return update
