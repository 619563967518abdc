"""The loop that runs assembled sums of products.

A register has a lane for each of `LANES` models, or for each of `LANES` samples of one model.
"""

from typing import NamedTuple

import numpy as np

from qbench.engine.jit import compiled
from qbench.engine.lanes import wide
from qbench.engine.lanes.vectors import (
    LANES,
    SQUARE,
    add_product,
    lane_sum,
    load,
    spread,
    store,
    transpose,
    zeros_for,
)

# A sum is a head, then its terms that spread a model's number, then its other terms. The head has
# the sum's register and these flags. A term is two registers, and the first may have `LAST` set.
SPREADS, MULTIPLIES, ADDS_UP = 1, 2, 4
LAST = 1
_REGISTER = 2**32 - LANES


class Code(NamedTuple):
    """Registers are named by their offsets in memory. Each block of inputs is contiguous."""

    words: np.ndarray
    stage_ends: tuple[int, int, int, int]  # In `words`; see `Stage`.
    constants: np.ndarray  # They start the memory; then come the angles' cosines and sines.
    data: tuple[int, int]  # The block's start and its number of registers.
    cotangent: int
    totals: tuple[int, int]
    by_sample: np.ndarray  # The outputs.
    by_model: np.ndarray
    wide_shape: tuple[int, int, int]
    wide_tensor: np.ndarray
    wide_adjoint: np.ndarray
    wide_blocks: tuple[int, int]  # The starts of the product, and of what is pulled back.
    scratch: int  # Where the registers end.
    size: int


@compiled
def run(
    code: Code,
    memory: np.ndarray,
    bank: np.ndarray,
    rows: np.ndarray,
    angles: np.ndarray,
    cotangent: np.ndarray,
    by_sample: np.ndarray,
    by_model: np.ndarray,
) -> None:
    """Fill `by_sample`, `[models, outputs, samples]`, and `by_model`, `[models, outputs]`."""
    (models, samples), (early, _, late, last) = rows.shape, code.stage_ends
    zero = np.intp(0)  # A literal would be compiled for apart.
    for index in range(len(code.constants)):
        store(memory, index * LANES, spread(code.constants, index))
    for first in range(0, models, LANES):
        group = min(LANES, models - first)
        _turn(angles[first : first + group], memory, len(code.constants) * LANES)
        _clear(memory, code.totals[0], code.totals[1])
        _evaluate(code.words, memory, zero, early, zero)
        for start in range(0, samples, LANES):
            for lane in range(group):
                model = first + lane
                _run_batch(code, memory, bank, rows[model], cotangent[model], start, lane)
                _read(memory, code.by_sample, by_sample[model], start)
        _evaluate(code.words, memory, late, last, zero)
        for lane in range(group):
            for output, at in enumerate(code.by_model):
                by_model[first + lane, output] = memory[at + lane]


@compiled
def _run_batch(
    code: Code,
    memory: np.ndarray,
    bank: np.ndarray,
    rows: np.ndarray,
    cotangent: np.ndarray,
    start: int,
    lane: int,
) -> None:
    """One model's samples from `start` on. Spare lanes repeat a sample, with no cotangent."""
    count, starts = min(LANES, len(rows) - start), np.empty(LANES, np.intp)
    for place in range(LANES):
        row = rows[start + min(place, count - 1)]
        if not 0 <= row < len(bank):
            raise IndexError("There is no such sample.")
        starts[place] = row * bank.shape[1]
    _to_lanes(bank, starts, code.data[1], memory, code.data[0])
    _clear(memory, code.cotangent, cotangent.shape[1])
    for output in range(cotangent.shape[1]):
        for place in range(count):
            memory[code.cotangent + output * LANES + place] = cotangent[start + place, output]
    early, middle, late, _ = code.stage_ends
    if len(code.wide_tensor):
        _multiply_states(code, memory, bank, starts, lane)
    _evaluate(code.words, memory, early, middle, lane)
    if len(code.wide_adjoint):
        _pull_through_states(code, memory, bank, starts)
    _evaluate(code.words, memory, middle, late, lane)


@compiled
def _evaluate(words: np.ndarray, memory: np.ndarray, start: int, stop: int, lane: int) -> None:
    # Unsigned indices spare Numba's test for negative ones, and flags keep LLVM from unrolling.
    at, one, two = np.uint64(start), np.uint64(1), np.uint64(2)
    while at < np.uint64(stop):
        head, total = words[at], zeros_for(memory)
        at += one
        while head & SPREADS:
            left, right = words[at], load(memory, words[at + one])
            total = add_product(total, spread(memory, (left & _REGISTER) + lane), right)
            at += two
            if left & LAST:
                break
        while head & MULTIPLIES:
            left, right = words[at], load(memory, words[at + one])
            total = add_product(total, load(memory, left & _REGISTER), right)
            at += two
            if left & LAST:
                break
        if head & ADDS_UP:
            memory[np.uint64((head & _REGISTER) + lane)] += lane_sum(total)
        else:
            store(memory, head & _REGISTER, total)


@compiled
def _turn(angles: np.ndarray, memory: np.ndarray, block: int) -> None:
    models, count = angles.shape
    _clear(memory, block, 2 * count)
    for lane in range(models):
        for column in range(count):
            at, angle = block + column * LANES + lane, angles[lane, column]
            memory[at], memory[at + count * LANES] = np.cos(angle), np.sin(angle)


@compiled
def _read(memory: np.ndarray, registers: np.ndarray, outputs: np.ndarray, start: int) -> None:
    samples = outputs.shape[1]
    for output, at in enumerate(registers):
        if start + LANES <= samples:
            store(outputs, output * samples + start, load(memory, at))
        else:
            for place in range(samples - start):
                outputs[output, start + place] = memory[at + place]


@compiled
def _clear(memory: np.ndarray, block: int, count: int) -> None:
    for index in range(count):
        store(memory, block + index * LANES, zeros_for(memory))


@compiled
def _to_lanes(
    source: np.ndarray, starts: np.ndarray, count: int, memory: np.ndarray, block: int
) -> None:
    for lane in range(0, LANES, SQUARE):
        some = starts[lane:]
        for column in range(0, count, SQUARE):
            transpose(source, some, column, memory, block + column * LANES + lane, LANES)


@compiled
def _multiply_states(
    code: Code, memory: np.ndarray, bank: np.ndarray, starts: np.ndarray, lane: int
) -> None:
    size, tensor = code.wide_shape[0] * code.wide_shape[1], code.scratch
    for index, at in enumerate(code.wide_tensor):
        memory[tensor + index] = memory[at + lane]
    products = np.empty(LANES, np.intp)
    for place in range(LANES):
        products[place] = tensor + len(code.wide_tensor) + place * size
        state = starts[place] + code.data[1]
        wide.multiply(bank, state, memory, tensor, products[place], code.wide_shape)
    _to_lanes(memory, products, size, memory, code.wide_blocks[0])


@compiled
def _pull_through_states(
    code: Code, memory: np.ndarray, bank: np.ndarray, starts: np.ndarray
) -> None:
    size, adjoint = len(code.wide_tensor), code.scratch
    pulled = np.empty(LANES, np.intp)
    for place in range(LANES - 1, -1, -1):  # The last states are still in the nearest cache.
        for index, at in enumerate(code.wide_adjoint):
            memory[adjoint + index] = memory[at + place]
        pulled[place] = adjoint + len(code.wide_adjoint) + place * size
        state = starts[place] + code.data[1]
        wide.pull_back(bank, state, memory, adjoint, pulled[place], code.wide_shape)
    _to_lanes(memory, pulled, size, memory, code.wide_blocks[1])
