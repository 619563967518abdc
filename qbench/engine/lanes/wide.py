"""Products with a wide cached state, read where it lies: moving it into lanes would cost more.

A state is a matrix `[rows, columns]`, and it meets a model's tensor `[rank, columns]`. It is stored
in the order in which both products read it.
"""

import numpy as np

from qbench.engine.jit import compiled
from qbench.engine.lanes.vectors import (
    LANES,
    add_product,
    lane_sum,
    load,
    prefetch,
    spread,
    store,
    zeros_for,
)

BAND = 4  # Rows that are read together.
_AHEAD, _LINE = 2048, 16  # In reals.


def stored_order(matrix: np.ndarray) -> np.ndarray:
    return matrix.reshape(len(matrix) // BAND, BAND, -1, LANES).swapaxes(1, 2).ravel()


@compiled
def multiply(
    bank: np.ndarray, state: int, memory: np.ndarray, tensor: int, out: int, shape: tuple
) -> None:
    """Write `[rows, rank]` at `out`."""
    rows, rank, columns = shape
    for row in range(0, rows, BAND):
        band = state + row * columns
        wanted = band + _AHEAD
        for index in range(rank):
            a = b = c = d = zeros_for(bank)
            for column in range(0, columns, LANES):
                # The next band arrives evenly while this one is read `rank` times.
                for _ in range(max(1, BAND * LANES // _LINE // rank)):
                    prefetch(bank, min(wanted, band + _AHEAD + BAND * columns))
                    wanted += _LINE
                at, factor = band + BAND * column, load(memory, tensor + index * columns + column)
                a = add_product(a, factor, load(bank, at))
                b = add_product(b, factor, load(bank, at + LANES))
                c = add_product(c, factor, load(bank, at + 2 * LANES))
                d = add_product(d, factor, load(bank, at + 3 * LANES))
            at = out + row * rank + index
            memory[at], memory[at + rank] = lane_sum(a), lane_sum(b)
            memory[at + 2 * rank], memory[at + 3 * rank] = lane_sum(c), lane_sum(d)


@compiled
def pull_back(
    bank: np.ndarray, state: int, memory: np.ndarray, adjoint: int, out: int, shape: tuple
) -> None:
    """From the adjoint of `[rows, rank]`, write that of the tensor at `out`."""
    rows, rank, columns = shape
    for at in range(out, out + rank * columns, LANES):
        store(memory, at, zeros_for(bank))
    for row in range(0, rows, BAND):
        band = state + row * columns
        wanted = band + _AHEAD
        for index in range(rank):
            at = adjoint + row * rank + index
            a, b = spread(memory, at), spread(memory, at + rank)
            c, d = spread(memory, at + 2 * rank), spread(memory, at + 3 * rank)
            for column in range(0, columns, LANES):
                for _ in range(max(1, BAND * LANES // _LINE // rank)):
                    prefetch(bank, min(wanted, band + _AHEAD + BAND * columns))
                    wanted += _LINE
                at, place = band + BAND * column, out + index * columns + column
                total = add_product(load(memory, place), a, load(bank, at))
                total = add_product(total, b, load(bank, at + LANES))
                total = add_product(total, c, load(bank, at + 2 * LANES))
                store(memory, place, add_product(total, d, load(bank, at + 3 * LANES)))
