"""Compares two runners by time."""

import json
import shutil
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

from . import sampler
from .comparison import CaseResult, Samples, classify_in_two_passes, find_unmatched_cases
from .process import GateError, run_command


class SamplerLauncher:
    """Runs sampler.py in a new process for each sample."""

    def __init__(self, base: Path, candidate: Path, temporary_directory: str) -> None:
        self._runners = {"base": base, "control": base, "candidate": candidate}
        self._temporary_directory = temporary_directory

    def run_process(self, cases: list[str], round_count: int) -> Any:
        # A file keeps its physical pages, and some sets of pages slow a kernel by 20% in every
        # process. So each process loads new copies. They are deleted only after the last sample,
        # so that their pages are not reused.
        directory = tempfile.mkdtemp(dir=self._temporary_directory)
        copies = {
            role: shutil.copy(path, f"{directory}/{role}.so")
            for role, path in self._runners.items()
        }
        request = json.dumps({"runners": copies, "cases": cases, "round_count": round_count})
        command = [sys.executable, "-I", "-S", sampler.__file__]
        return json.loads(run_command(command, "a runner failed", request.encode()))

    def list_cases(self) -> dict[str, list[str]]:
        """Returns the case names of each role's runner."""
        return dict(self.run_process([], 0))

    def sample_cases(
        self, cases: list[str], process_count: int, round_count: int
    ) -> dict[str, Samples]:
        outputs = [self.run_process(cases, round_count) for _ in range(process_count)]
        return {
            case: Samples(
                [compute_paired_change(output[case], "candidate") for output in outputs],
                [compute_paired_change(output[case], "control") for output in outputs],
            )
            for case in cases
        }


def compute_paired_change(seconds: dict[str, list[float]], role: str) -> float:
    """Divides each time by the base's time in the same round, which cancels the machine's drift."""
    pairs = zip(seconds[role], seconds["base"], strict=True)
    return statistics.median(time / base_time for time, base_time in pairs) - 1


def list_case_names(runner: Path) -> list[str]:
    with tempfile.TemporaryDirectory() as directory:
        return SamplerLauncher(runner, runner, directory).list_cases()["base"]


def compare_times(base: Path, candidate: Path, threshold: float) -> list[CaseResult]:
    with tempfile.TemporaryDirectory() as directory:
        launcher = SamplerLauncher(base, candidate, directory)
        names = launcher.list_cases()
        if not names["base"]:
            raise GateError(f"the base runner, {base}, has no cases")
        common_cases = [case for case in names["base"] if case in names["candidate"]]
        screen = partial(launcher.sample_cases, process_count=12, round_count=3)
        confirm = partial(launcher.sample_cases, process_count=31, round_count=5)
        results = classify_in_two_passes(common_cases, screen, confirm, threshold)
    return results + find_unmatched_cases(names["base"], names["candidate"], "time")
