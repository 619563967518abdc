"""Recording the calls that build a stack of leaves from its table."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from qbench.engine.network import State
from qbench.engine.schedule import Stack
from qbench.engine.tables import Table
from qbench.engine.tape import STACK, VARIANT, Label, Labelled, Tape


@dataclass(frozen=True)
class BuiltLeaves:
    """Leaves that share their angles, like the pairs of a QCNN level, are built once."""

    distinct: Labelled  # With a VARIANT axis; see `Table.waves`.
    columns: Tensor  # [distinct, angles]
    origins: Tensor | None  # Which distinct leaf each member is; None if they all differ.

    def members(self, tape: Tape, variants: slice) -> Labelled:
        chosen = self.distinct.part(VARIANT, variants)
        if self.origins is None:
            return chosen
        spread = tape.blank(
            chosen.labels, chosen.sizes | {STACK: len(self.origins)}, chosen.data.dtype
        )
        tape.record(torch.index_select, chosen.data, 0, self.origins, out=spread.data)
        return spread


def state_leaves(tape: Tape, state: State, amplitudes: Labelled) -> Labelled:
    """`amplitudes` has its batch labels, then one axis for all qubits."""
    data = amplitudes.data
    if state.conjugate:
        data = tape.empty(data.shape, data.dtype)
        tape.record(torch.conj_physical, amplitudes.data, out=data)
    labels = (STACK, *amplitudes.labels[:-1], *range(len(state.shape)))
    return Labelled(data.unflatten(-1, state.shape)[None], labels)


def table_leaves(
    tape: Tape, stack: Stack, table: Table, angles: Labelled, variants: int
) -> BuiltLeaves:
    """`angles` has its batch labels, then one axis for all columns."""
    distinct: dict[tuple[int, ...], int] = {}
    origins = [distinct.setdefault(leaf.columns, len(distinct)) for leaf in stack.leaves]
    columns = torch.tensor(list(distinct), dtype=torch.long, device=tape.device)
    rows = (len(columns), *angles.data.shape[:-1])
    picked = tape.empty((*rows, columns.shape[1]), tape.real)
    index = columns.view(len(columns), *[1] * (len(rows) - 1), columns.shape[1]).expand_as(picked)
    tape.record(torch.gather, angles.data.expand(*rows, -1), -1, index, out=picked)
    terms = picked.flatten(0, -2)
    if not table.given:
        terms = _wave_weights(tape, table, terms, variants)
    product = _chain(tape, table, terms).view(*rows, variants, *table.shape)
    labels: tuple[Label, ...] = (STACK, *angles.labels[:-1], VARIANT, *range(len(table.shape)))
    shared = torch.tensor(origins, device=tape.device) if len(distinct) < len(origins) else None
    return BuiltLeaves(Labelled(product, labels), columns, shared)


def _wave_weights(tape: Tape, table: Table, angles: Tensor, variants: int) -> Tensor:
    numbers, phases = (_constant(tape, array) for array in table.waves(variants))
    weights = tape.empty((len(angles), phases.numel()), tape.real)
    tape.record(torch.addmm, phases.flatten(), angles, numbers.flatten(1), out=weights)
    tape.record(weights.cos_)
    tape.release(angles)
    return weights.view(-1, phases.shape[1])


def _chain(tape: Tape, table: Table, weights: Tensor) -> Tensor:
    """Sum each segment's terms, and multiply the segments from the narrower end."""
    dtype = tape.complex if table.is_complex else tape.real
    factors = []
    parts = weights.split([len(segment) for segment in table.segments], dim=1)
    for part, segment in zip(parts, table.segments, strict=True):
        factor = tape.empty((len(part), *segment.shape[1:]), dtype)
        terms = _constant(tape, segment).to(dtype)
        if table.is_complex:
            tape.record(
                torch.mm,
                part,
                terms.flatten(1).view(tape.real),
                out=factor.flatten(1).view(tape.real),
            )
        else:
            tape.record(torch.mm, part, terms.flatten(1), out=factor.flatten(1))
        factors.append(factor)
    tape.release(weights)
    while len(factors) > 1:
        at = 0 if factors[0].shape[2] < factors[-1].shape[1] else len(factors) - 2
        earlier, later = factors[at : at + 2]
        product = tape.empty((len(later), later.shape[1], earlier.shape[2]), dtype)
        tape.record(torch.bmm, later, earlier, out=product)
        tape.release(earlier)
        tape.release(later)
        factors[at : at + 2] = [product]
    return factors[0]


def _constant(tape: Tape, array: np.ndarray) -> Tensor:
    dtype = tape.complex if np.iscomplexobj(array) else tape.real
    return torch.tensor(np.ascontiguousarray(array), dtype=dtype, device=tape.device)
