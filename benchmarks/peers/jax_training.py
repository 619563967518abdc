"""The compiled training step of the peers that run on JAX."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from harness import GAIN, LEARNING_RATE, OFFSET, Case, Step
from jax import Array

# Gathering a batch of larger states costs more than reading them in place, one at a time.
LARGEST_GATHERED_STATE = 4**4

# Every step is waited for, so handing it to another thread would only add latency.
jax.config.update("jax_cpu_enable_async_dispatch", False)


@dataclass(frozen=True)
class Model:
    """`expectations(weights [models, weights], cache, rows)` gives <Z> [models, batch]."""

    expectations: Callable[[Array, Any, Array], Array]
    cache: Any  # Arrays computed once per sample. As an argument, XLA does not compile them in.


def compile_step(case: Case, model: Model) -> Step:
    """One XLA program that gathers the batches, differentiates the loss and applies Adam."""
    labels = case.y.astype(np.float32)
    adam = optax.adam(LEARNING_RATE)

    def loss(parameters: Array, cache: Any, rows: Array) -> tuple[Array, Array]:
        z = model.expectations(parameters[:, :-2], cache, rows)
        logits = GAIN * parameters[:, -2:-1] * z + OFFSET * parameters[:, -1:]
        losses = optax.sigmoid_binary_cross_entropy(logits, jnp.asarray(labels)[rows])
        return losses.mean(axis=1).sum(), z

    @partial(jax.jit, donate_argnums=0)
    def update(state: Any, cache: Any, rows: Array) -> tuple[Any, tuple[Array, Array]]:
        parameters, moments = state
        gradients, z = jax.grad(loss, has_aux=True)(parameters, cache, rows)
        changes, moments = adam.update(gradients, moments)
        return (parameters + changes, moments), (z, gradients[:, :-2])

    head = np.tile([1, 0], (len(case.weights), 1))
    initial = jnp.asarray(np.hstack([case.weights, head]).astype(np.float32))
    state = initial, adam.init(initial)

    def step(rows: np.ndarray) -> tuple[Array, Array]:
        nonlocal state
        state, outputs = update(state, model.cache, rows)
        return jax.block_until_ready(outputs)

    return step


def cached_state_model(
    state: Callable[[Array], Array], angles: np.ndarray, observable: Callable[[Array], Array]
) -> Model:
    """Keep every sample's density matrix, and pull Z back through the ansatz once per model."""

    def expectations(weights: Array, states: Array, rows: Array) -> Array:
        observables = _pack(jax.vmap(observable)(weights)).reshape(len(weights), -1)
        return _overlaps(states, observables, rows)

    encode = jax.jit(partial(jax.lax.map, lambda sample: _pack(state(sample)).ravel()))
    return Model(expectations, encode(angles))


def _pack(hermitian: Array) -> Array:
    """Half the numbers, all real. The dot product of two packed matrices is tr(A·B)."""
    return hermitian.real + hermitian.imag


def _overlaps(states: Array, observables: Array, rows: Array) -> Array:
    if states.shape[1] <= LARGEST_GATHERED_STATE:
        return jnp.einsum("mbk,mk->mb", states[rows], observables)

    # Checkpoints make the backward pass read the cache again, and not keep a copy of the batch.
    def of_model(model: tuple[Array, Array]) -> Array:
        observable, batch = model
        return jax.lax.map(jax.checkpoint(lambda row: states[row] @ observable), batch)

    return jax.lax.map(jax.checkpoint(of_model), (observables, rows))
