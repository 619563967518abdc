"""A training step after the circuit. As torch calls, it would take longer than the circuit."""

import numpy as np

from qbench.engine.jit import compiled

_MOMENTUM, _SECOND_MOMENTUM, _EPSILON = 0.9, 0.999, 1e-8


@compiled
def head_slopes(
    values: np.ndarray, labels: np.ndarray, parameters: np.ndarray, classes: int, gain: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `logits` of these Z values, and the mean cross-entropy's gradient by both their sources.

    The gradient by the parameters has the head's part alone.
    """
    models, samples, readouts = values.shape
    scores = np.empty((models, samples, classes), values.dtype)
    by_values, by_parameters = np.zeros_like(values), np.zeros_like(parameters)
    bias = parameters.shape[1] - classes
    matrix, odds = bias - readouts * classes, np.empty(classes, values.dtype)
    for model in range(models):
        own, gradient = parameters[model], by_parameters[model]
        for sample in range(samples):
            highest, total = -np.inf, 0.0
            for label in range(classes):
                score = own[bias + label]
                for readout in range(readouts):
                    score += (
                        values[model, sample, readout] * own[matrix + readout * classes + label]
                    )
                scores[model, sample, label] = gain * score
                highest = max(highest, scores[model, sample, label])
            for label in range(classes):
                odds[label] = scores[model, sample, label] - highest
                odds[label] = np.exp(odds[label])
                total += odds[label]
            for label in range(classes):
                slope = (odds[label] / total - (label == labels[model, sample])) * (gain / samples)
                gradient[bias + label] += slope
                for readout in range(readouts):
                    place = matrix + readout * classes + label
                    gradient[place] += slope * values[model, sample, readout]
                    by_values[model, sample, readout] += slope * own[place]
    return scores, by_values, by_parameters


@compiled
def adam_step(
    parameters: np.ndarray,
    averages: np.ndarray,
    gradient: np.ndarray,
    rates: np.ndarray,
    share: float,
    step: int,
) -> None:
    """Each model has its own rate, of which it takes this share."""
    first_bias, second_bias = 1 - _MOMENTUM**step, 1 - _SECOND_MOMENTUM**step
    for model in range(len(parameters)):
        rate, means, squares = (
            share * rates[model] / first_bias,
            averages[0, model],
            averages[1, model],
        )
        for index in range(parameters.shape[1]):
            slope = gradient[model, index]
            means[index] += (1 - _MOMENTUM) * (slope - means[index])
            squares[index] += (1 - _SECOND_MOMENTUM) * (slope * slope - squares[index])
            spread = np.sqrt(squares[index] / second_bias) + _EPSILON
            parameters[model, index] -= rate * means[index] / spread
