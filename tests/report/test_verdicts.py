import re
from typing import get_args

import pytest
from report.synthetic import Recipe, grid_study, merged, referee_study, small_study, study_of

from qbench.analysis.claims import analyse
from qbench.analysis.intervals import Gap
from qbench.records import CellOutcome
from qbench.report.accuracy_tables import drop_tables, retest_tables, summary_tables
from qbench.report.caveats import caveats
from qbench.report.document import Bold
from qbench.report.fates import Fate, fate_of
from qbench.report.verdicts import verdicts


def said(study):
    analysis = analyse(study)
    return "\n".join([*verdicts(analysis), *caveats(analysis)])


def bold_rows(study):
    analysis = analyse(study)
    (table,) = summary_tables(analysis, analysis.groups)
    return [row[0] for row in table.rows if isinstance(row[1], Bold)]


def test_a_lead_comes_with_its_size_and_interval():
    study = study_of([Recipe("hybrid", 0.8), Recipe("angle", 0.9)])
    found = re.search(
        r"angle beats hybrid by (\S+) points \(95% interval (\S+) to (\S+)\)", said(study)
    )
    gap, low, high = map(float, found.groups())
    accuracies = [stored.run.test_accuracy for stored in study.runs.values()]
    assert gap == pytest.approx(10 * (sum(accuracies[10:]) - sum(accuracies[:10])), abs=0.051)
    assert 0 < low < 10 < high


def test_a_tie_says_what_could_be_detected_and_shares_the_bold():
    assert re.search(r"no detectable difference .* could detect \d\.\d points", said(small_study()))
    assert bold_rows(small_study()) == ["angle", "hybrid"]


def test_one_seed_says_what_it_cannot_tell():
    study = small_study(seeds=range(1))
    assert "beats" not in said(study)
    assert "One seed cannot tell a better encoder from a luckier start" in said(study)
    assert bold_rows(study) == []


def test_96_cells_are_summed_up_in_a_few_sentences():
    sentences = verdicts(analyse(grid_study()))
    assert len(sentences) <= 10
    assert "angle is better in 16" in sentences[0] and "amplitude is better in 8" in sentences[0]
    assert any(sentence.startswith("The ranking depends on the setting") for sentence in sentences)


def test_a_setting_that_two_sections_share_is_reported_once():
    recipes = [Recipe(n, p, {"section": s}) for s in "AB" for n, p in (("a", 0.9), ("b", 0.8))]
    assert len(verdicts(analyse(study_of(recipes)))) == 1


def test_many_variants_are_summed_up_by_the_best():
    study = study_of([Recipe(f"v{index}", 0.9 if index < 2 else 0.7) for index in range(12)])
    (sentence,) = verdicts(analyse(study))
    assert re.fullmatch(
        r"v[01] scores highest.* 7 more by .* cannot be told from v[01]\.", sentence
    )


def noisy_pair(a_drop, b_drop, b_spread=0.005):
    cells = [
        ("a", "none", 0.9),
        ("a", "high", 0.9 - a_drop),
        ("b", "none", 0.8),
        ("b", "high", 0.8 - b_drop),
    ]
    return study_of(
        Recipe(e, p, {"noise": n}, spread=b_spread if e == "b" else 0.005) for e, n, p in cells
    )


def test_robustness_goes_to_the_smaller_drop_not_the_higher_accuracy():
    analysis = analyse(noisy_pair(0.08, 0.0))
    assert "b is more robust than a" in said(analysis.study)
    ((_, a, b),) = drop_tables(analysis, analysis.groups)[0].rows
    assert isinstance(b, Bold) and not isinstance(a, Bold)


def test_a_detected_drop_beside_an_undetected_one_is_no_difference():
    text = said(noisy_pair(0.05, 0.05, b_spread=0.05))
    assert "falls in 1 of 2 cases (a;" in text
    assert "No encoder is detectably more robust" in text


def test_retests_and_controls_say_where_the_ranking_holds():
    analysis = analyse(referee_study())
    text = said(analysis.study)
    assert "Every lead holds at noise mid, 64 shots" in text
    assert "A lead reverses at noise depolarizing:p1=0.003:p2=0.03" in text
    assert re.search(r"order of the features: accuracy moves by .* no detectable change", text)
    assert re.search(r"shuffled labels, the models score 4\d\.\d to 5\d\.\d%", text)
    (table,) = retest_tables(analysis, analysis.groups)
    assert [row[-1] for row in table.bands[0].rows] == ["reverses", "all fail", "holds", "all fail"]


def test_a_lead_that_a_retest_cannot_confirm_is_not_called_lost():
    lead, slight, none = (Gap(mean, 10, 0.05, 0.06) for mean in (-0.06, -0.045, -0.01))
    assert [fate_of(lead, again) for again in (lead, slight, none)] == list(get_args(Fate)[:3])


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ({"accuracy": 0.99}, "Too easy to rank on"),
        ({"accuracy": 0.5}, "Not shown to beat always guessing"),
        ({"decay": 0.1}, "had not converged"),
        ({"run": {"tuned": False}}, "Untuned: b"),
        ({"run": {"tuned": True, "biased_test_accuracy": 0.99}}, "labelled biased"),
        ({"resources": {"weights": 32}}, "a has 24 and b has 32"),
        ({"resources": {"ideal": True}}, "Idealised preparation flatters b"),
        ({"seeds": range(6)}, "compared on the seeds that they share"),
    ],
)
def test_a_caveat_appears_only_when_it_applies(change, warning):
    tuned = {"run": {"tuned": True}}
    first, second = Recipe("a", 0.99, **tuned), {"accuracy": 0.9, **tuned}
    assert caveats(analyse(study_of([first, Recipe("b", **second)]))) == []
    assert warning in said(study_of([first, Recipe("b", **(second | change))]))


def test_unbalanced_classes_are_named():
    assert "unbalanced" in said(small_study(minority=0.2))


def test_a_skipped_cell_gives_its_reason_unless_another_command_did_it():
    done = study_of([Recipe("wide", 0.9)])
    cell = done.manifests[0].outcomes[0].cell
    skipped = study_of(
        [], outcomes=[CellOutcome(cell=cell, status="skipped", reason="Too costly.")]
    )
    assert "Skipped: 1 cell of wide. Too costly." in said(skipped)
    assert "Skipped" not in said(merged(skipped, done))
