"""qbench in the peers' harness: one model through `qbench.QCNN`, several as `qbench run` does."""

import argparse
import sys
from pathlib import Path

import numpy as np
import torch
from qiskit.circuit.library import zz_feature_map

from qbench import QCNN
from qbench.training.loop import Regimen, Trainer
from qbench.training.parameters import Shape

sys.path.append(str(Path(__file__).with_name("peers")))
from harness import GAIN, LEARNING_RATE, Case, Step, measure, report


def zz(n_features: int):
    return zz_feature_map(n_features, reps=2, entanglement="linear")


def build_model(
    encoder: str, n_features: int, ansatz: str, p1: float, p2: float, shots: int | None = None
) -> QCNN:
    noise = f"depolarizing:p1={p1}:p2={p2}"
    return QCNN(zz if encoder == "zz" else encoder, n_features, 2, ansatz, noise, shots)


def module_step(case: Case, shots: int | None) -> Step:
    """An ordinary torch loop, which hands the model raw features."""
    model = build_model(case.encoder, case.x.shape[1], case.ansatz, case.p1, case.p2, shots)
    model.weights.data.copy_(torch.as_tensor(case.weights[0]))
    optimiser = torch.optim.Adam(model.parameters(), LEARNING_RATE, fused=True)

    def step(rows: np.ndarray):
        optimiser.zero_grad()
        logits = model(torch.from_numpy(case.x[rows[0]]))
        torch.nn.functional.cross_entropy(logits, torch.from_numpy(case.y[rows[0]])).backward()
        optimiser.step()
        return _first_values(logits.detach().numpy()[None]), model.weights.grad[None]

    return step


def stacked_step(case: Case, shots: int | None) -> Step:
    model = build_model(case.encoder, case.x.shape[1], case.ansatz, case.p1, case.p2)
    backend = model._backend(train_inputs=False)
    simulation = backend.load(model._encoder.encode(case.x), True, bool(shots))
    models, n_weights = case.weights.shape
    regimen = Regimen(epochs=1, steps_per_epoch=1, decay="none")
    trainer = Trainer(
        Shape(n_weights, 1, 2), regimen, range(models), [LEARNING_RATE] * models, torch.float32
    )
    trainer.parameters[:, :n_weights] = torch.as_tensor(case.weights)

    def step(rows: np.ndarray):
        logits, gradient = trainer.gradient(simulation, torch.from_numpy(rows), case.y[rows], shots)
        trainer.update(gradient)
        return _first_values(logits), gradient[:, :n_weights]

    return step


def _first_values(logits: np.ndarray) -> np.ndarray:
    """⟨Z⟩, as long as the head is untrained."""
    return (logits[..., 1] - logits[..., 0]) / GAIN


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Case.load)
    parser.add_argument("--shots", type=int)
    arguments = parser.parse_args()
    one_model = len(arguments.case.weights) == 1
    if one_model:
        torch.optim.Adam([torch.zeros(1)])  # The first optimiser imports a large part of torch.
    set_up, method = (module_step, "qbench.QCNN") if one_model else (stacked_step, "stacked models")
    report(
        measure(arguments.case, lambda case: set_up(case, arguments.shots), method),
        ["qbench-qml", "torch"],
    )


if __name__ == "__main__":
    main()
