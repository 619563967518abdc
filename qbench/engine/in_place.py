"""Overlaps with large cached states, read where they lie: copying a batch would cost more."""

import warnings

import torch
from torch import Tensor

from qbench.engine.tape import MODEL, SAMPLE, STACK, Label, Labelled, Tape

SMALLEST_STATE = 1024


class StatesInPlace:
    """Stands in for an operand."""

    def __init__(self, tape: Tape, models: int, samples: int, legs: list[Label]) -> None:
        self.tape, self.legs, self._samples = tape, legs, samples
        self.bank = torch.empty(0)
        self.rows = torch.zeros(models * samples, dtype=torch.long)
        self._starts = torch.arange(models + 1) * samples
        self._zeros = torch.zeros(models * samples, dtype=tape.real)
        with warnings.catch_warnings():  # Torch says once that its sparse tensors are in beta.
            warnings.simplefilter("ignore")
            self._pattern(1)

    def fill(self, bank: Tensor, rows: Tensor) -> None:
        """Take these rows of `[all samples, size]` as the samples."""
        if len(bank) < self._samples:  # A sparse row cannot have more entries than columns.
            bank, rows = bank[rows], torch.arange(len(rows))
        self.bank = bank
        self.rows.copy_(rows)

    def overlaps(self, observables: Labelled) -> Labelled:
        """Each model's observable with each of its samples."""
        self._observables = self.tape.arranged(observables, [STACK, MODEL, *self.legs])
        matrix = self._observables.data.view(len(self._starts) - 1, -1)
        result = self.tape.empty((1, len(matrix), self._samples), self.tape.real)
        self.tape.record(self._overlaps, matrix, result.view(-1))
        return Labelled(result, (STACK, MODEL, SAMPLE))

    def weighted_sums(self, weights: Labelled) -> Labelled:
        """For each model, its samples' states summed with these weights."""
        flat = self.tape.arranged(weights, [STACK, MODEL, SAMPLE]).data.view(-1)
        result = self.tape.blank(self._observables.labels, self._observables.sizes, self.tape.real)
        self.tape.record(self._weighted_sums, flat, result.data.view(len(self._starts) - 1, -1))
        return result

    def _pattern(self, n_rows: int) -> Tensor:
        shape = (len(self._starts) - 1, n_rows)
        return torch.sparse_csr_tensor(
            self._starts, self.rows, self._zeros, shape, check_invariants=False
        )

    def _overlaps(self, matrix: Tensor, out: Tensor) -> None:
        out.copy_(
            torch.sparse.sampled_addmm(self._pattern(len(self.bank)), matrix, self.bank.T).values()
        )

    def _weighted_sums(self, weights: Tensor, out: Tensor) -> None:
        out.copy_(
            torch.embedding_bag(
                self.bank, self.rows, self._starts[:-1], per_sample_weights=weights
            )[0]
        )
