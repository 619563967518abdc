"""Evaluating a program's angles from inputs and weights, differentiably."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from qiskit.circuit import Parameter, ParameterExpression
from torch import Tensor


class Angles(NamedTuple):
    """The trained angles, or the gradient by them."""

    shared: Tensor  # [models, angles]: of the weights alone
    per_sample: Tensor | None  # [models, samples, angles]: of the weights and the sample

    def part(self, models: slice, samples: slice) -> "Angles":
        per_sample = None if self.per_sample is None else self.per_sample[models, samples]
        return Angles(self.shared[models], per_sample)


class AngleMap:
    """A function from the values of `symbols`, on the last axis, to those of `expressions`."""

    def __init__(
        self, expressions: Sequence[ParameterExpression], symbols: Sequence[Parameter]
    ) -> None:
        self.width = len(expressions)
        self.is_identity = list(expressions) == list(symbols)
        position = {symbol: index for index, symbol in enumerate(symbols)}
        lines = [_line(expression) for expression in expressions]
        first = [position[next(iter(expression.parameters))] for expression in expressions]
        self._sources = torch.tensor(first, dtype=torch.long)
        self._lines = torch.tensor([line or (0, 0) for line in lines], dtype=torch.float64)
        curved = [index for index, line in enumerate(lines) if line is None]
        self._curved = torch.tensor(curved, dtype=torch.long)
        self._curves = _lambdify([expressions[i] for i in curved], position) if curved else None

    def __call__(self, values: Tensor) -> Tensor:
        if self.is_identity:
            return values
        slopes, offsets = self._lines.to(values).reshape(-1, 2).T
        angles = torch.addcmul(offsets, values[..., self._sources], slopes)
        if self._curves is None:
            return angles
        return angles.index_copy(-1, self._curved.to(values.device), self._curves(values))


def _line(expression: ParameterExpression) -> tuple[float, float] | None:
    """Slope and offset, if the expression is a straight line in one parameter."""
    if expression.is_symbol():
        return 1.0, 0.0
    if len(expression.parameters) > 1:
        return None
    (parameter,) = expression.parameters
    try:
        return float(expression.gradient(parameter)), float(expression.bind_all({parameter: 0}))
    except (TypeError, RuntimeError, ZeroDivisionError):  # The slope is not a number.
        return None


def _lambdify(
    expressions: list[ParameterExpression], position: dict[Parameter, int]
) -> Callable[[Tensor], Tensor]:
    import sympy  # Slow to import, and seldom needed.

    used = sorted({p for e in expressions for p in e.parameters}, key=position.__getitem__)
    plain = {p: sympy.Symbol(f"s{index}") for index, p in enumerate(used)}
    names = {sympy.Symbol(parameter.name): symbol for parameter, symbol in plain.items()}
    formulas = [sympy.sympify(expression.sympify()).xreplace(names) for expression in expressions]
    function = sympy.lambdify(list(plain.values()), formulas, modules="torch")
    sources = [position[parameter] for parameter in used]

    def evaluate(values: Tensor) -> Tensor:
        zero = torch.zeros_like(values[..., 0])  # A formula may have simplified to a constant.
        results = function(*values[..., sources].unbind(-1))
        return torch.stack([result + zero for result in results], -1)

    return evaluate
