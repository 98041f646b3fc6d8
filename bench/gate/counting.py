"""Counts the instructions of each aarch64 case under QEMU."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

from .process import GateError

REQUIRED_PROGRAMS = ("aarch64-linux-gnu-g++", "qemu-aarch64")


def find_missing_programs() -> list[str]:
    return [program for program in REQUIRED_PROGRAMS if shutil.which(program) is None]


def count_between_marks(trace: Iterable[bytes]) -> list[int]:
    """Returns the instruction count between each pair of calls of simdrope_gate_mark.

    `trace` has one line per instruction, which ends in the name of its function.
    """
    interval_counts, count = [], 0
    for line in trace:
        if not line.endswith(b" simdrope_gate_mark\n"):
            count += 1
        elif count:
            interval_counts.append(count)
            count = 0
    return interval_counts[1::2]


def count_instructions(counter: Path) -> dict[str, int]:
    # QEMU 8.1 renamed the option.
    usage = subprocess.run(["qemu-aarch64", "-h"], capture_output=True, check=False).stdout
    single_step_option = "-one-insn-per-tb" if b"-one-insn-per-tb" in usage else "-singlestep"
    command = [
        "qemu-aarch64",
        "-L",
        "/usr/aarch64-linux-gnu",
        single_step_option,
        "-d",
        "exec,nochain",
    ]
    command += ["-cpu", "max,sve-default-vector-length=32", str(counter)]
    with tempfile.TemporaryFile("w+") as output:
        with subprocess.Popen(command, stdout=output, stderr=subprocess.PIPE) as qemu:
            counts = count_between_marks(qemu.stderr or ())
        output.seek(0)
        names = output.read().splitlines()
    if qemu.returncode != 0 or not counts or len(counts) != len(names):
        raise GateError(f"counting under QEMU failed (status {qemu.returncode}): {names[-1:]}")
    return dict(zip(names, counts, strict=True))
