"""The methods paragraphs, written from what the runs recorded."""

from collections.abc import Iterable, Iterator, Sequence

from qbench.analysis.claims import Analysis
from qbench.analysis.series import Series
from qbench.data.splits import N_FOLDS
from qbench.report.words import count, distinct, grouped, listing, task_name

EVERY = 12  # A methods section lists more names than a verdict does.
NO_ADVANTAGE = (
    "All circuits were simulated classically, so these results show no quantum advantage."
)


def methods(analysis: Analysis) -> list[str]:
    """A paragraph for each protocol, and then one on the statistics."""
    encoders = [s for s in analysis.series if not s.cell.classical and not s.cell.control]
    protocols = grouped(encoders, lambda series: series.condition.protocol)
    paragraphs = []
    for protocol, series in protocols.items():
        others = [one for one in analysis.series if one.condition.protocol == protocol]
        scope = listing((s.cell.section or s.condition.variant for s in series), EVERY)
        sentences = [*_models(series), *_data(series), *_training(series), *_references(others)]
        lead = f"{scope}: " * (len(protocols) > 1)
        paragraphs.append(lead + " ".join([*sentences, NO_ADVANTAGE]))
    return [*paragraphs, " ".join(_statistics(analysis))] if paragraphs else []


def _numbers(values: Iterable[float]) -> str:
    ordered = sorted(values)
    return " to ".join(distinct(f"{value:,.10g}" for value in (ordered[0], ordered[-1])))


def _named(series: Sequence[Series], factor: str) -> str:
    return listing((getattr(one.cell, factor) for one in series), EVERY)


def _models(series: Sequence[Series]) -> Iterator[str]:
    version = series[0].runs[0].versions.get("qbench", "")
    yield (
        f"With qbench{f' {version}' * bool(version)}, we trained quantum convolutional neural "
        f"networks (ansatz {_named(series, 'ansatz')}) on data encoded by "
        f"{_named(series, 'encoder')}, under noise {_named(series, 'noise')}."
    )
    if ideal := [one for one in series if one.ideal]:
        yield f"The state preparation of {_named(ideal, 'encoder')} was idealised, taking no noise."
    aer = series[0].settings.get("backend") == "aer"
    simulator = "Qiskit Aer" if aer else "qbench's exact simulator"
    if all(one.cell.shots == "exact" for one in series):
        yield f"Expectation values came from {simulator}, without shot noise."
    else:
        yield f"Measurements were sampled from {simulator} (shots: {_named(series, 'shots')})."


def _data(series: Sequence[Series]) -> Iterator[str]:
    tasks = distinct(task_name(one.cell) for one in series)
    runs = [run for one in series for run in one.runs]
    yield (
        f"The {'task was' if len(tasks) == 1 else 'tasks were'} {listing(tasks, EVERY)}. Each "
        f"model had {_numbers(run.n_train for run in runs)} training, "
        f"{_numbers(run.n_validation for run in runs)} validation and "
        f"{_numbers(run.n_test for run in runs)} test samples."
    )
    if rotated := [one for one in series if one.runs[0].fold is not None]:
        yield (
            f"On {_named(rotated, 'dataset')}, the seeds rotated through the folds of a "
            f"stratified {N_FOLDS}-fold cross-validation."
        )


def _training(series: Sequence[Series]) -> Iterator[str]:
    settings, runs = series[0].settings, [run for one in series for run in one.runs]
    yield (
        f"Training minimised cross-entropy with Adam (learning rate "
        f"{_numbers(run.lr or 0 for run in runs)}, batch size {settings.get('batch')}) for "
        f"{_numbers(len(run.curve) for run in runs)} epochs, with "
        f"{_numbers(len(one.runs) for one in series)} seeds for each setting."
    )
    if any(run.tuned for run in runs):
        yield "The learning rate and input scale came from one search for all, on validation data."
    else:
        yield "No encoder was tuned."
    yield "The checkpoint was chosen on validation data."
    if any(run.biased_test_accuracy is not None for run in runs):
        yield "Figures labelled biased instead take the epoch that did best on the test set."


def _references(series: Sequence[Series]) -> Iterator[str]:
    if baselines := [one for one in series if one.cell.classical]:
        yield f"Classical baselines ({_named(baselines, 'encoder')}) used the same splits."
    if controls := [one for one in series if one.cell.control]:
        yield f"The controls were {_named(controls, 'control')}."
    if any(one.retests for one in series):
        yield "The trained models were tested again under other noise or shots."


def _statistics(analysis: Analysis) -> Iterator[str]:
    yield (
        "Accuracies are means over seeds. Their 95% intervals combine, in quadrature, a Student "
        "interval over the seeds with a Clopper–Pearson interval over the test samples; they do "
        "not cover a change of the training set's size or source."
    )
    if any(run.fold is not None for series in analysis.series for run in series.runs):
        yield (
            "Under cross-validation the samples' variance is enlarged, up to twofold, because "
            "the folds' training sets overlap."
        )
    if analysis.claims:
        yield (
            "Differences are paired by seed and by test sample. Their intervals hold together, "
            f"at 95%, over the {count(len(analysis.claims), 'difference')} tested for this "
            "report (a weighted Bonferroni correction)."
        )
