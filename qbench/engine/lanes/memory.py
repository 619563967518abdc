"""Each thread's working memory."""

import threading

import numpy as np
import torch

_scratch = threading.local()


def scratch(size: int, dtype: np.dtype) -> np.ndarray:
    """At least this many numbers, which this thread may use until it asks again."""
    memory = vars(_scratch).get(dtype.char)
    if memory is None or len(memory) < size:
        # Torch's arrays start on a cache line, so that no vector straddles two.
        raw = torch.zeros(size * dtype.itemsize, dtype=torch.uint8, device="cpu")
        memory = vars(_scratch)[dtype.char] = raw.numpy().view(dtype)
    return memory
