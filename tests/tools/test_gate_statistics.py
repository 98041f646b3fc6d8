"""Tests the gate's statistics on seeded synthetic samples."""

import json
import random

import pytest

from gate.comparison import (
    ComparisonStatus,
    Estimate,
    Samples,
    classify_case,
    classify_in_two_passes,
    compare_instruction_counts,
    compute_exit_status,
    estimate_change,
)
from gate.counting import count_between_marks
from gate.summary import Summary
from gate.timing import compute_paired_change


def draw_samples(generator, mean, count, deviation=0.02):
    """One sample in ten is an outlier, as on a shared machine."""
    return [
        generator.gauss(mean, deviation * generator.choices([1, 10], [9, 1])[0])
        for _ in range(count)
    ]


def make_sampler(generator, count, changes, control=0.0, deviation=0.02):
    return lambda cases: {
        case: Samples(
            draw_samples(generator, changes.get(case, 0), count, deviation),
            draw_samples(generator, control, count, deviation),
        )
        for case in cases
    }


def simulate_gate(seed, changes, **options):
    generator = random.Random(seed)
    samplers = [make_sampler(generator, count, changes, **options) for count in (12, 31)]
    return classify_in_two_passes([str(case) for case in range(100)], *samplers, 0.05)


@pytest.mark.parametrize(("count", "low", "high"), [(8, 0, 7), (12, 1, 10), (31, 7, 23)])
def test_interval_matches_sign_test(count, low, high):
    assert estimate_change(range(count)[::-1]) == Estimate((count - 1) / 2, low, high)


def test_rejects_too_few_samples():
    with pytest.raises(ValueError, match="too few"):
        estimate_change([0.0] * 7)


def test_interval_covers_true_change():
    generator = random.Random(1)
    estimates = [estimate_change(draw_samples(generator, 0.03, 12)) for _ in range(4000)]
    assert 0.99 <= sum(estimate.low <= 0.03 <= estimate.high for estimate in estimates) / 4000 < 1


def test_equal_code_passes():
    assert {compute_exit_status(simulate_gate(seed, {})) for seed in range(40)} == {0}


def test_reports_slower_case_and_its_change():
    for seed in range(20):
        results = simulate_gate(seed, {"7": 0.10, "8": -0.10})
        (slower,) = (result for result in results if result.status is ComparisonStatus.SLOWER)
        assert (slower.case, compute_exit_status(results)) == ("7", 1)
        assert slower.candidate.change == pytest.approx(0.10, abs=0.02)


def test_slowdown_in_first_pass_only_is_not_a_regression():
    generator = random.Random(2)
    screen, confirm = make_sampler(generator, 12, {"a": 0.5}), make_sampler(generator, 31, {})
    assert compute_exit_status(classify_in_two_passes(["a"], screen, confirm, 0.05)) == 0


@pytest.mark.parametrize("control", [0.1, -0.1])
def test_changed_control_in_every_case_is_inconclusive(control):
    assert compute_exit_status(simulate_gate(3, {"7": 0.06}, control=control)) == 2


def test_noisy_case_uses_and_prints_widened_threshold():
    stable = [classify_case(str(case), Samples([0.0] * 12, [0.0] * 12), 0.05) for case in range(4)]
    noisy = classify_case("a", Samples([0.29, -0.29] * 16, [0.0] * 32), 0.05)
    assert (noisy.status, noisy.threshold) == (ComparisonStatus.UNCHANGED, pytest.approx(0.15))
    assert compute_exit_status([noisy, *stable]) == 0
    assert compute_exit_status([noisy, stable[0]]) == 2
    assert "15%, for noise" in Summary("old", "new", 0.05, [noisy, *stable], []).format_text()


def test_detects_large_slowdown_despite_changed_control():
    result = classify_case("a", Samples([0.3] * 12, [0.07] * 12), 0.05)
    assert result.status is ComparisonStatus.SLOWER


def test_status_depends_on_threshold():
    samples = Samples([0.03] * 12, [0.0] * 12)
    statuses = [classify_case("a", samples, threshold).status for threshold in (0.02, 0.05)]
    assert statuses == ["slower", "unchanged"]


def test_paired_change_cancels_drift():
    base = [1.0, 3.0, 2.0]
    seconds = {"base": base, "candidate": [1.1 * time for time in base]}
    assert compute_paired_change(seconds, "candidate") == pytest.approx(0.1)


def test_classifies_instruction_counts():
    base = {"same": 100, "up": 100, "down": 100, "removed": 1}
    results = compare_instruction_counts(
        base, {"same": 101, "up": 110, "down": 90, "added": 1}, 0.05
    )
    assert {result.case: result.status.value for result in results} == {
        "same": "unchanged",
        "up": "slower",
        "down": "faster",
        "removed": "lost",
        "added": "new",
    }


def test_counts_only_instructions_between_marks():
    trace = [
        b"Trace 0: [0] simdrope_gate_mark\n" if symbol == "m" else b"Trace 0: [0] f\n"
        for symbol in "..mm...m....m.m.."
    ]
    assert count_between_marks(trace) == [3, 1]


def test_json_keys_are_stable():
    result = classify_case("a", Samples([0.0] * 12, [0.0] * 12), 0.05)
    estimate = {"change": 0, "low": 0, "high": 0}
    assert json.loads(Summary("old", "new", 0.05, [result], []).format_json()) == {
        "outcome": "no regression",
        "base": "old",
        "candidate": "new",
        "threshold": 0.05,
        "findings": [
            {
                "case": "a",
                "measure": "time",
                "verdict": "unchanged",
                "candidate": estimate,
                "control": estimate,
                "threshold": 0.05,
                "widened": False,
            }
        ],
        "notes": [],
    }
