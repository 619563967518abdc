"""Finite shots: true draws of outcomes, and parameter-shift gradients with their shot noise."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from qbench.engine.angles import Angles

# A weight's gradient is Gaussian enough once every gate of it rests on this many shots.
GAUSSIAN_SHOTS_PER_GATE, GAUSSIAN_SHOTS_PER_CIRCUIT = 8192, 64


@dataclass(frozen=True)
class Shots:
    """A number of shots per circuit, and each model's own random stream."""

    count: int
    streams: Sequence[np.random.Generator]

    def estimate(self, exact: Tensor, signs: Tensor) -> Tensor:
        """Z values from drawn shots. The first axis is the model.

        The last axis of `exact` holds the outcomes' probabilities or, for one readout, its ⟨Z⟩.
        """
        values = exact.cpu().numpy().astype(np.float64)
        if values.shape[-1] == 1:
            ups = np.clip((1 + values) / 2, 0, 1)
            for stream, own in zip(self.streams, ups, strict=True):
                own[...] = stream.binomial(self.count, own)
            return torch.from_numpy(2 * ups / self.count - 1).to(exact)
        values = values.clip(0)
        values /= values.sum(axis=-1, keepdims=True)
        for stream, own in zip(self.streams, values, strict=True):
            own[...] = stream.multinomial(self.count, own)
        return torch.from_numpy(values / self.count).to(exact) @ signs

    def perturb(self, mean: Tensor, spread: Tensor) -> Tensor:
        """Add Gaussian noise whose variance is `spread` / (2 · shots)."""
        normal = np.empty(mean.shape)
        for stream, own in zip(self.streams, normal, strict=True):
            stream.standard_normal(out=own)
        noise = torch.from_numpy(normal).to(mean)
        return torch.addcmul(
            mean, spread.clamp_min(0).sqrt_(), noise, value=(2 * self.count) ** -0.5
        )


@dataclass(frozen=True)
class Columns:
    """Sums over the rotations that share an angle."""

    of_rotations: Tensor  # Angles of the weights alone are numbered first.
    shared: int
    per_sample: int

    def summed(self, values: Tensor) -> Tensor:
        """Summed over the samples, on the last axis, unless some angles are a sample's own."""
        return values if self.per_sample or values.shape[-1] == 1 else values.sum(-1, keepdim=True)

    def moments(self, shifts: Tensor) -> "Moments":
        slope, mean = self.summed(shifts).unbind(1)
        return Moments(slope, mean, self.summed(shifts.square().sum(1)))

    def gather(self, values: Tensor) -> Angles:
        """From `[models, rotations, samples]`."""
        values = self.summed(values)
        total = values.new_zeros(values.shape[0], self.shared + self.per_sample, values.shape[2])
        total.scatter_add_(1, self.of_rotations.view(-1, 1).expand_as(values), values)
        if not self.per_sample:
            return Angles(total.squeeze(2), None)
        return Angles(total[:, : self.shared].sum(-1), total[:, self.shared :].mT)


class Moments(NamedTuple):
    """`Columns.summed` of the slopes and means of `shift_rule`, and of both their squares."""

    slope: Tensor
    mean: Tensor
    squares: Tensor


class Shiftable(Protocol):
    """An exact evaluation, which knows what shifting each rotation by ±π/2 would give."""

    @property
    def columns(self) -> Columns: ...

    def cotangent(self, upstream: Tensor) -> Tensor:
        """From weights on the readouts' Z values to weights on what the evaluation computes."""

    def moments(self, cotangent: Tensor) -> Moments: ...

    def shifted_results(self) -> Tensor:
        """`[models, 2, rotations, samples, ...]`: what `Shots.estimate` takes, at +π/2 and −π/2."""


def shift_rule(shifted: Tensor, cotangent: Tensor) -> Tensor:
    """`[models, 2, rotations, samples]`: half the difference, and the mean, of each ±π/2 pair."""
    plus, minus = (shifted * cotangent[:, None, None]).sum(-1).unbind(1)
    return torch.stack([plus - minus, plus + minus], 1) / 2


def sampled_gradient(
    evaluation: Shiftable, upstream: Tensor, signs: Tensor, shots: Shots
) -> Angles:
    """The gradient that running every shifted circuit with these shots would give."""
    columns = evaluation.columns
    per_gate = 2 * upstream.shape[1] * shots.count
    if per_gate < GAUSSIAN_SHOTS_PER_GATE or shots.count < GAUSSIAN_SHOTS_PER_CIRCUIT:
        values = shots.estimate(evaluation.shifted_results(), signs)
        return columns.gather(shift_rule(values, upstream)[:, 0])
    # One shot scores h, the upstream weights times its Z values. With the means m ± d at the two
    # shifts, the variance of half their difference is (mean of h² − m² − d²) / (2 · shots).
    cotangent = evaluation.cotangent(upstream)
    if upstream.shape[-1] == 1:  # h² is the same for both outcomes.
        second = columns.summed(upstream.square().mT)
    else:
        second = evaluation.moments(cotangent.square()).mean.clone()
    moments = evaluation.moments(cotangent)
    exact, variance = columns.gather(moments.slope), columns.gather(second - moments.squares)
    shared = shots.perturb(exact.shared, variance.shared)
    if exact.per_sample is None or variance.per_sample is None:
        return Angles(shared, None)
    return Angles(shared, shots.perturb(exact.per_sample, variance.per_sample))


def outcome_signs(n_readouts: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """`[outcomes, readouts]`: the Z value of each readout; the first is bit 0 of the outcome."""
    bits = np.arange(2**n_readouts)[:, None] >> np.arange(n_readouts) & 1
    return torch.tensor(1 - 2 * bits, dtype=dtype, device=device)
