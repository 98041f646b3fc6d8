"""Compares the speed of two git revisions, on every ISA of this CPU.

Exit status: 0 no regression, 1 regression, 2 inconclusive, 3 could not run.
"""

import argparse
import platform
import signal
import sys
import tempfile
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NoReturn

from .comparison import compare_instruction_counts
from .counting import count_instructions, find_missing_programs
from .process import GateError
from .revisions import build_runners, resolve_revision
from .summary import Summary
from .timing import compare_times

EXIT_COULD_NOT_RUN = 3


class GateArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # argparse would exit with 2, which means inconclusive and does not fail CI.
        raise GateError(f"{message}\n{self.format_usage()}")


def parse_arguments() -> argparse.Namespace:
    parser = GateArgumentParser(prog="scripts/perf-gate", description=__doc__)
    parser.add_argument("base", metavar="BASE")
    parser.add_argument(
        "candidate", metavar="CANDIDATE", nargs="?", help="default: the working tree"
    )
    parser.add_argument(
        "--threshold",
        type=float,
        default=5,
        metavar="PERCENT",
        help="the smallest slowdown that fails (default: 5)",
    )
    parser.add_argument(
        "--markdown", type=Path, metavar="FILE", help="also write a pull request comment"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every case's results")
    parser.add_argument(
        "--counts",
        choices=["auto", "on", "off"],
        default="auto",
        help="on x86-64, also compare NEON and SVE by instruction counts under QEMU "
        "(auto: if QEMU and a cross compiler are installed)",
    )
    parser.add_argument(
        "--runners",
        action="store_true",
        help="BASE and CANDIDATE are shared libraries that implement bench/gate/runner.h",
    )
    arguments = parser.parse_args()
    if not 0 < arguments.threshold < 1000:
        parser.error(f"--threshold is {arguments.threshold}; it must be above 0 and below 1000")
    if arguments.runners and arguments.candidate is None:
        parser.error("--runners requires both BASE and CANDIDATE")
    for path in filter(None, (arguments.markdown, arguments.json)):
        if path.is_dir() or not path.parent.is_dir():
            parser.error(f"cannot write {path}: it is a directory, or its parent does not exist")
    return arguments


def log_progress(message: str) -> None:
    # A single write, so that the lines of two threads do not interleave.
    print(f"{message}\n", end="", file=sys.stderr, flush=True)


def compare_revisions(arguments: argparse.Namespace, threshold: float, directory: Path) -> Summary:
    base, candidate = resolve_revision(arguments.base), resolve_revision(arguments.candidate)
    notes = []
    should_count = arguments.counts != "off" and platform.machine() == "x86_64"
    if should_count and (missing_programs := find_missing_programs()):
        notes.append(
            f"NEON and SVE were not compared: that needs {' and '.join(missing_programs)}."
        )
        should_count = False
        if arguments.counts == "on":
            raise GateError(notes[-1])

    # The names have equal lengths, so that paths compiled into the builds do not shift any code.
    sources = [(base, directory / "a"), (candidate, directory / "b")]
    for revision, source_directory in sources:
        revision.export_sources(source_directory)

    base_runner, candidate_runner = build_runners(sources, "native", log_progress)
    log_progress("Timing")
    results = compare_times(base_runner, candidate_runner, threshold)
    if should_count:
        counters = build_runners(sources, "aarch64", log_progress)
        log_progress("Counting instructions")
        with ThreadPoolExecutor() as pool:
            base_counts, candidate_counts = pool.map(count_instructions, counters)
        results += compare_instruction_counts(base_counts, candidate_counts, threshold)
        notes.append(
            "NEON and SVE (256 bits) results are instruction counts under QEMU, not times."
        )
    return Summary(base.label, candidate.label, threshold, results, notes)


def main() -> int:
    arguments = parse_arguments()
    threshold = arguments.threshold / 100
    if arguments.runners:
        results = compare_times(Path(arguments.base), Path(arguments.candidate), threshold)
        summary = Summary(arguments.base, arguments.candidate, threshold, results, [])
    else:
        with tempfile.TemporaryDirectory(prefix="simdrope-gate-") as directory:
            summary = compare_revisions(arguments, threshold, Path(directory))
    print(summary.format_text())
    if arguments.markdown:
        arguments.markdown.write_text(summary.format_markdown(), encoding="utf-8")
    if arguments.json:
        arguments.json.write_text(summary.format_json(), encoding="utf-8")
    return summary.exit_status


if __name__ == "__main__":
    signal.signal(
        signal.SIGTERM, signal.default_int_handler
    )  # so that temporary builds are deleted
    try:
        sys.exit(main())
    except (GateError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
    except Exception:  # Python would exit with 1, which means a regression.
        traceback.print_exc()
    sys.exit(EXIT_COULD_NOT_RUN)
