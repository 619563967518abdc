"""Training a cell's QCNNs, choosing on validation data, and testing each seed's choice once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch

from qbench.analysis import diagnostics
from qbench.circuits.classifier import Classifier
from qbench.circuits.encoder import Samples
from qbench.circuits.resources import encoder_diagram
from qbench.engine.aer_backend import AerBackend
from qbench.engine.backend import Backend, Hardware, Simulation
from qbench.engine.choose import make_backend
from qbench.engine.torch_backend import TorchBackend
from qbench.records import Epoch, Retest, StoredRun
from qbench.study.jobs import Advance, Estimate, Job, completed
from qbench.study.pools import PROBES
from qbench.training.loop import Entrant, History, Judge, Regimen, train
from qbench.training.parameters import Shape

THREADED_STEP_SECONDS = 2e-3


@dataclass(eq=False)
class Heat:
    """Models that train together, as they share a circuit and its encoded samples."""

    classifier: Classifier
    other_noise: dict[str, Classifier]  # For retests, by the noise's label.
    fit: Samples
    test: Samples
    entrants: list[Entrant]
    scale: float
    arrays: dict[int, dict[str, np.ndarray]]  # To store with each seed that wins here.


@dataclass(frozen=True)
class Finalist:
    heat: Heat
    history: History
    index: int

    @property
    def entrant(self) -> Entrant:
        return self.heat.entrants[self.index]

    def at_best(self, curve: str) -> float:
        return float(self.history.curves[curve][self.history.best_epoch[self.index], self.index])


@dataclass
class QuantumJob(Job):
    heats: list[Heat]
    regimen: Regimen
    backend: Any
    hardware: Hardware
    n_classes: int
    noise: str
    test_shots: list[int | None]

    def estimate(self) -> Estimate:
        estimates = [self._estimate(heat) for heat in self.heats]
        seconds, circuits = sum(e.seconds for e in estimates), sum(e.circuits for e in estimates)
        return replace(estimates[0], seconds=seconds, circuits=circuits)

    def results(self, advance: Advance) -> list[StoredRun]:
        finalists: dict[int, Finalist] = {}
        spent = dict.fromkeys(self.drafts, np.zeros(2, dtype=object))
        for heat in self.heats:
            history, shifts = self._train(heat, lambda share: advance(share / len(self.heats)))
            for index, entrant in enumerate(heat.entrants):
                new = Finalist(heat, history, index)
                rivals = (finalists.get(entrant.seed, new), new)
                finalists[entrant.seed] = min(
                    rivals, key=lambda one: one.at_best("validation_loss")
                )
                spent[entrant.seed] = spent[entrant.seed] + self._training_cost(entrant, shifts)
        results: dict[int, StoredRun] = {}
        for heat in self.heats:
            if winners := [one for one in finalists.values() if one.heat is heat]:
                results |= self._test(heat, winners)
        return [self._with_cost(results[seed], *spent[seed]) for seed in self.drafts]

    def _shape(self, heat: Heat) -> Shape:
        return Shape(len(heat.classifier.weights), len(heat.classifier.readouts), self.n_classes)

    def _backend(self, classifier: Classifier, dtype: torch.dtype = torch.float32) -> Backend:
        return make_backend(self.backend, classifier, replace(self.hardware, dtype=dtype))

    def _train(self, heat: Heat, advance: Advance) -> tuple[History, int]:
        with_shots = self.regimen.shots is not None and not self.regimen.joint
        full = self._backend(heat.classifier).load(heat.fit, True, with_shots)

        @lru_cache(maxsize=1)
        def simulation_at(strength: float) -> Simulation:
            if strength == 1:
                return full
            return self._backend(heat.classifier.at_strength(strength)).load(
                heat.fit, True, with_shots
            )

        judge = None
        if self.regimen.on_test:
            splits, seeds = [one.test for one in heat.entrants], [one.seed for one in heat.entrants]
            judge = Judge(full.backend.load(heat.test, True), splits, seeds, "test curve")
        history = train(
            simulation_at, heat.entrants, self._shape(heat), self.regimen, judge, advance
        )
        return history, self._shifts(full.backend)

    def _test(self, heat: Heat, winners: Sequence[Finalist]) -> dict[int, StoredRun]:
        """In double precision, so that rounding cannot move a draw when the model is reloaded."""
        shape, shots = self._shape(heat), self.regimen.test_shots
        parameters = torch.stack([one.history.best[one.index] for one in winners]).double()
        splits, seeds = [one.entrant.test for one in winners], [one.entrant.seed for one in winners]
        scores = {}
        for noise, classifier in {self.noise: heat.classifier, **heat.other_noise}.items():
            simulation = self._backend(classifier, torch.float64).load(heat.test)
            for count in dict.fromkeys([shots, *(self.test_shots if noise == self.noise else [])]):
                scores[noise, count] = Judge(simulation, splits, seeds, "test")(
                    parameters, shape, self.regimen.head, count
                )
        main = scores.pop((self.noise, shots))
        results = {}
        for place, one in enumerate(winners):
            retests = [
                Retest(noise=noise, shots=count, accuracy=s.accuracy[place])
                for (noise, count), s in scores.items()
            ]
            again = np.array([s.predictions[place] for s in scores.values()], np.int16)
            arrays = {
                "predictions": main.predictions[place].astype(np.int16),
                "retest_predictions": again.reshape(len(retests), len(splits[place].rows)),
            }
            result = self._trained(one)
            results[seeds[place]] = completed(
                result, arrays, test_accuracy=float(main.accuracy[place]), retests=tuple(retests)
            )
        if self.backend == "torch":
            self._add_probes(heat, winners, parameters, results)
        return results

    def _add_probes(
        self,
        heat: Heat,
        winners: Sequence[Finalist],
        parameters: torch.Tensor,
        results: dict[int, StoredRun],
    ) -> None:
        """A few exact outputs, by which a reloaded model is known to be this one."""
        rows = np.stack([one.entrant.test.rows[:PROBES] for one in winners])
        distinct, places = np.unique(rows, return_inverse=True)
        simulation = self._backend(heat.classifier, torch.float64).load(heat.test.take(distinct))
        every = torch.arange(len(distinct), device=parameters.device)
        outputs = (
            simulation.expectations(self._shape(heat).split(parameters)[0], every).cpu().numpy()
        )
        for one, own, where in zip(winners, outputs, places, strict=True):
            results[one.entrant.seed].arrays["probe_outputs"] = own[where]

    def _trained(self, one: Finalist) -> StoredRun:
        regimen, seed = self.regimen, one.entrant.seed
        curves = {name: curve[:, one.index].tolist() for name, curve in one.history.curves.items()}
        epochs = tuple(
            Epoch(
                epoch=epoch + 1,
                shots=regimen.shots_at(epoch),
                noise_scale=regimen.noise.at(epoch, regimen.epochs),
                **{name: round(curve[epoch], 6) for name, curve in curves.items()},
            )
            for epoch in range(regimen.epochs)
        )
        checkpoints = {"best": one.history.best[one.index], "last": one.history.last[one.index]}
        return completed(
            self.drafts[seed],
            one.heat.arrays[seed]
            | {name: vector.cpu().numpy() for name, vector in checkpoints.items()},
            validation_accuracy=one.at_best("validation_accuracy"),
            biased_test_accuracy=max(curves["test_accuracy"]) if regimen.on_test else None,
            best_epoch=int(one.history.best_epoch[one.index]) + 1,
            curve=epochs,
            lr=one.entrant.lr,
            scale=one.heat.scale,
            **(self._examined(one) if seed == 0 else {}),
        )

    def _examined(self, one: Finalist) -> dict[str, Any]:
        heat, validation = one.heat, one.entrant.validation
        picked = np.random.default_rng(0).permutation(len(validation.rows))[: diagnostics.SAMPLES]
        samples = heat.fit.take(validation.rows[picked])
        hardware = (
            self.hardware if self.backend == "torch" else replace(self.hardware, device="cpu")
        )
        subject = diagnostics.Subject(
            heat.classifier,
            samples,
            validation.labels[picked],
            one.history.best[one.index],
            self._shape(heat),
            replace(self.regimen, joint=False),
            TorchBackend(heat.classifier, hardware),
        )
        return {
            "diagnostics": diagnostics.diagnose(subject),
            "aer_difference": diagnostics.measured(
                "Gap to Aer", diagnostics.aer_difference, subject
            ),
            "diagram": encoder_diagram(heat.classifier, samples),
        }

    def _shifts(self, backend: Backend) -> int:
        """The shifted circuits that one sample needs for a gradient."""
        return 2 * (
            len(backend.classifier.weights)
            if self.regimen.joint
            else len(backend.program.trained_columns)
        )

    def _training_cost(self, entrant: Entrant, shifts: int) -> tuple[int, int]:
        """The circuits and the shots that hardware would spend to train and validate one model."""
        regimen = self.regimen
        trained = regimen.steps_per_epoch * regimen.batch * (1 + shifts)
        judged = len(entrant.validation.rows) + regimen.on_test * len(entrant.test.rows)
        shots = sum(trained * (regimen.shots_at(epoch) or 0) for epoch in range(regimen.epochs))
        return regimen.epochs * (trained + judged), shots + regimen.epochs * judged * (
            regimen.test_shots or 0
        )

    def _with_cost(self, result: StoredRun, circuits: int, shots: int) -> StoredRun:
        n_test, test_shots = result.run.n_test, self.regimen.test_shots
        spent = None if test_shots is None else shots + n_test * test_shots
        return completed(
            result, {}, executions=circuits + n_test, shots_spent=spent, test_shots=test_shots
        )

    def _estimate(self, heat: Heat) -> Estimate:
        backend, regimen = self._backend(heat.classifier), self.regimen
        few = heat.fit.take(np.arange(min(len(heat.fit), 64)))
        entrant, models = heat.entrants[0], len(heat.entrants)
        tests = len(entrant.test.rows) * (1 + len(heat.other_noise) + len(self.test_shots))
        if isinstance(backend, AerBackend):
            circuits = (
                models * self._training_cost(entrant, self._shifts(backend))[0]
                + len(self.drafts) * tests
            )
            seconds = (
                circuits * backend.load(few).circuit_seconds(regimen.test_shots)
                if backend.sampler is None
                else 0
            )
            return Estimate(
                seconds,
                f"{circuits:,} circuits on {'a sampler' if backend.sampler else 'Aer'}",
                circuits,
            )
        assert isinstance(backend, TorchBackend)
        for classifier in heat.other_noise.values():
            other = TorchBackend(classifier, self.hardware)
            other.plan(other.source(few), len(heat.test), False, False)
        with_shots = regimen.shots is not None and not regimen.joint
        plan, _ = backend.plan(backend.source(few), len(heat.fit), True, with_shots)
        passes = 1 + regimen.joint * self._shifts(backend) / 3
        judged = regimen.epochs * (
            len(entrant.validation.rows) + regimen.on_test * len(entrant.test.rows)
        )
        samples = regimen.steps * regimen.batch * passes + (judged + 2 * tests) / 4
        overhead = 0.3 + regimen.steps * (3e-4 + 2e-5 * models)
        threaded = plan.time(models * regimen.batch) > THREADED_STEP_SECONDS
        return Estimate(plan.time(models * samples) + overhead, f"{plan.route} route", 0, threaded)
