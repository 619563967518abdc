"""A schedule recorded for one batch shape: its forward pass, and its derivatives."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from math import prod

import torch
from torch import Tensor

from qbench.engine.leaves import BuiltLeaves, state_leaves, table_leaves
from qbench.engine.network import State
from qbench.engine.program import Varies
from qbench.engine.schedule import Operand, Schedule, Stack
from qbench.engine.shots import Columns
from qbench.engine.tape import MODEL, SAMPLE, STACK, VARIANT, Label, Labelled, Tape

_SMALL_TENSOR = 64
_COLUMNS = "columns"


class Need(IntEnum):
    """What is wanted. The value is the number of variants that each trained angle adds."""

    VALUES = 0
    GRADIENT = 1
    SHIFTS = 2


@dataclass(frozen=True)
class Batch:
    models: int
    samples: int
    need: Need = Need.VALUES
    common_samples: bool = False  # Every model sees the same samples.
    cached: bool = False  # The inputs are the schedule's frontier, not angles and states.


@dataclass(frozen=True)
class Widths:
    """The number of columns of each kind of angle, and of amplitudes in a given state."""

    angles: dict[Varies, int]
    amplitudes: int


def replay(calls: list[Callable]) -> None:
    for call in calls:
        call()


class Recording:
    """The forward pass. Fill `sample_inputs` and `angles`, then replay `forward`."""

    def __init__(self, schedule: Schedule, widths: Widths, batch: Batch, tape: Tape) -> None:
        self.schedule, self.batch, self.tape = schedule, batch, tape
        self.sizes: dict[Label, int] = {MODEL: batch.models, SAMPLE: batch.samples}
        self.values: dict[Stack, Labelled] = {}
        self.built: dict[Stack, BuiltLeaves] = {}
        self.operands: dict[Stack, list[Labelled]] = {}
        self._uses = Counter(o.stack for stack in schedule.stacks for o in stack.operands)
        self.angles = {
            varies: self._input(varies, {_COLUMNS: widths.angles.get(varies, 0)}, tape.real)
            for varies in (Varies.NEVER, Varies.SAMPLE, Varies.MODEL, Varies.BOTH)
        }
        self._states = self._input(Varies.SAMPLE, {_COLUMNS: widths.amplitudes}, tape.complex)
        self._cache = {id(o): self._cached_input(o) for o in schedule.frontier if batch.cached}
        inputs = (
            self._cache.values() if batch.cached else (self.angles[Varies.SAMPLE], self._states)
        )
        rows = len(self.axes(Varies.SAMPLE))
        self.sample_inputs = [buffer.data.flatten(0, rows - 1) for buffer in inputs]

    def axes(self, varies: Varies) -> tuple[Label, ...]:
        own_samples = varies & Varies.SAMPLE and not self.batch.common_samples
        return (MODEL,) * bool(varies & Varies.MODEL or own_samples) + (SAMPLE,) * bool(
            varies & Varies.SAMPLE
        )

    def compute(self, stack: Stack, keep_operands: bool = False) -> None:
        if stack.leaves:
            self.values[stack] = self._leaves(stack)
            return
        left, right = self.operands[stack] = [self.operand(o, stack) for o in stack.operands]
        result = self.tape.contract(left, right, (STACK, MODEL, SAMPLE, *stack.labels))
        self.values[stack] = result.renamed({label: leg for leg, label in enumerate(stack.labels)})
        for operand in stack.operands:
            self._uses[operand.stack] -= not keep_operands
            if not self._uses[operand.stack] and operand.stack in self.values:
                self.tape.release(self.values[operand.stack].data)

    def operand(self, operand: Operand, consumer: Stack | None = None) -> Labelled:
        value = self._cache.get(id(operand)) or self.values[operand.stack].part(
            STACK, operand.members
        )
        meets_weights = consumer and consumer.varies & Varies.MODEL
        if (
            meets_weights
            and operand.stack.varies == Varies.SAMPLE
            and operand.stack.reals <= _SMALL_TENSOR
        ):
            value = self.tape.samples_last(value)
        return value.renamed(dict(enumerate(operand.labels)))

    def _leaves(self, stack: Stack) -> Labelled:
        source = stack.leaves[0].source
        if isinstance(source, State):
            return state_leaves(self.tape, source, self._states)
        variants = 1 + self.batch.need * source.n_rotations * bool(stack.varies & Varies.MODEL)
        earlier = self.tape.cut()
        built = table_leaves(self.tape, stack, source, self.angles[stack.varies], variants)
        value = built.members(self.tape, slice(0, 1))
        self.built[stack] = built
        if variants > 1:
            self._uses[stack] += 1  # Its other variants are still to be used.
        if not stack.varies:
            replay(self.tape.cut())
            value = Labelled(value.data.clone(), value.labels)
        self.tape.calls = earlier + self.tape.calls
        labels = tuple(label for label in value.labels if label != VARIANT)
        return Labelled(value.data.squeeze(value.labels.index(VARIANT)), labels)

    def _cached_input(self, operand: Operand) -> Labelled:
        legs: dict[Label, int] = {STACK: operand.count, **dict(enumerate(operand.stack.shape))}
        return self._input(
            Varies.SAMPLE, legs, self.tape.complex if operand.stack.is_complex else self.tape.real
        )

    def _input(self, varies: Varies, legs: dict[Label, int], dtype: torch.dtype) -> Labelled:
        sizes = {label: self.sizes[label] for label in self.axes(varies)} | legs
        return Labelled(self.tape.empty(list(sizes.values()), dtype, reuse=False), tuple(sizes))


class DataContraction(Recording):
    """The part of a schedule that needs no weights; `results` are `[samples, ...]`."""

    def __init__(self, schedule: Schedule, widths: Widths, samples: int, tape: Tape) -> None:
        super().__init__(schedule, widths, Batch(1, samples, common_samples=True), tape)
        for stack in schedule.stacks:
            if not stack.varies & Varies.MODEL:
                self.compute(stack)
        self.results = [
            self.operand(operand).aligned([SAMPLE, STACK, *operand.labels])
            for operand in schedule.frontier
        ]
        if (root := schedule.stacks[-1]).varies == Varies.SAMPLE:
            self.results = [self.values[root].aligned([SAMPLE, STACK, *schedule.outputs])]
        self.forward = tape.cut()


class Contraction(Recording):
    """The whole schedule. `result` and `cotangent` are `[models, samples, outputs]`.

    Replaying `backward` fills `gradients`, `[columns, models(, samples)]` for each kind of angle;
    or `shifts`, `[models, 2, rotations, samples]`: the derivative of cotangent·result by each
    rotation in `shifted`, and its mean over that rotation's angle.
    """

    def __init__(self, schedule: Schedule, widths: Widths, batch: Batch, tape: Tape) -> None:
        super().__init__(schedule, widths, batch, tape)
        self.owner: object = None  # Whose forward pass the buffers hold.
        self.columns: Columns | None = None  # Of `shifted`, once an evaluation has asked.
        for stack in schedule.stacks:
            if not (batch.cached and stack.varies == Varies.SAMPLE):
                self.compute(stack, keep_operands=bool(batch.need and stack.varies & Varies.MODEL))
        root = self.values[schedule.stacks[-1]]
        groups = ([MODEL], [SAMPLE], [STACK, *schedule.outputs])
        self.result = tape.matrices(root, groups, root.sizes)
        self.forward = tape.cut()
        if batch.need:
            self._prepare_outputs(widths)
            self._differentiate(root)
            self.backward = tape.cut()

    def _prepare_outputs(self, widths: Widths) -> None:
        self.gradients: dict[Varies, Tensor] = {}
        self.shifted: list[tuple[Varies, int]] = []
        for varies in (Varies.MODEL, Varies.BOTH):
            shape = [widths.angles[varies], *(self.sizes[label] for label in self.axes(varies))]
            if self.batch.need == Need.GRADIENT and (shape[0] or varies == Varies.MODEL):
                self.gradients[varies] = self.tape.empty(shape, self.tape.real, reuse=False)
                self.tape.record(self.gradients[varies].zero_)
        trained = [
            leaf
            for stack in self.schedule.stacks
            for leaf in stack.leaves
            if leaf.varies & Varies.MODEL
        ]
        count = sum(len(leaf.serials) for leaf in trained) * (self.batch.need == Need.SHIFTS)
        shape = [self.batch.models, 2, count, self.batch.samples]
        self.shifts = self.tape.empty(shape, self.tape.real, reuse=False)

    def _differentiate(self, root: Labelled) -> None:
        """Pull the cotangent back to the leaves. A tensor's environment is the result without it."""
        labels = (STACK, MODEL, *self.schedule.outputs, SAMPLE)
        start = self.tape.empty(
            [root.sizes[label] for label in labels], root.data.dtype, reuse=False
        )
        self.cotangent = start.view(self.batch.models, -1, self.batch.samples).mT
        environments = {self.schedule.stacks[-1]: Labelled(start, labels)}
        for stack in reversed(self.schedule.stacks):
            if not stack.varies & Varies.MODEL:
                continue
            environment = environments.pop(stack)
            if stack.leaves:
                self._differentiate_leaves(stack, environment)
            for side, operand in enumerate(stack.operands):
                if operand.stack.varies & Varies.MODEL:
                    outer = environment.renamed(dict(enumerate(stack.labels)))
                    self._pull(outer, self.operands[stack][1 - side], operand, environments)
            self.tape.release(environment.data)

    def _pull(
        self,
        outer: Labelled,
        other: Labelled,
        operand: Operand,
        environments: dict[Stack, Labelled],
    ) -> None:
        stack = operand.stack
        samples = (SAMPLE,) * bool(stack.varies & Varies.SAMPLE or self.batch.need == Need.SHIFTS)
        keep = (STACK, MODEL, *operand.labels, *samples)
        legs = {label: leg for leg, label in enumerate(operand.labels)}
        is_complex = outer.data.is_complex() or other.data.is_complex()
        if operand.count == stack.count and is_complex == stack.is_complex:
            environments[stack] = self.tape.contract(outer, other, keep).renamed(legs)
            return
        if stack not in environments:
            layout = [label for label in self.values[stack].layout if isinstance(label, int)]
            small = stack.reals <= 4 * _SMALL_TENSOR
            labels = (
                [STACK, MODEL, *layout, *samples] if small else [STACK, MODEL, *samples, *layout]
            )
            sizes = self.sizes | self.values[stack].sizes
            environments[stack] = self.tape.blank(labels, sizes, self.values[stack].data.dtype)
        into = (
            environments[stack]
            .part(STACK, operand.members)
            .renamed(dict(enumerate(operand.labels)))
        )
        self.tape.contract(outer, other, keep, into)

    def _differentiate_leaves(self, stack: Stack, environment: Labelled) -> None:
        built, tape = self.built[stack], self.tape
        if not (n_angles := built.columns.shape[1]):
            return
        keep = (STACK, VARIANT, MODEL, SAMPLE)
        if self.batch.need == Need.SHIFTS:
            first = len(self.shifted)
            self.shifted += [
                (stack.varies, leaf.serials[i]) for i in range(n_angles) for leaf in stack.leaves
            ]
            variants = built.members(tape, slice(1, None))
            values = tape.contract(variants, environment, keep).aligned(
                [MODEL, VARIANT, STACK, SAMPLE]
            )
            target = self.shifts[:, :, first : len(self.shifted)].unflatten(2, (n_angles, -1))
            tape.record(target.copy_, values.unflatten(1, (2, n_angles)))
            tape.release(values)
            return
        if built.origins is not None:
            environment = self._summed_over_twins(environment, built)
        slopes = tape.contract(built.distinct.part(VARIANT, slice(1, None)), environment, keep)
        slopes = Labelled(slopes.data.real, slopes.labels)
        gradient = self.gradients[stack.varies]
        rows = tape.matrices(slopes, ([STACK, VARIANT], self.axes(stack.varies)), slopes.sizes)
        flat = gradient.view(len(gradient), prod(gradient.shape[1:]))
        tape.record(flat.scatter_add_, 0, built.columns.view(-1, 1).expand_as(rows), rows)

    def _summed_over_twins(self, environment: Labelled, built: BuiltLeaves) -> Labelled:
        layout = [STACK, *(label for label in environment.layout if label != STACK)]
        total = self.tape.blank(
            layout, environment.sizes | {STACK: len(built.columns)}, environment.data.dtype
        )
        self.tape.record(total.data.zero_)
        self.tape.record(total.data.index_add_, 0, built.origins, environment.aligned(layout))
        return total
