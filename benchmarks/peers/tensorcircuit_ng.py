"""TensorCircuit-NG on JAX, in complex64, with the fastest of three formulations for each row."""

import sys
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
import tensorcircuit as tc
from circuits import Circuit, build_circuit, pairs_by_level
from fusion import fuse
from harness import Case, Step, measure, report
from jax import Array
from jax_training import Model, cached_state_model, compile_step
from tensorcircuit_channels import Channels
from tensorcircuit_network import network_model

Z = np.array([1, 0, 0, -1], dtype=np.complex64)


def tree_model(circuit: Circuit, channels: Channels) -> Model:
    """A product state on 2ᵏ qubits stays one, so a level pools all its pairs at once."""
    blocks = fuse(circuit.encoder.gates)

    def encode(angles: Array) -> Array:
        return channels.of_equal_blocks(blocks, angles)[:, :, 0]

    def expectations(weights: Array, cache: Array, rows: Array) -> Array:
        states = cache[rows]
        for maps in channels.pooling_maps(circuit, weights):
            a, b = jnp.unstack(states.reshape(len(rows), -1, 2, 4), axis=2)
            pairs = (a[..., None] * b[..., None, :]).reshape(len(rows), -1, 16)
            states = (
                pairs @ maps[0].T if len(maps) == 1 else jnp.einsum("pkj,npj->npk", maps, pairs)
            )
        return (states[:, 0] * Z).sum(axis=1).real

    cache = jax.jit(jax.vmap(encode))(circuit.encoder.angles)
    return Model(jax.vmap(expectations, (0, None, 0)), cache)


def state_model(circuit: Circuit, channels: Channels) -> Model:
    """Both matrices are laid out qubit by qubit, each qubit's ket beside its bra."""
    blocks = fuse(circuit.encoder.gates)
    n = circuit.n_qubits

    def state(angles: Array) -> Array:
        encoder = tc.DMCircuit2(n)
        for block, channel in zip(blocks, channels.of_blocks(blocks, angles), strict=True):
            encoder.apply_superoperator(channel, *block.qubits)
        by_qubit = np.arange(2 * n).reshape(2, n).T.ravel()
        return tc.backend.reshape2(encoder.densitymatrix()).transpose(by_qubit)

    def observable(weights: Array) -> Array:
        pulled_back = jnp.asarray(Z)
        levels = zip(pairs_by_level(n), channels.pooling_maps(circuit, weights), strict=True)
        for pairs, maps in reversed(list(levels)):
            for pair in range(len(pairs)):
                kept = pulled_back.reshape(16**pair, 4, -1)
                pulled_back = jnp.einsum("lkr,kj->ljr", kept, maps[pair % len(maps)])
        return pulled_back.conj()

    return cached_state_model(state, circuit.encoder.angles, observable)


def choose(case: Case) -> tuple[Callable[[Circuit, Channels], Model], str]:
    if case.encoder == "angle":
        return tree_model, "jit, fused blocks, vmap over a level's pairs"
    one_ring = case.encoder == "hybrid" and case.x.shape[1] <= 16
    if case.encoder == "zz" or one_ring:
        return network_model, "jit, vmap, cotengra order, weight-free parts cached"
    return state_model, "jit, vmap, cached density matrices"


def main(case: Case) -> None:
    formulate, method = choose(case)

    def set_up(case: Case) -> Step:
        return compile_step(case, formulate(build_circuit(case), Channels(case)))

    report(measure(case, set_up, method), ["tensorcircuit-ng", "jax", "cotengra"])


if __name__ == "__main__":
    main(Case.load(sys.argv[1]))
