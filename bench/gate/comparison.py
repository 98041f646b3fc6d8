"""Classifies each case from its samples. A change is a time divided by the base's time, minus 1."""

import math
import statistics
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import Enum

CONFIDENCE = 0.99
# If a larger fraction of the cases needs a widened threshold, the machine itself is too noisy.
MAX_WIDENED_FRACTION = 0.25


class ComparisonStatus(str, Enum):
    """In order of decreasing severity. The values appear in the gate's JSON."""

    LOST = "lost"  # only the base has the case
    SLOWER = "slower"
    NEW = "new"  # only the candidate has the case
    FASTER = "faster"
    UNCHANGED = "unchanged"


@dataclass(frozen=True)
class Estimate:
    """A change, and the bounds of its confidence interval."""

    change: float
    low: float
    high: float

    def is_slower(self, threshold: float) -> bool:
        return self.change >= threshold and self.low > threshold / 2

    def is_faster(self, threshold: float) -> bool:
        return self.change <= -threshold and self.high < -threshold / 2


@dataclass(frozen=True)
class Samples:
    """One change per process. The control is a second copy of the base."""

    candidate: Sequence[float]
    control: Sequence[float]


@dataclass(frozen=True)
class CaseResult:
    case: str
    metric: str  # "time" or "instruction count"
    status: ComparisonStatus
    candidate: Estimate | None = None
    control: Estimate | None = None
    threshold: float = 0  # at which the case was classified
    is_widened: bool = False  # whether noise raised that above the requested threshold


def estimate_change(changes: Sequence[float]) -> Estimate:
    """Returns the median with the sign test's interval, which assumes no distribution."""
    ordered, count = sorted(changes), len(changes)
    excluded_count, tail_probability = -1, 0.0  # at each end
    while True:
        tail_probability += math.comb(count, excluded_count + 1) / 2**count
        if tail_probability > (1 - CONFIDENCE) / 2:
            break
        excluded_count += 1
    if excluded_count < 0:
        raise ValueError(f"{count} samples are too few for a {CONFIDENCE:.0%} interval")
    return Estimate(
        statistics.median(ordered), ordered[excluded_count], ordered[-1 - excluded_count]
    )


def classify_at_threshold(
    threshold: float, candidate: Estimate, control: Estimate
) -> ComparisonStatus | None:
    """Returns None if the samples are too noisy for `threshold`."""
    if control.is_slower(threshold) or control.is_faster(threshold):
        return None
    if candidate.is_slower(threshold):
        return ComparisonStatus.SLOWER
    if candidate.high >= 2 * threshold or candidate.change >= threshold:
        return None
    return ComparisonStatus.FASTER if candidate.is_faster(threshold) else ComparisonStatus.UNCHANGED


def classify_case(case: str, samples: Samples, threshold: float) -> CaseResult:
    """Uses `threshold`, or the first multiple of it for which the samples are not too noisy."""
    candidate, control = estimate_change(samples.candidate), estimate_change(samples.control)
    multiple = 1
    while (status := classify_at_threshold(multiple * threshold, candidate, control)) is None:
        multiple += 1 + multiple // 8
    return CaseResult(case, "time", status, candidate, control, multiple * threshold, multiple > 1)


SampleCases = Callable[[list[str]], dict[str, Samples]]


def classify_in_two_passes(
    cases: list[str], screen: SampleCases, confirm: SampleCases, threshold: float
) -> list[CaseResult]:
    """Screens every case. A noisy or possibly slower one is classified from new samples only."""
    results = {
        case: classify_case(case, samples, threshold) for case, samples in screen(cases).items()
    }
    unresolved_cases = [
        case
        for case, result in results.items()
        if result.is_widened
        or (result.candidate is not None and result.candidate.high >= threshold)
    ]
    if unresolved_cases:
        for case, samples in confirm(unresolved_cases).items():
            results[case] = classify_case(case, samples, threshold)
    return list(results.values())


def compare_instruction_counts(
    base: dict[str, int], candidate: dict[str, int], threshold: float
) -> list[CaseResult]:
    results = find_unmatched_cases(base, candidate, "instruction count")
    for case in base:
        if case in candidate:
            change = candidate[case] / base[case] - 1
            estimate = Estimate(change, change, change)
            status = ComparisonStatus.UNCHANGED
            if estimate.is_slower(threshold):
                status = ComparisonStatus.SLOWER
            elif estimate.is_faster(threshold):
                status = ComparisonStatus.FASTER
            results.append(CaseResult(case, "instruction count", status, estimate, None, threshold))
    return results


def find_unmatched_cases(
    base: Collection[str], candidate: Collection[str], metric: str
) -> list[CaseResult]:
    return [
        *(
            CaseResult(case, metric, ComparisonStatus.LOST)
            for case in base
            if case not in candidate
        ),
        *(CaseResult(case, metric, ComparisonStatus.NEW) for case in candidate if case not in base),
    ]


def compute_exit_status(results: Sequence[CaseResult]) -> int:
    """Returns 0 for no regression, 1 for a regression and 2 for an inconclusive run."""
    if any(result.status in (ComparisonStatus.LOST, ComparisonStatus.SLOWER) for result in results):
        return 1
    timed_results = [result for result in results if result.control]
    widened_count = sum(result.is_widened for result in timed_results)
    return 2 if widened_count > MAX_WIDENED_FRACTION * len(timed_results) else 0
