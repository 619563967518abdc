"""A task's samples as one build of an encoder encodes them, for each of the folds it serves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qbench.circuits.channels import no_noise
from qbench.circuits.classifier import circuit_digest
from qbench.circuits.encoder import Encoder, Samples, build_encoder
from qbench.circuits.lowering import expand
from qbench.data.features import FeatureOptions, fit_features
from qbench.data.task import Task
from qbench.registry.choice import Choice
from qbench.study.identity import digest
from qbench.training.loop import Split
from qbench.training.model import TrainingSplit

PROBES = 2


@dataclass(frozen=True)
class Recipe:
    """What a pool is made from. Seeds share a pool unless their encoders could differ."""

    folds: tuple[int, ...]
    seed: int = 0
    scale: float = 1.0  # On top of the spec's own.
    shuffle: bool = False
    disentangle: bool = False


@dataclass(frozen=True)
class FoldData:
    train: Split
    validation: Split
    test: Split
    digest: str
    arrays: dict[str, np.ndarray]  # What `qbench.load` needs besides the parameters.
    blank: np.ndarray  # The task's rows whose features are all zero.


@dataclass(frozen=True)
class Pool:
    encoder: Encoder
    fit: Samples  # For training and validation.
    test: Samples
    folds: dict[int, FoldData]


def recipes_by_seed(choice: Choice, task: Task, seeds: int, base: Recipe) -> list[Recipe]:
    n_folds = len(task.folds)
    own_fold = choice.takes("train") or choice.takes("seed")
    return [
        replace(
            base,
            folds=(seed % n_folds,) if own_fold else tuple(range(min(seeds, n_folds))),
            seed=seed * choice.takes("seed"),
        )
        for seed in range(seeds)
    ]


def fit_encoder(choice: Choice, task: Task, recipe: Recipe) -> tuple[Encoder, FeatureOptions]:
    """Only a built encoder says whether it wants signed features; then it is built on those."""
    options = FeatureOptions(**choice.preprocessing, shuffle=recipe.shuffle)
    options = replace(options, scale=options.scale * recipe.scale)
    fold = task.folds[recipe.folds[0]]

    def build(options: FeatureOptions) -> Encoder:
        features = fit_features(task, fold, options)
        context: dict[str, Any] = {"shape": features.shape, "seed": recipe.seed}
        if choice.takes("train"):
            context["train"] = TrainingSplit(
                features.transform(task.x[fold.train]), task.y[fold.train]
            )
        return build_encoder(choice, features.n_features, **context)

    encoder = build(options)
    if encoder.signed:
        options = replace(options, signed=True)
        encoder = build(options) if choice.takes("train") else encoder
    return encoder.disentangled() if recipe.disentangle else encoder, options


def build_pool(choice: Choice, task: Task, recipe: Recipe) -> Pool:
    encoder, options = fit_encoder(choice, task, recipe)
    folds = [task.folds[index] for index in recipe.folds]
    maps = [fit_features(task, fold, options) for fold in folds]
    pairs = list(zip(maps, folds, strict=True))
    fit_x = [
        features.transform(task.x[np.r_[fold.train, fold.validation]]) for features, fold in pairs
    ]
    test_x = [features.transform(task.x[fold.test]) for features, fold in pairs]
    (fit, fit_rows), (test, test_rows) = (
        _encode_distinct(encoder, fit_x),
        _encode_distinct(encoder, test_x),
    )
    fit_marks, test_marks = _contents(fit), _contents(test)
    data = {}
    for place, (features, fold) in enumerate(pairs):
        train, validation = np.split(fit_rows[place], [len(fold.train)])
        arrays = {f"features.{key}": value for key, value in features.to_arrays().items()}
        arrays["probe_features"] = test_x[place][:PROBES]
        if choice.takes("train"):
            arrays |= {
                "train_features": fit_x[place][: len(train)],
                "train_labels": task.y[fold.train],
            }
        contents = [
            *(mark[fit_rows[place]] for mark in fit_marks),
            *(mark[test_rows[place]] for mark in test_marks),
        ]
        is_filled = np.concatenate([x[place].any(axis=1) for x in (fit_x, test_x)])
        data[recipe.folds[place]] = FoldData(
            Split(train, task.y[fold.train]),
            Split(validation, task.y[fold.validation]),
            Split(test_rows[place], task.y[fold.test]),
            digest(*contents, arrays["features.settings"].item()),
            arrays,
            np.r_[fold.train, fold.validation, fold.test][~is_filled],
        )
    return Pool(encoder, fit, test, data)


def _encode_distinct(
    encoder: Encoder, parts: Sequence[np.ndarray]
) -> tuple[Samples, list[np.ndarray]]:
    """Folds overlap, and a sample that they scale alike is encoded once."""
    if len(parts) == 1:
        return encoder.encode(parts[0]), [np.arange(len(parts[0]))]
    distinct, rows = np.unique(np.concatenate(parts), axis=0, return_inverse=True)
    return encoder.encode(distinct), np.split(rows, np.cumsum([len(part) for part in parts[:-1]]))


def _contents(samples: Samples) -> list[np.ndarray]:
    """Arrays whose rows say what the plugin really made of each sample."""
    arrays = [samples.values] + ([] if samples.states is None else [samples.states])
    if samples.circuits is not None:
        kept = (expand(circuit, keep=circuit.count_ops()) for circuit in samples.circuits)
        arrays.append(np.array([circuit_digest(circuit, no_noise()) for circuit in kept]))
    return arrays
