"""Measures the gate on the working tree: its false alarms, its sensitivity and its coverage.

Prints one line of JSON for each run of the gate.
"""

import argparse
import json
import os
import random
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from .comparison import ComparisonStatus, compute_exit_status
from .revisions import ROOT, build_runner, resolve_revision
from .timing import compare_times, list_case_names

# The loop in runner.cc, and its replacement. The case that $SLOWED_CASE names busy-waits for 3% of
# the time that its calls took, so its slowdown is known exactly.
CALL_LOOP = "for (size_t call = 0; call < call_count; ++call) entry.workload->Run(0, 1);"
SLOWED_CALL_LOOP = f"""
    static const char* const slowed_case = std::getenv("SLOWED_CASE");
    if (slowed_case == nullptr || entry.name != slowed_case) {{ {CALL_LOOP} return nullptr; }}
    const auto start = std::chrono::steady_clock::now();
    {CALL_LOOP}
    const auto end = start + (std::chrono::steady_clock::now() - start) * 103 / 100;
    while (std::chrono::steady_clock::now() < end) {{}}
"""
# The expansion of DELAY(n) in slowdowns.txt.
DELAY = r'for (auto step = static_cast<long>(\1); step > 0; --step) asm volatile("" : "+r"(step));'

TrialRecord = dict[str, object]  # one line of docs/results/gate-*.jsonl


class CandidateBuilder:
    """Builds runners from a copy of the working tree, each with at most one patch."""

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self._source_directory = directory / "source"
        self._build_count = 0
        resolve_revision(None).export_sources(self._source_directory)

    def build_runner(
        self, file: str = "", original: str = "", replacement: str = "", prefix: str = ""
    ) -> Path:
        """Patches `file`, builds the runner, and restores the file."""
        path = self._source_directory / (file or "CMakeLists.txt")
        text = path.read_text()
        if original not in text:
            raise SystemExit(f"{file} does not contain the text to replace: {original}")
        path.write_text(prefix + text.replace(original, replacement, 1))
        runner = build_runner("the working tree", self._source_directory, "native")
        path.write_text(text)
        self._build_count += 1
        return Path(shutil.copy(runner, self._directory / f"{self._build_count}.so"))


def run_trial(
    kind: str,
    runners: tuple[Path, Path],
    threshold: float,
    is_under_load: bool,
    injected_slowdown: str = "",
    case_pattern: str = "",
) -> TrialRecord:
    """Runs the gate once. It should report a case that matches `case_pattern` as slower."""
    start = time.monotonic()
    results = compare_times(*runners, threshold)
    expected = [
        result for result in results if case_pattern and re.search(case_pattern, result.case)
    ]
    slower = [result for result in results if result.status is ComparisonStatus.SLOWER]
    changes = [round(result.candidate.change, 4) for result in expected if result.candidate]
    return {
        "kind": kind,
        "plant": injected_slowdown,
        "loaded": is_under_load,
        "caught": any(result in expected for result in slower) if injected_slowdown else None,
        "change": max(changes, default=None),
        "others_slower": [result.case for result in slower if result not in expected][:3],
        "widened": sum(result.is_widened for result in results),
        "inconclusive": compute_exit_status(results) == 2,
        "seconds": round(time.monotonic() - start, 1),
    }


def measure_false_alarms(builder: CandidateBuilder, run_count: int) -> Iterator[TrialRecord]:
    runners = builder.build_runner(), builder.build_runner()
    # For load, two gates run concurrently: each keeps one core and the memory bus busy.
    for gate_count in 2, 1:
        with ThreadPoolExecutor(gate_count) as pool:
            load_flags = [gate_count > 1] * (run_count // 2)
            yield from pool.map(partial(run_trial, "equal", runners, 0.05), load_flags)


def measure_sensitivity(builder: CandidateBuilder, run_count: int) -> Iterator[TrialRecord]:
    includes = "#include <chrono>\n#include <cstdlib>\n"
    runners = (
        builder.build_runner(),
        builder.build_runner("bench/gate/runner.cc", CALL_LOOP, SLOWED_CALL_LOOP, includes),
    )
    for case in random.Random(1).sample(list_case_names(runners[0]), run_count):
        os.environ["SLOWED_CASE"] = case
        yield run_trial("exact", runners, 0.02, False, case, f"^{re.escape(case)}$")


def measure_coverage(builder: CandidateBuilder, line_pattern: str) -> Iterator[TrialRecord]:
    base = builder.build_runner()
    for line in (ROOT / "bench/gate/slowdowns.txt").read_text().splitlines():
        if not line.startswith("#") and re.search(line_pattern, line):
            name, file, original, replacement, case_pattern = line.split(" | ")
            replacement = re.sub(r"DELAY\((.*?)\);", DELAY, replacement)
            candidate = builder.build_runner(f"src/{file}", original, replacement)
            yield run_trial("coverage", (base, candidate), 0.05, False, name, case_pattern)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/dev/measure-gate", description=__doc__)
    parser.add_argument("kind", choices=["equal", "exact", "coverage"])
    parser.add_argument("--runs", type=int, default=0, help="default: 200 for equal, 20 for exact")
    parser.add_argument(
        "--only",
        default="",
        metavar="PATTERN",
        help="for coverage: use only the lines of bench/gate/slowdowns.txt that match",
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        builder = CandidateBuilder(Path(directory))
        trials = {
            "equal": measure_false_alarms(builder, arguments.runs or 200),
            "exact": measure_sensitivity(builder, arguments.runs or 20),
            "coverage": measure_coverage(builder, arguments.only),
        }
        for record in trials[arguments.kind]:
            print(json.dumps(record), flush=True)


if __name__ == "__main__":
    main()
