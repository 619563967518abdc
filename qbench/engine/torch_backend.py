"""The exact engine: it plans a circuit, caches what samples alone decide, and works in chunks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from math import ceil

import numpy as np
import torch
from qiskit.quantum_info import Statevector
from torch import Tensor

from qbench.circuits.classifier import Classifier
from qbench.circuits.encoder import Samples
from qbench.engine.angles import Angles
from qbench.engine.backend import Backend, Hardware, Measurement, Simulation
from qbench.engine.contraction import Contraction
from qbench.engine.evaluation import (
    ChunkedEvaluation,
    NetworkEvaluation,
    OneReadoutEvaluation,
    StatevectorEvaluation,
)
from qbench.engine.forward import Batch, DataPass, Need, Widths
from qbench.engine.ordering import MODELS, SAMPLES, Workload
from qbench.engine.per_sample import align
from qbench.engine.program import Given, Varies, is_noiseless
from qbench.engine.routes import Plan, Route, choose_plan
from qbench.engine.schedule import Schedule
from qbench.engine.shots import Shots, sampled_gradient
from qbench.engine.tape import Tape
from qbench.errors import QbenchError, UnsupportedError

CACHED_VISITS = 50  # About how often ten models use each sample in a default run.
SLOWEST_STEP_SECONDS = 15.0  # For ten models; a default run would take two hours.
SINGLE_PASS_STEPS = 100  # One pass over the samples may take as long as this many steps.
ALWAYS_SIMULATED_QUBITS = 16  # Without noise.
_CACHE_FRIENDLY_REALS = 2**22

Evaluation = NetworkEvaluation | ChunkedEvaluation


@dataclass(frozen=True)
class Source:
    """Samples as the engine takes them: numbers for the leaves, and perhaps a pure state."""

    data: Tensor
    states: np.ndarray | None
    slots: tuple[Given, ...] = ()


class TorchBackend(Backend):
    def __init__(
        self,
        classifier: Classifier,
        hardware: Hardware,
        train_inputs: bool = False,
        route: Route | None = None,
    ) -> None:
        if hardware.device.startswith("cuda") and not torch.cuda.is_available():
            raise QbenchError("The device 'cuda' was asked for, but torch finds no CUDA GPU.")
        super().__init__(classifier, hardware, train_inputs)
        self.route = route
        self.budget = hardware.memory_gb * 1e9 / self.dtype.itemsize  # In real numbers.
        self._plans: dict[tuple, Plan] = {}
        self._recordings: dict[tuple, Contraction | DataPass] = {}

    def load(
        self, samples: Samples, repeated: bool = False, with_shots: bool = False
    ) -> "TorchSimulation":
        source = self.source(samples)
        return TorchSimulation(
            self, samples, source, *self.plan(source, len(samples), repeated, with_shots)
        )

    def source(self, samples: Samples) -> Source:
        if samples.circuits is None:
            return Source(self.data_angles(samples), samples.states)
        channels = self.classifier.channels
        circuits = [self.classifier.sample_circuit(samples, row) for row in range(len(samples))]
        entangling = any(circuit.num_nonlocal_gates() for circuit in circuits)
        narrow = self.program.n_qubits <= ALWAYS_SIMULATED_QUBITS
        if entangling and narrow and all(is_noiseless(circuit, channels) for circuit in circuits):
            return Source(
                self.data_angles(samples), np.array([Statevector(c).data for c in circuits])
            )
        slots, data = align(circuits, channels)
        return Source(torch.from_numpy(data), None, slots)

    def plan(
        self, source: Source, count: int, repeated: bool, with_shots: bool
    ) -> tuple[Plan, bool]:
        """The cheapest plan for `count` samples, and whether it caches them."""
        if not repeated:  # Every model sees each sample once.
            plan = self._plan(source, Workload(MODELS, with_shots, 20 if count > 256 else 1))
            self._require_affordable(plan, plan.time(count) / SINGLE_PASS_STEPS)
            return plan, False
        plan = self._plan(source, Workload(CACHED_VISITS, with_shots))
        if (cache := plan.cached_reals * count) <= self.budget / 2:
            self._require_affordable(plan, plan.seconds)
            return plan, True
        hint = ""
        if plan.seconds <= SLOWEST_STEP_SECONDS and plan.least_reals <= cache:
            hint = f"With --memory {ceil(self._gigabytes(cache))} its states fit the cache. "
        plan = self._plan(source, Workload(1, with_shots))
        self._require_affordable(plan, plan.seconds, hint)
        return plan, False

    def _plan(self, source: Source, workload: Workload) -> Plan:
        key = (workload, source.slots, source.states is not None)
        if key not in self._plans:
            self._plans[key] = choose_plan(
                self.program, workload, self.budget / 2, *key[1:], self.route
            )
        return self._plans[key]

    def _require_affordable(self, plan: Plan, seconds: float, hint: str = "") -> None:
        promised = plan.route != "network" and self.program.n_qubits <= ALWAYS_SIMULATED_QUBITS
        if plan.least_reals <= self.budget / 2 and (promised or seconds <= SLOWEST_STEP_SECONDS):
            return
        raise UnsupportedError(
            f"This {self.program.n_qubits}-qubit circuit is too costly to simulate: about "
            f"{self._gigabytes(plan.least_reals):.2g} GB and {plan.seconds:.3g} s for each step of "
            f"ten models, against a budget of {self.hardware.memory_gb:g} GB (--memory) and "
            f"{SLOWEST_STEP_SECONDS:g} s. {hint}What fits: deep circuits on up to about 9 qubits "
            f"with noise or {ALWAYS_SIMULATED_QUBITS} without, and wider ones with a few layers of "
            "gates between neighbours. Try pca=8 in the encoder's spec, a smaller --size, or "
            "--noise none."
        )

    def _gigabytes(self, reals: int) -> float:
        """The budget under which this much fits: half is for the cache, and half for work."""
        return 2.0 * min(reals, 10**300) * self.dtype.itemsize / 1e9

    def recording(
        self, schedule: Schedule, batch: Batch | int, widths: Widths
    ) -> Contraction | DataPass:
        """Record a schedule for a batch, or its data part for some samples; keep the latest few."""
        key = (id(schedule), batch)
        recording = self._recordings.pop(key, None)
        if recording is None:
            tape = Tape(self.dtype, self.device)
            with torch.inference_mode(False):  # The buffers outlive the caller's mode.
                if isinstance(batch, Batch):
                    recording = Contraction(schedule, widths, batch, tape)
                else:
                    recording = DataPass(schedule, widths, batch, tape)
            while self._recordings and self._recorded_reals() + tape.reals > self.budget / 2:
                del self._recordings[next(iter(self._recordings))]
        self._recordings[key] = recording
        return recording

    def _recorded_reals(self) -> float:
        return sum(max(r.tape.reals, self.budget / 64) for r in self._recordings.values())


class TorchSimulation(Simulation):
    backend: TorchBackend

    def __init__(
        self, backend: TorchBackend, samples: Samples, source: Source, plan: Plan, cached: bool
    ) -> None:
        super().__init__(backend, samples)
        self.plan, self.cached = plan, cached
        on_amplitudes = plan.route == "statevector"
        trained = backend.program.columns if on_amplitudes else backend.program.angles
        angles = {kind: len(trained[kind]) for kind in (Varies.MODEL, Varies.BOTH)}
        self._widths = Widths(angles | {Varies.SAMPLE: source.data.shape[1]}, plan.amplitudes)
        self._evaluation = StatevectorEvaluation if on_amplitudes else NetworkEvaluation
        if not on_amplitudes and len(backend.program.readouts) == 1:
            self._evaluation = OneReadoutEvaluation
        self._banks, self.count = self._banks_for(source), len(samples)

    def extend(self, samples: Samples) -> None:
        """Add samples after those that are loaded. They must not be circuits of their own."""
        added = self._banks_for(self.backend.source(samples))
        start, self.count = self.count, self.count + len(samples)
        if any(
            self.count > len(bank) for bank in self._banks
        ):  # Doubling keeps the copying linear.
            self._banks = [
                torch.cat([bank[:start], bank.new_empty(self.count, *bank.shape[1:])])
                for bank in self._banks
            ]
        for bank, new in zip(self._banks, added, strict=True):
            bank[start : self.count] = new
        if self.inputs is not None:
            self.inputs = torch.cat([self.inputs, torch.as_tensor(samples.values).to(self.inputs)])

    def _banks_for(self, source: Source) -> list[Tensor]:
        device, dtype = self.backend.device, self.backend.dtype
        states = (
            torch.empty(len(source.data), 0)
            if source.states is None
            else torch.from_numpy(source.states)
        )
        inputs = [source.data.to(device, dtype), states.to(device, dtype.to_complex())]
        return self._frontier(inputs) if self.cached else inputs

    def measure(
        self, rows: Tensor, angles: Angles, shots: Shots | None, differentiable: bool
    ) -> Measurement:
        need = Need.VALUES
        if differentiable:
            need = Need.SHIFTS if shots and self.plan.route != "statevector" else Need.GRADIENT
        evaluation = self.evaluate(rows, angles, need)
        return SampledMeasurement(evaluation, self.signs, shots) if shots else evaluation

    def evaluate(self, rows: Tensor, angles: Angles, need: Need = Need.VALUES) -> Evaluation:
        models, samples = angles.shared.shape[0], rows.shape[-1]
        if need and rows.ndim == 1:
            rows = rows.expand(models, -1)
        batch = Batch(models, samples, need, rows.ndim == 1, self.cached)
        most_models, most_samples = _chunk_shape(self.plan, self.backend.budget, batch)
        if models <= most_models and samples <= most_samples:
            return self._evaluate(batch, rows, angles)

        def evaluate(some: slice, part: slice) -> NetworkEvaluation:
            own_rows, own = (
                rows[part] if rows.ndim == 1 else rows[some, part],
                angles.part(some, part),
            )
            return self._evaluate(
                batch._replace(models=len(own.shared), samples=own_rows.shape[-1]), own_rows, own
            )

        return ChunkedEvaluation(
            evaluate, _slices(models, most_models), _slices(samples, most_samples)
        )

    def _evaluate(self, batch: Batch, rows: Tensor, angles: Angles) -> NetworkEvaluation:
        contraction = self.backend.recording(self.plan.schedule, batch, self._widths)
        assert isinstance(contraction, Contraction)
        return self._evaluation(
            self.backend, contraction, partial(self._fill, contraction, rows.reshape(-1)), angles
        )

    def _fill(self, contraction: Contraction, rows: Tensor) -> None:
        banks = self._banks
        if self.plan.preparation and not self.cached:
            banks = self._with_states([bank[rows] for bank in banks])
            rows = torch.arange(len(rows), device=rows.device)
        contraction.fill(banks, rows)

    def _frontier(self, inputs: list[Tensor]) -> list[Tensor]:
        count, room = len(inputs[0]), min(_CACHE_FRIENDLY_REALS, self.backend.budget / 4)
        banks: list[Tensor] = []
        for part in _slices(count, max(1, int(room // self.plan.data_reals))):
            prepared = self._with_states([values[part] for values in inputs])
            results = self._contract_data(self.plan.schedule, self._widths, prepared)
            banks = banks or [result.new_empty(count, *result.shape[1:]) for result in results]
            for bank, result in zip(banks, results, strict=True):
                bank[part] = result
        return banks

    def _with_states(self, inputs: list[Tensor]) -> list[Tensor]:
        if self.plan.preparation is None:
            return inputs
        (states,) = self._contract_data(
            self.plan.preparation, Widths(self._widths.angles, 0), inputs
        )
        return [inputs[0], states.reshape(len(states), -1).to(inputs[1].dtype)]

    def _contract_data(
        self, schedule: Schedule, widths: Widths, inputs: Sequence[Tensor]
    ) -> list[Tensor]:
        recording = self.backend.recording(schedule, len(inputs[0]), widths)
        assert isinstance(recording, DataPass)
        return recording(*inputs)


class SampledMeasurement:
    def __init__(self, evaluation: Evaluation, signs: Tensor, shots: Shots) -> None:
        self._evaluation, self._signs, self._shots = evaluation, signs, shots
        self.expectations = shots.frequencies(evaluation.probabilities) @ signs

    def gradient(self, upstream: Tensor) -> Angles:
        return sampled_gradient(self._evaluation, upstream, self._signs, self._shots)


@lru_cache(maxsize=64)
def _chunk_shape(plan: Plan, budget: float, batch: Batch) -> tuple[int, int]:
    """The most models and samples for one chunk.

    Derivatives take all the room there is, since a chunk's forward pass must be repeated for them.
    """
    models, samples, need, common, cached = batch
    data = 2 * plan.cached_reals if cached else plan.data_reals + plan.cached_reals
    both, weights = (plan.schedule.reals(kind, bool(need)) for kind in (Varies.BOTH, Varies.MODEL))
    both += weights * (need == Need.SHIFTS)
    weights *= 1 + 8 * need
    room = budget / 2
    if not need:
        some = min(models, 16)
        fair = SAMPLES * (data + some * both) + some * weights
        room = min(room, max(_CACHE_FRIENDLY_REALS, fair))
    if common:
        some = max(1, min(models, 16, int((room - data) // (both + weights + 1))))
        return some, max(1, int((room - some * weights) // (data + some * both + 1)))
    part = max(1, min(samples, int((room - weights) // (data + both + 1))))
    return max(1, int(room // (weights + part * (data + both) + 1))), part


def _slices(count: int, most: int) -> list[slice]:
    size = -(-count // -(-count // most))  # As even as can be.
    return [slice(start, start + size) for start in range(0, count, size)]
