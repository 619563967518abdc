"""The findings as plain sentences: claim by claim where they are few, and otherwise summed up."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from qbench.analysis.claims import Analysis, Claim, Group
from qbench.analysis.series import Series
from qbench.report import words
from qbench.report.fates import retest_verdicts
from qbench.report.words import Namer, grouped, listing, marked, points

MOST_SENTENCES = 6  # On one kind of claim.
LONGEST_PLACE = 70  # Characters. The table of the ranking has room for more.
CONTROL_PHRASES = {
    "no-entanglement": "Removing the encoder's entangling gates",
    "shuffled-pixels": "Shuffling the order of the features",
}


def verdicts(analysis: Analysis, groups: Sequence[Group] | None = None) -> list[str]:
    """The findings on some groups, by default on all."""
    groups = analysis.groups if groups is None else groups
    plain = [group for group in groups if group.encoders and not group.condition.control]
    if not plain:
        return ["No encoder was trained, so there is nothing to rank."]
    once = _without_repeats(plain)
    return [
        *_ranking(analysis, once),
        *_robustness(analysis, plain),
        *retest_verdicts(analysis, plain),
        *_baselines(analysis, once),
        *_controls(analysis, plain),
        *_shuffled_labels(groups),
    ]


def _without_repeats(groups: list[Group]) -> list[Group]:
    """A setting that two sections share is one piece of evidence."""
    same = grouped(groups, lambda g: (replace(g.condition, section=""), *map(marked, g.encoders)))
    return [first for first, *_ in same.values()]


def comparison_sentence(claim: Claim) -> str:
    ahead, behind, gap = marked(claim.ahead), marked(claim.behind), claim.gap
    lead = points(abs(gap.mean))
    if gap.margin is None:
        return f"{ahead} v {behind}: a gap of {lead} points, which one seed cannot tell from luck."
    if gap.sign:
        return f"{ahead} beats {behind} by {lead} points ({_interval(claim)})."
    return (
        f"{ahead} v {behind}: no detectable difference ({lead} points, {_interval(claim)}); "
        f"{_sensitivity([claim])}."
    )


def by_pair(claims: Sequence[Claim]) -> list[list[Claim]]:
    return list(grouped(claims, lambda c: frozenset((marked(c.first), marked(c.second)))).values())


def wins(claims: Sequence[Claim]) -> dict[str, list[Claim]]:
    """The claims that found a difference, by winner, from the most frequent."""
    won = grouped((claim for claim in claims if claim.gap.sign), lambda c: marked(c.ahead))
    return dict(sorted(won.items(), key=lambda item: -len(item[1])))


def _interval(claim: Claim) -> str:
    return f"95% interval {words.gap_interval(claim.gap, 1 if claim.gap.mean >= 0 else -1)}"


def _sensitivity(claims: Sequence[Claim]) -> str:
    sizes = [claim.gap.detectable for claim in claims if claim.gap.detectable is not None]
    if not sizes:
        return "one seed cannot tell any gap from luck"
    if median(sizes) >= 1:
        return "this run has too few seeds to detect any gap"
    return f"this run could {'typically ' * (len(sizes) > 1)}detect {points(median(sizes))} points"


def _placed(place: str, sentence: str) -> str:
    return f"On {place}: {sentence}" if place else sentence


def _ranking(analysis: Analysis, groups: list[Group]) -> list[str]:
    claims = analysis.claims_of("encoders", groups)
    namer = Namer([group.condition for group in groups])
    if not claims:
        return [_unopposed(groups)]
    if len(claims) <= MOST_SENTENCES:
        ordered = sorted(claims, key=lambda c: (groups.index(c.group), -abs(c.gap.mean)))
        return [_placed(namer(c.group.condition), comparison_sentence(c)) for c in ordered]
    if not any(claim.gap.sign for claim in claims):
        return [f"No two encoders differ detectably in any setting; {_sensitivity(claims)}."]
    pairs = by_pair(claims)
    if len(pairs) <= MOST_SENTENCES:
        pairs.sort(key=lambda pair: not wins(pair))
        return [*(_pair_summary(pair, namer) for pair in pairs), *_reversals(pairs, namer)]
    sections = grouped(groups, lambda group: group.condition.section)
    return [
        f"{title}: " * namer.many_sections + _leader_summary(analysis, found)
        for title, found in sections.items()
    ]


def _unopposed(groups: list[Group]) -> str:
    series = [one for group in groups for one in group.encoders]
    if len(series) == 1:
        accuracy = series[0].accuracy
        return (
            f"{marked(series[0])} scores {points(accuracy.mean)}% (95% interval "
            f"{words.interval(accuracy)}). There is no second encoder to compare it with."
        )
    means = words.span(one.accuracy.mean for one in series)
    return f"No two encoders share a setting, so none are compared. The models score {means}%."


def _pair_summary(claims: list[Claim], namer: Namer) -> str:
    if len(claims) == 1:
        return _placed(namer(claims[0].group.condition), comparison_sentence(claims[0]))
    parts = [_lead(name, won, len(claims), namer) for name, won in wins(claims).items()]
    if ties := [claim for claim in claims if not claim.gap.sign]:
        where = f"the other {len(ties)}".removesuffix(" 1") if parts else "any"
        parts.append(f"no detectable difference in {where} ({_sensitivity(ties)})")
    names = f"{marked(claims[0].first)} v {marked(claims[0].second)}"
    return f"{names}, in {len(claims)} settings: {'; '.join(parts)}."


def _lead(name: str, won: list[Claim], total: int, namer: Namer) -> str:
    margins = f"by {words.span(abs(claim.gap.mean) for claim in won)} points"
    if len(won) == total:
        return f"{name} is better in all, {margins}"
    places = namer.places([claim.group.condition for claim in won], most=len(won))
    return f"{name} is better in {len(won)}, {margins}" + f" [{places}]" * (
        len(places) <= LONGEST_PLACE
    )


def _reversals(pairs: list[list[Claim]], namer: Namer) -> list[str]:
    """Whether one order fits all the settings."""
    winners = [wins(pair) for pair in pairs]

    contested = [won for won in winners if len(won) == 2]
    if not contested:
        return ["No lead is reversed on another task or in another training setting."]
    sides = (max(won, key=lambda c: abs(c.gap.mean)) for won in contested[0].values())
    examples = [
        f"{marked(c.ahead)} beats {marked(c.behind)} on {namer(c.group.condition)}" for c in sides
    ]
    return [f"The ranking depends on the setting. For example, {', yet '.join(examples)}."]


def _leader_summary(analysis: Analysis, groups: list[Group]) -> str:
    claims = analysis.claims_of("encoders", groups)
    if not claims:
        return _unopposed(groups)
    if not any(claim.gap.sign for claim in claims):
        return f"No two encoders differ detectably; {_sensitivity(claims)}."
    if len(groups) > 1:
        tally = Counter(marked(series) for g in groups for series in _in_order(analysis, g))
        shares = listing((f"{name} in {times}" for name, times in tally.most_common()), most=5)
        return f"Best, or not detectably worse, out of {len(groups)} settings: {shares}."
    best, *tied = _in_order(analysis, groups[0])
    beaten = [claim for claim in claims if claim.gap.sign and claim.ahead is best]
    parts = [f"{marked(best)} scores highest, at {points(best.accuracy.mean)}%."]
    if beaten:
        margins = words.span(abs(claim.gap.mean) for claim in beaten)
        parts.append(f"It beats {listing(marked(c.behind) for c in beaten)} by {margins} points.")
    if tied:
        parts.append(f"It cannot be told from {listing(map(marked, tied))}.")
    return " ".join(parts)


def _in_order(analysis: Analysis, group: Group) -> list[Series]:
    leaders = analysis.leaders(group)
    return sorted((s for s in group.encoders if s in leaders), key=lambda s: -s.accuracy.mean)


def _robustness(analysis: Analysis, groups: list[Group]) -> list[str]:
    drops = analysis.claims_of("drop", groups)
    if not drops:
        return []
    steps = words.distinct((c.first.cell.noise, c.second.cell.noise) for c in drops)
    start = "From noise {} to {}".format(*steps[0]) if len(steps) == 1 else "As noise rises"
    contests = analysis.claims_of("robustness", groups)
    return [f"{start}, accuracy {_changes(drops)}.", *(_sturdier(contests) if contests else [])]


def _sturdier(contests: list[Claim]) -> list[str]:
    sentences = []
    for pair in by_pair(contests):
        for name, won in wins(pair).items():
            less = words.span(abs(claim.gap.mean) for claim in won)
            where = (
                f"in {len(won)} of {len(pair)} settings" if pair[1:] else f"({_interval(won[0])})"
            )
            rival = marked(won[0].behind)
            sentences.append(
                f"{name} is more robust than {rival}: it drops {less} points less {where}."
            )
    if len(sentences) > MOST_SENTENCES:
        return [f"In {len(sentences)} pairs of encoders, one drops detectably less than the other."]
    return sentences or [f"No encoder is detectably more robust; {_sensitivity(contests)}."]


def _changes(claims: list[Claim]) -> str:
    """What happens to accuracy from each claim's first cell to its second."""
    parts = []
    for verb, sign in (("falls", 1), ("rises", -1)):
        if found := [claim for claim in claims if claim.gap.sign == sign]:
            names = listing(marked(claim.first) for claim in found)
            sizes = words.span(abs(claim.gap.mean) for claim in found)
            parts.append(
                f"{verb} in {len(found)} of {len(claims)} cases ({names}; by {sizes} points)"
            )
    seen = words.span(-claim.gap.mean for claim in claims)
    return (
        " and ".join(parts)
        or f"moves by {seen} points, which is no detectable change; {_sensitivity(claims)}"
    )


def _baselines(analysis: Analysis, groups: list[Group]) -> list[str]:
    sentences = []
    claims = analysis.claims_of("baseline", groups)
    for name, found in grouped(claims, lambda claim: claim.second.name).items():
        scores = words.span(claim.second.accuracy.mean for claim in found)
        parts = [
            f"{verb} {_opponents(some, found)}"
            for verb, sign in (("beats", -1), ("loses to", 1), ("cannot be told from", 0))
            if (some := [claim for claim in found if claim.gap.sign == sign])
        ]
        sentences.append(
            f"The classical baseline {name} scores {scores}%. It {'; it '.join(parts)}."
        )
    return sentences


def _opponents(some: list[Claim], claims: list[Claim]) -> str:
    if len(some) == len(claims) > 1:
        return "every encoder" if some[0].gap.sign else "any encoder"
    names = listing(marked(claim.first) for claim in some)
    if len({claim.group for claim in claims}) == 1:
        return names
    return f"{names} ({len(some)} of {len(claims)} cells)"


def _controls(analysis: Analysis, groups: list[Group]) -> list[str]:
    claims = grouped(analysis.claims_of("control", groups), lambda c: c.second.cell.control)
    return [
        f"{CONTROL_PHRASES[name]}: accuracy {_changes(found)}." for name, found in claims.items()
    ]


def _shuffled_labels(groups: Sequence[Group]) -> list[str]:
    found = [s for g in groups if g.condition.control == "shuffled-labels" for s in g.encoders]
    if not found:
        return []
    scores = words.span(series.accuracy.mean for series in found)
    chance = words.span(series.majority_rate for series in found)
    return [f"On shuffled labels, the models score {scores}% and the majority class {chance}%."]
