"""How to reproduce a report: its commands, settings, versions, plugins and cross-checks."""

from collections.abc import Iterable, Iterator

from qbench.analysis.claims import Analysis
from qbench.records import Study
from qbench.report.document import Band, Block, Bullets, Code, Paragraph, Table
from qbench.report.words import MISSING, count, distinct, grouped, listing


def provenance(analysis: Analysis) -> Iterator[Block]:
    study = analysis.study
    commands = distinct(manifest.command for manifest in study.manifests)
    yield Paragraph("Made by:" if len(commands) == 1 else "Merged from the runs of:")
    yield from map(Code, commands)
    if checks := list(_aer_checks(analysis)):
        yield Bullets(checks)
    yield from _settings(study)
    recorded = [
        *(m.versions for m in study.manifests),
        *(s.run.versions for s in study.runs.values()),
    ]
    versions = _by_key(pair for some in recorded for pair in some.items())
    yield Paragraph(f"Versions: {', '.join(f'{name} {v}' for name, v in versions.items())}.")
    origins = _by_key(pair for manifest in study.manifests for pair in manifest.origins.items())
    if origins:
        rows = [
            [", ".join(names), source]
            for source, names in grouped(origins, origins.__getitem__).items()
        ]
        caption = "Where each plugin came from."
        yield Table("plugins", caption, ["Plugins", "Origin"], [Band("", rows)], "ll")


def _by_key(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    values = grouped(distinct(pairs), lambda pair: pair[0])
    return {key: " and ".join(value for _, value in found) for key, found in values.items()}


def _aer_checks(analysis: Analysis) -> Iterator[str]:
    checks = [
        (s, run.aer_difference) for s in analysis.series for run in s.runs if run.aer_difference
    ]
    if gaps := [check.value for _, check in checks if check.value is not None]:
        meaning = next(check.meaning for _, check in checks if check.value is not None)
        yield (
            f"Cross-check against Qiskit Aer, in {count(len(gaps), 'cell')}: the largest "
            f"difference is {max(gaps):.1e}. {meaning}"
        )
    omitted = [(series, check) for series, check in checks if check.value is None]
    for reason, cases in grouped(omitted, lambda case: case[1].omitted).items():
        names = listing(series.name for series, _ in cases)
        yield f"Not checked against Aer in {count(len(cases), 'cell')} ({names}): {reason}"


def _settings(study: Study) -> Iterator[Table]:
    """The settings that all sections share, and then each section's own."""
    merged = len(study.manifests) > 1
    sections = {
        ": ".join(filter(None, [f"Command {number}" * merged, section.title])): section.settings
        for number, manifest in enumerate(study.manifests, start=1)
        for section in manifest.sections
    }
    if not sections:
        return
    first, *others = sections.values()
    shared = {k: v for k, v in first.items() if all(k in s and s[k] == v for s in others)}
    rows = [["All" if others else "This run", _spelt(shared)]] + [
        [title, _spelt({key: value for key, value in settings.items() if key not in shared})]
        for title, settings in sections.items()
        if settings != shared
    ]
    yield Table("settings", "Settings.", ["Applies to", "Settings"], [Band("", rows)], "ll")


def _spelt(settings: dict[str, object]) -> str:
    return "; ".join(f"{key} = {_value(value)}" for key, value in settings.items())


def _value(value: object) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_value, value)) or MISSING
    return MISSING if value is None or value == "" else str(value)
