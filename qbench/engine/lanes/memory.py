"""Arrays that start on a cache line, so that no vector straddles two."""

import threading
from math import prod

import numpy as np

_CACHE_LINE = 64
_scratch = threading.local()


def aligned_zeros(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    size = prod(shape) * dtype.itemsize
    buffer = np.zeros(size + _CACHE_LINE, np.uint8)
    return buffer[-buffer.ctypes.data % _CACHE_LINE :][:size].view(dtype).reshape(shape)


def scratch(size: int, dtype: np.dtype) -> np.ndarray:
    """At least this many numbers, which this thread may use until it asks again."""
    memory = vars(_scratch).get(dtype.char)
    if memory is None or len(memory) < size:
        memory = vars(_scratch)[dtype.char] = aligned_zeros((size,), dtype)
    return memory
