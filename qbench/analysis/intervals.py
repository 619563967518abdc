"""Intervals that cover both the seeds and the finite test set.

The two sources add in quadrature, each with its own quantile (Banerjee, 1961). Unlike Welch's
pooled degrees of freedom, this stays valid with few seeds and far out in the tails, where a
correction for hundreds of claims has to work.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import hypot, sqrt

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

from qbench.data.splits import N_FOLDS

ERROR_RATE = 0.05
POWER = 0.8


@dataclass(frozen=True)
class Marks:
    """Which test samples one model got right."""

    samples: np.ndarray
    correct: np.ndarray
    fold: int | None = None


@dataclass(frozen=True)
class Tally:
    """A mean over seeds and samples, with what each of them adds to its error."""

    by_seed: np.ndarray
    by_sample: np.ndarray  # Each sample's deviation from the mean, times its weight in the mean.
    samples: float  # Kish's effective count: fewer than were tested if seeds favour some folds.
    folds: int

    def __sub__(self, other: "Tally") -> "Tally":
        by_seed, by_sample = self.by_seed - other.by_seed, self.by_sample - other.by_sample
        return Tally(by_seed, by_sample, self.samples, self.folds)

    @property
    def mean(self) -> float:
        return float(self.by_seed.mean())

    @property
    def overlap(self) -> float:
        """The factor on the samples' variance: each also trains the models of the other folds."""
        return 1 + (self.folds - 1) / (N_FOLDS - 1)

    @property
    def seed_error(self) -> float:
        seeds = len(self.by_seed)
        return float(self.by_seed.std(ddof=1)) / sqrt(seeds) if seeds > 1 else 0.0

    def seed_margin(self, error_rate: float) -> float:
        freedom = len(self.by_seed) - 1
        return -float(stdtrit(freedom, error_rate / 2)) * self.seed_error if freedom else 0.0


@dataclass(frozen=True)
class Estimate:
    """A mean accuracy. With one seed there is no spread, and the interval omits the seeds."""

    mean: float
    low: float
    high: float
    spread: float | None


@dataclass(frozen=True)
class Gap:
    """A paired difference. With one seed nothing bounds it, so the margin is None."""

    mean: float
    seeds: int
    margin: float | None
    detectable: float | None  # The true gap that would be found with probability POWER.

    @property
    def sign(self) -> int:
        """1 or -1 if the interval excludes zero, and otherwise 0."""
        if self.margin is None or abs(self.mean) <= self.margin:
            return 0
        return 1 if self.mean > 0 else -1


class Scores:
    """The marks of a cell's models, by seed."""

    def __init__(self, marks: Mapping[int, Marks]) -> None:
        self.marks = marks
        self._tallies: dict[tuple[int, ...], Tally] = {}

    @cached_property
    def mean(self) -> float:
        return float(np.mean([model.correct.mean() for model in self.marks.values()]))

    def tally(self, seeds: tuple[int, ...]) -> Tally:
        if seeds not in self._tallies:
            self._tallies[seeds] = _tally([self.marks[seed] for seed in seeds])
        return self._tallies[seeds]


def _tally(models: Sequence[Marks]) -> Tally:
    by_seed = np.array([model.correct.mean() for model in models])
    length = 1 + max(int(model.samples.max()) for model in models)
    weight, earned = np.zeros(length), np.zeros(length)
    for model in models:
        share = 1 / (len(models) * len(model.samples))
        weight[model.samples] += share
        earned[model.samples] += share * model.correct
    folds = len({model.fold for model in models})
    return Tally(by_seed, earned - weight * by_seed.mean(), 1 / float(weight @ weight), folds)


def estimate_accuracy(scores: Scores) -> Estimate:
    """The test set's part is Clopper and Pearson's, which holds up to 100% accuracy."""
    tally = scores.tally(tuple(sorted(scores.marks)))
    mean, count = tally.mean, tally.samples / tally.overlap
    right, wrong = mean * count, (1 - mean) * count
    low = float(betaincinv(right, wrong + 1, ERROR_RATE / 2)) if right > 0 else 0.0
    high = float(betaincinv(right + 1, wrong, 1 - ERROR_RATE / 2)) if wrong > 0 else 1.0
    seeds = tally.seed_margin(ERROR_RATE)
    return Estimate(
        mean,
        low=max(0.0, mean - hypot(mean - low, seeds)),
        high=min(1.0, mean + hypot(high - mean, seeds)),
        spread=float(tally.by_seed.std(ddof=1)) if len(tally.by_seed) > 1 else None,
    )


def estimate_gap(added: Sequence[Scores], taken: Sequence[Scores], error_rate: float) -> Gap:
    """The accuracies of `added` less those of `taken`, paired on the seeds that all have."""
    seeds = tuple(sorted(set.intersection(*(set(s.marks) for s in (*added, *taken)))))
    if not seeds:
        return Gap(sum(s.mean for s in added) - sum(s.mean for s in taken), 0, None, None)
    tally = added[0].tally(seeds) - taken[0].tally(seeds)
    for plus, minus in zip(added[1:], taken[1:], strict=True):
        tally = tally - (minus.tally(seeds) - plus.tally(seeds))
    if len(seeds) == 1:
        return Gap(tally.mean, 1, None, None)
    z = -float(ndtri(error_rate / 2))
    # Two models that never disagreed still might: add z² such samples, as Wilson's interval does.
    unseen = (z / tally.samples) ** 2
    sample_error = sqrt(tally.overlap * float(tally.by_sample @ tally.by_sample) + unseen)
    margin = hypot(z * sample_error, tally.seed_margin(error_rate))
    detectable = margin + float(ndtri(POWER)) * hypot(sample_error, tally.seed_error)
    return Gap(tally.mean, len(seeds), margin, detectable)
