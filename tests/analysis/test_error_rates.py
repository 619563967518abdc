"""The promises of docs/reports.md, checked on fewer simulated reports than it quotes."""

import pytest
from analysis.simulation import APART, COVERED, EQUAL, World, coverage, false_alarms, power

from qbench.analysis import claims, intervals


@pytest.mark.parametrize("name", EQUAL)
def test_equal_encoders_are_called_different_in_at_most_5_percent_of_reports(name):
    world = EQUAL[name]
    repeats = 3000 // world.seeds if getattr(world, "tasks", 1) == 1 else 20
    assert false_alarms(world, repeats) <= 0.05


@pytest.mark.parametrize("name", COVERED)
def test_intervals_cover_the_true_accuracy(name):
    assert coverage(COVERED[name], 300) >= 0.93


@pytest.mark.parametrize("name", APART)
def test_a_gap_of_3_points_is_found(name):
    assert power(APART[name], 100) >= 0.8


def test_the_error_rates_of_all_claims_add_up_to_5_percent(monkeypatch):
    rates = []

    def recording(added, taken, rate):
        rates.append(rate)
        return intervals.estimate_gap(added, taken, rate)

    monkeypatch.setattr(claims, "estimate_gap", recording)
    (report,) = World((0.9,) * 3, 100, tasks=2, noises=("none", "mid"), extras=True).reports(1)
    kinds = {"encoders", "baseline", "control", "drop", "robustness", "retest"}
    assert {claim.kind for claim in report.claims} == kinds
    assert len(rates) == len(report.claims)
    assert sum(rates) == pytest.approx(0.05)


def test_the_detectable_gap_is_found_about_four_times_in_five():
    sizes = [report.claims[0].gap.detectable for report in World((0.91, 0.89)).reports(30)]
    half = sum(sizes) / len(sizes) / 2
    assert 0.7 <= power(World((0.9 + half, 0.9 - half)), 200) <= 0.9


def test_cross_validation_needs_its_allowance_for_overlapping_training_sets(monkeypatch):
    monkeypatch.setattr(intervals.Tally, "overlap", 1.0)
    assert false_alarms(EQUAL["the same, 25 seeds"], 200) > 0.05
