"""How the shots, and the strength of the noise, vary over the epochs."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, PositiveInt

from qbench.errors import QbenchError
from qbench.limits import require_within_limit
from qbench.registry.hooks import Factory
from qbench.registry.options import named_parameters, validate_options
from qbench.registry.specs import parse_spec, unknown

Strength = Annotated[float, Field(ge=0, le=1)]
Growth = Annotated[float, Field(gt=1)]


@dataclass(frozen=True)
class Ramp:
    """From `start` at the first epoch to `end` at the last: evenly, or by steps that grow."""

    start: float
    end: float
    gamma: float = 1.0

    def at(self, epoch: int, epochs: int) -> float:
        if epochs == 1:
            return self.end
        fraction = epoch / (epochs - 1)
        if self.gamma != 1:  # (γᵗ − 1)/(γᵀ⁻¹ − 1), in powers that cannot overflow.
            floor = self.gamma ** (1 - epochs)
            fraction = (self.gamma ** (epoch + 1 - epochs) - floor) / (1 - floor)
        return self.start + fraction * (self.end - self.start)


def _constant_shots(shots: PositiveInt = 1024) -> Ramp:
    return Ramp(shots, shots)


def _linear_shots(min: PositiveInt = 256, max: PositiveInt = 1024) -> Ramp:
    return Ramp(min, max)


def _exponential_shots(
    min: PositiveInt = 256, max: PositiveInt = 1024, gamma: Growth = 2.0
) -> Ramp:
    return Ramp(min, max, gamma)


def _constant_noise(strength: Strength = 1.0) -> Ramp:
    return Ramp(strength, strength)


def _linear_noise(start: Strength = 0.0, end: Strength = 1.0) -> Ramp:
    return Ramp(start, end)


def _exponential_noise(start: Strength = 0.0, end: Strength = 1.0, gamma: Growth = 2.0) -> Ramp:
    return Ramp(start, end, gamma)


_SHOTS: dict[str, Factory] = {
    "exact": lambda: None,
    "constant": _constant_shots,
    "linear": _linear_shots,
    "exponential": _exponential_shots,
}
_NOISE: dict[str, Factory] = {
    "constant": _constant_noise,
    "linear": _linear_noise,
    "exponential": _exponential_noise,
}


def parse_shots(text: str) -> Ramp | None:
    """A count, a schedule, or `exact`, which is None. Models are tested with a ramp's end."""
    text = text.strip()
    ramp = _parse(
        "shot schedule",
        f"constant:shots={text}" if text.lstrip("-")[:1].isdigit() else text,
        _SHOTS,
    )
    if ramp is not None:
        if ramp.start > ramp.end:
            raise QbenchError(f"In the shot schedule {text!r}, min is above max.")
        require_within_limit("shots", int(ramp.end))
    return ramp


def parse_noise_schedule(text: str) -> Ramp:
    return _parse("noise schedule", text, _NOISE)


def _parse(what: str, text: str, factories: dict[str, Factory]) -> Ramp:
    spec = parse_spec(text)
    if (factory := factories.get(spec.name.lower())) is None:
        raise unknown(what, spec.name, factories)
    return factory(
        **validate_options(f"{what} {spec.name!r}", named_parameters(factory), spec.options)
    )
