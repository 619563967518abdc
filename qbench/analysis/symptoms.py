"""Signs that a comparison means less than it seems to."""

import numpy as np

from qbench.analysis.claims import Group
from qbench.analysis.intervals import Estimate
from qbench.analysis.series import Series

CEILING = 0.97
STILL_FALLING = 0.03  # Of the loss, over the last quarter of the epochs.
UNBALANCED = 1.2  # The commonest class's share, over an equal share.


def too_easy(group: Group) -> bool:
    """Whether two or more encoders are so near 100% that little is left to tell them by."""
    return sum(series.accuracy.mean >= CEILING for series in group.encoders) >= 2


def at_chance(accuracy: Estimate, majority_rate: float) -> bool:
    return accuracy.low <= majority_rate


def unbalanced(series: Series) -> bool:
    return series.majority_rate * len(series.runs[0].class_names) > UNBALANCED


def mean_curve(series: Series, quantity: str) -> np.ndarray:
    """A field of `Epoch`, averaged over the seeds. It is NaN where it was not recorded."""
    epochs = min(len(run.curve) for run in series.runs)
    values = [[getattr(epoch, quantity) for epoch in run.curve[:epochs]] for run in series.runs]
    return np.array(values, dtype=float).mean(axis=0)


def unconverged(series: Series) -> bool:
    """Whether training ended with both losses still falling. One epoch cannot show otherwise."""
    losses = [mean_curve(series, quantity) for quantity in ("loss", "validation_loss")]
    epochs = len(losses[0])
    if epochs < 2:
        return epochs == 1
    window = max(1, epochs // 4)
    return all(
        loss[-window:].mean() < (1 - STILL_FALLING) * loss[-2 * window : -window].mean()
        for loss in losses
    )
