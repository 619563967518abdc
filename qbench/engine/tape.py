"""Torch calls recorded over fixed buffers, so that a replay makes no views and allocates nothing.

A small step is all overhead: shapes, layouts and kernels are settled once, while recording.
"""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any

import torch
from torch import Tensor

Label = Hashable
STACK, MODEL, SAMPLE, VARIANT = "stack", "model", "sample", "variant"
_BATCH = (STACK, MODEL, SAMPLE)
# Up to this many products per sample, loops along the samples beat a matrix product for each.
_ELEMENTWISE_WORK = 256
_LONG_RUN = 16


@dataclass(frozen=True)
class Labelled:
    """A tensor with a label for each axis."""

    data: Tensor
    labels: tuple[Label, ...]

    @property
    def sizes(self) -> dict[Label, int]:
        return dict(zip(self.labels, self.data.shape, strict=True))

    @property
    def layout(self) -> list[Label]:
        """The labels in the order of memory."""
        strides = dict(zip(self.labels, self.data.stride(), strict=True))
        return sorted(self.labels, key=lambda label: -strides[label])

    def renamed(self, names: Mapping[Any, Any]) -> "Labelled":
        return Labelled(self.data, tuple(names.get(label, label) for label in self.labels))

    def part(self, label: Label, members: slice) -> "Labelled":
        return Labelled(
            self.data[(slice(None),) * self.labels.index(label) + (members,)], self.labels
        )

    def aligned(self, labels: Sequence[Label]) -> Tensor:
        """A view in this order, with an axis of length one for each label that it lacks."""
        view = self.data.permute(
            [self.labels.index(label) for label in labels if label in self.labels]
        )
        return view[tuple(slice(None) if label in self.labels else None for label in labels)]


class Tape:
    def __init__(self, dtype: torch.dtype, device: torch.device) -> None:
        self.real, self.complex, self.device = dtype, dtype.to_complex(), device
        self.calls: list[Callable[[], Any]] = []
        self._buffers: dict[int, Tensor] = {}
        self._free: list[Tensor] = []
        self.reals = 0.0  # How much has been allocated.

    def cut(self) -> list[Callable[[], Any]]:
        """The calls recorded since the last cut."""
        calls, self.calls = self.calls, []
        return calls

    def record(self, function: Callable, *arguments: Any, **keywords: Any) -> None:
        self.calls.append(partial(function, *arguments, **keywords))

    def empty(self, shape: Sequence[int], dtype: torch.dtype, reuse: bool = True) -> Tensor:
        """A buffer. One that is filled outside the recorded order must not `reuse` another."""
        size = prod(shape) * dtype.itemsize
        fitting = [
            i for i, free in enumerate(self._free) if reuse and size <= len(free) <= 4 * size
        ]
        if fitting:
            buffer = self._free.pop(min(fitting, key=lambda index: len(self._free[index])))
        else:
            buffer = torch.empty(max(size, 16), dtype=torch.uint8, device=self.device)
            self.reals += size / self.real.itemsize
        if reuse:
            self._buffers[id(buffer.untyped_storage())] = buffer
        return buffer[:size].view(dtype).view(tuple(shape))

    def blank(
        self, labels: Sequence[Label], sizes: Mapping[Label, int], dtype: torch.dtype
    ) -> Labelled:
        return Labelled(self.empty([sizes[label] for label in labels], dtype), tuple(labels))

    def release(self, tensor: Tensor, unless: Tensor | None = None) -> None:
        """Let later calls overwrite the buffer behind this tensor, `unless` it is that one's."""
        storage = id(tensor.untyped_storage())
        if storage in self._buffers and (unless is None or storage != id(unless.untyped_storage())):
            self._free.append(self._buffers.pop(storage))

    def copy(
        self, source: Labelled, labels: Sequence[Label], dtype: torch.dtype | None = None
    ) -> Labelled:
        target = self.blank(labels, source.sizes, dtype or source.data.dtype)
        self.record(target.data.copy_, source.aligned(labels))
        return target

    def matrices(
        self, source: Labelled, groups: Sequence[Sequence[Label]], sizes: Mapping[Label, int]
    ) -> Tensor:
        """The source with each group of labels as one axis: a view where BLAS can read one."""
        labels = [label for group in groups for label in group]
        shape = [prod(sizes[label] for label in group) for group in groups]
        spread = source.aligned(labels).expand([sizes[label] for label in labels])
        try:
            view = spread.view(shape)
            if any(
                n == 1 or step == 1 for n, step in zip(shape[-2:], view.stride()[-2:], strict=True)
            ):
                return view
        except RuntimeError:
            pass
        return self.copy(Labelled(spread, tuple(labels)), labels).data.view(shape)

    def contract(
        self, a: Labelled, b: Labelled, keep: Collection[Label], into: Labelled | None = None
    ) -> Labelled:
        """Sum over the labels that are not kept. The layout is whichever is cheapest, or `into`."""
        dtype = torch.promote_types(a.data.dtype, b.data.dtype)
        small, large = sorted((a, b), key=lambda operand: operand.data.numel())
        cast = [
            x if x.data.dtype == dtype else self.copy(x, x.layout, dtype) for x in (small, large)
        ]
        sizes = a.sizes | b.sizes
        summed = [label for label in large.layout if label not in keep]
        work = prod(size for label, size in sizes.items() if label not in _BATCH)
        paired = SAMPLE in keep and SAMPLE in a.labels and SAMPLE in b.labels
        direct = into if into and into.data.dtype == dtype else None
        if not summed or (paired and work <= _ELEMENTWISE_WORK):
            result = self._elementwise(cast[0], cast[1], summed, work <= _ELEMENTWISE_WORK, direct)
        else:
            result = self._matrix_product(cast[0], cast[1], summed, direct)
        for copy, original in zip(cast, (small, large), strict=True):
            self.release(copy.data, unless=original.data)
        if into is None or result is into:
            return result
        values = result.aligned(into.labels)
        self.record(into.data.copy_, values if direct else values.real)
        self.release(result.data)
        return into

    def _elementwise(
        self,
        small: Labelled,
        large: Labelled,
        summed: list[Label],
        samples_last: bool,
        into: Labelled | None,
    ) -> Labelled:
        sizes = small.sizes | large.sizes
        legs = [
            x for x in dict.fromkeys(small.layout + large.layout) if x not in (*_BATCH, *summed)
        ]
        batch = [label for label in _BATCH if label in sizes and label not in summed]
        samples_last = SAMPLE in batch and (samples_last or large.layout[-1] == SAMPLE)
        labels = [*batch[:-1], *legs, SAMPLE] if samples_last else [*batch, *legs]
        result = into or self.blank(labels, sizes, large.data.dtype)
        operands = [self.samples_last(x) if samples_last else x for x in (small, large)]
        views = [operand.aligned([*summed, *result.labels]) for operand in operands]
        terms = [[view] for view in views]
        for _ in summed:
            terms = [[piece for view in side for piece in view.unbind()] for side in terms]
        self.record(torch.mul, terms[0][0], terms[1][0], out=result.data)
        for left, right in zip(terms[0][1:], terms[1][1:], strict=True):
            self.record(result.data.addcmul_, left, right)
        for copy, original in zip(operands, (small, large), strict=True):
            self.release(copy.data, unless=original.data)
        return result

    def samples_last(self, source: Labelled) -> Labelled:
        if SAMPLE not in source.labels or source.data.stride(source.labels.index(SAMPLE)) == 1:
            return source
        batch = [label for label in (STACK, MODEL) if label in source.labels]
        return self.copy(source, [*batch, *(x for x in source.layout if x not in _BATCH), SAMPLE])

    def _matrix_product(
        self, small: Labelled, large: Labelled, summed: list[Label], into: Labelled | None
    ) -> Labelled:
        sizes = small.sizes | large.sizes
        batch = [x for x in _BATCH if x in small.labels and x in large.labels and x not in summed]
        extra = self._labels_to_repeat_over(small, large, batch, summed)
        batch, inner = batch + extra, [label for label in summed if label not in extra]
        left, right = (
            (large, small)
            if SAMPLE in small.labels and SAMPLE not in large.labels
            else (small, large)
        )
        rows = [label for label in left.layout if label not in batch + inner]
        columns = [label for label in right.layout if label not in batch + inner]
        a = self.matrices(left, (batch, rows, inner), sizes)
        b = self.matrices(right, (batch, inner, columns), sizes)
        labels = [*batch, *rows, *columns]
        fits = into and set(into.labels) == set(labels) and into.aligned(labels).is_contiguous()
        product = into if into and fits else self.blank(labels, sizes, a.dtype)
        self.record(
            torch.bmm, a, b, out=product.aligned(labels).view(len(a), a.shape[1], b.shape[2])
        )
        self.release(a, unless=left.data)
        self.release(b, unless=right.data)
        if not (late := [label for label in extra if label in summed]):
            return product
        result = self.blank([label for label in labels if label not in late], sizes, a.dtype)
        self.record(
            torch.sum, product.data, [labels.index(label) for label in late], out=result.data
        )
        self.release(product.data)
        return result

    @staticmethod
    def _labels_to_repeat_over(
        small: Labelled, large: Labelled, batch: list[Label], summed: list[Label]
    ) -> list[Label]:
        """Leading labels of the large operand to treat as batch, where that spares copying it."""
        sizes = large.sizes
        rest = [label for label in large.layout if label not in batch and sizes[label] > 1]
        runs = [i for i in range(1, len(rest)) if (rest[i] in summed) != (rest[i - 1] in summed)]
        if len(runs) < 2:
            return []
        extra = rest[: runs[-2]]
        if prod(sizes[label] for label in rest[runs[-1] :]) < _LONG_RUN:
            return []
        inner = prod(sizes[label] for label in summed)
        repeats = prod(sizes[label] for label in extra if label not in summed)
        late = prod(sizes[label] for label in extra if label in summed)
        free = prod(size for label, size in small.sizes.items() if label not in sizes)
        added = (repeats > 1) * repeats * small.data.numel()
        added += (late > 1) * late * free * large.data.numel() // inner
        return extra if 2 * added <= large.data.numel() else []
