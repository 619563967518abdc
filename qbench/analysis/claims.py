"""Every claim that a report makes, tested as one family."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from typing import Literal

from qbench.analysis.intervals import ERROR_RATE, Gap, Scores, estimate_gap
from qbench.analysis.series import Condition, Series, Stress, collect_series, unfinished_cells
from qbench.records import CellOutcome, Study

Kind = Literal["encoders", "baseline", "control", "drop", "robustness", "retest"]

# How the kinds that a report has share its error rate, so that no long list starves the rest.
WEIGHTS = {"encoders": 4, "retest": 3, "baseline": 1, "control": 1, "drop": 1, "robustness": 1}


@dataclass(frozen=True, eq=False)
class Group:
    """The encoders that met under one condition, and the baselines of their task."""

    condition: Condition
    encoders: list[Series]
    baselines: list[Series]

    @property
    def majority_rate(self) -> float:
        return (self.encoders or self.baselines)[0].majority_rate

    @property
    def noise_level(self) -> float | None:
        levels = [s.noise_level for s in self.encoders if s.noise_level is not None]
        return sum(levels) / len(levels) if levels else None

    @cached_property
    def stresses(self) -> list[Stress]:
        return list(dict.fromkeys(stress for series in self.encoders for stress in series.retests))

    def named(self, name: str) -> Series | None:
        return next((series for series in self.encoders if series.name == name), None)


@dataclass(frozen=True)
class Question:
    """Is `first` more accurate than `second`?

    For a control or a drop, `second` is the same encoder under the other condition. For
    robustness, both are the noisy cells, and the question is whether `first` lost less.
    """

    kind: Kind
    group: Group
    first: Series
    second: Series
    added: tuple[Scores, ...]
    taken: tuple[Scores, ...]
    stress: Stress | None = None


@dataclass(frozen=True)
class Claim(Question):
    """A question and its answer."""

    gap: Gap = field(kw_only=True)

    @property
    def ahead(self) -> Series:
        return self.first if self.gap.mean >= 0 else self.second

    @property
    def behind(self) -> Series:
        return self.second if self.gap.mean >= 0 else self.first


@dataclass(frozen=True, eq=False)
class Analysis:
    """All that the reports say about a study."""

    study: Study
    series: list[Series]
    groups: list[Group]
    sweeps: list[list[Group]]  # Groups that differ in noise alone, from the least to the most.
    claims: list[Claim]
    unfinished: list[CellOutcome]

    @cached_property
    def _claims_by_group(self) -> dict[tuple[Kind, Group], list[Claim]]:
        index = defaultdict(list)
        for claim in self.claims:
            index[claim.kind, claim.group].append(claim)
        return dict(index)

    def claims_of(self, kind: Kind, groups: Iterable[Group]) -> list[Claim]:
        return [claim for group in groups for claim in self._claims_by_group.get((kind, group), [])]

    def noisiest(self, groups: Iterable[Group]) -> list[Group]:
        """The groups, with each sweep of noise cut down to its last."""
        quieter = {group for sweep in self.sweeps for group in sweep[:-1]}
        return [group for group in groups if group not in quieter]

    def leaders(self, group: Group, stress: Stress | None = None) -> set[Series]:
        """The best encoder and all that cannot be told from it. Empty if nothing can be tested."""
        claims = self.claims_of("retest" if stress else "encoders", [group])
        tested = [c for c in claims if c.stress == stress and c.gap.margin is not None]
        means = {s: scores.mean for c in tested for s, scores in _contestants(c)}
        if not means:
            return set()
        best = max(means, key=means.__getitem__)
        return set(means) - {c.behind for c in tested if c.gap.sign and c.ahead is best}


def _contestants(claim: Claim) -> list[tuple[Series, Scores]]:
    return [(claim.first, claim.added[0]), (claim.second, claim.taken[0])]


_latest: list[Analysis] = []  # A Study cannot be hashed, which rules out functools.lru_cache.


def analyse(study: Study) -> Analysis:
    """Analyse a study, or return the last analysis if it was of this very study."""
    analysis = next((known for known in _latest if known.study is study), None) or _analyse(study)
    _latest[:] = [analysis]
    return analysis


def _analyse(study: Study) -> Analysis:
    series = collect_series(study)
    groups = _groups(series)
    sweeps = _sweeps(groups)
    questions = [
        *(question for group in groups for question in _questions_within(group)),
        *_control_questions(groups),
        *(question for sweep in sweeps for question in _noise_questions(sweep[0], sweep[-1])),
    ]
    return Analysis(study, series, groups, sweeps, _answer(questions), unfinished_cells(study))


def _groups(series: list[Series]) -> list[Group]:
    encoders: dict[Condition, list[Series]] = defaultdict(list)
    baselines: dict[Condition, list[Series]] = defaultdict(list)
    for one in series:
        (baselines if one.cell.classical else encoders)[one.condition].append(one)
    tasks = {condition.task for condition in encoders}
    groups = [Group(c, found, baselines.get(c.task, [])) for c, found in encoders.items()]
    return groups + [Group(c, [], found) for c, found in baselines.items() if c not in tasks]


def _sweeps(groups: list[Group]) -> list[list[Group]]:
    families = defaultdict(list)
    for group in groups:
        if group.noise_level is not None and not group.condition.control:
            families[replace(group.condition, noise="")].append(group)
    ordered = (sorted(family, key=lambda g: g.noise_level or 0) for family in families.values())
    return [sweep for sweep in ordered if sweep[0].noise_level != sweep[-1].noise_level]


def _versus(kind: Kind, group: Group, first: Series, second: Series) -> Question:
    return Question(kind, group, first, second, (first.scores,), (second.scores,))


def _questions_within(group: Group) -> Iterator[Question]:
    if group.condition.control:
        return
    for first, second in combinations(group.encoders, 2):
        yield _versus("encoders", group, first, second)
        for stress in group.stresses:
            if stress in first.retests and stress in second.retests:
                added, taken = (first.retests[stress],), (second.retests[stress],)
                yield Question("retest", group, first, second, added, taken, stress)
    for baseline in group.baselines:
        yield from (_versus("baseline", group, series, baseline) for series in group.encoders)


def _control_questions(groups: list[Group]) -> Iterator[Question]:
    by_condition = {group.condition: group for group in groups}
    for group in groups:
        plain = by_condition.get(replace(group.condition, control=""))
        # Shuffled labels are read against the majority class, which needs no pairing.
        if plain is None or group.condition.control in ("", "shuffled-labels"):
            continue
        for controlled in group.encoders:
            if original := plain.named(controlled.name):
                yield _versus("control", plain, original, controlled)


def _noise_questions(quiet: Group, noisy: Group) -> Iterator[Question]:
    pairs = [(before, after) for before in quiet.encoders if (after := noisy.named(before.name))]
    for before, after in pairs:
        yield _versus("drop", noisy, before, after)
    for (a_before, a_after), (b_before, b_after) in combinations(pairs, 2):
        added, taken = (a_after.scores, b_before.scores), (a_before.scores, b_after.scores)
        yield Question("robustness", noisy, a_after, b_after, added, taken)


def _answer(questions: list[Question]) -> list[Claim]:
    """Bonferroni's correction, with weights: the claims' error rates add up to ERROR_RATE."""
    counts = Counter(question.kind for question in questions)
    total = sum(WEIGHTS[kind] for kind in counts)
    rates = {kind: ERROR_RATE * WEIGHTS[kind] / total / count for kind, count in counts.items()}
    return [Claim(**vars(q), gap=estimate_gap(q.added, q.taken, rates[q.kind])) for q in questions]
