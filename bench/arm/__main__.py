"""Checks the inner loops of the Arm kernels, and estimates their speed with llvm-mca."""

import re
import subprocess
import sys
from pathlib import Path

from report.markdown import format_table

from .loops import ISAS, Loop, find_attention_loops, find_loops

# ISA, Neoverse core, and fp32 lanes per vector.
COLUMNS = [
    ("neon", "n1", 4),
    ("neon", "v1", 4),
    ("sve", "v1", 8),
    ("neon", "v2", 4),
    ("sve", "v2", 4),
    ("sve2", "v2", 4),
]
ITERATION_COUNT = 200


def estimate_cycles(loop: Loop, core: str) -> float:
    command = [
        "llvm-mca-19",
        "-mtriple=aarch64",
        f"-mcpu=neoverse-{core}",
        f"-iterations={ITERATION_COUNT}",
    ]
    source = "\n".join(["top:", *loop.instructions])
    report = subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True)
    return int(re.findall(r"Total Cycles: +(\d+)", report.stdout)[0]) / ITERATION_COUNT


def format_cell(loop: Loop, core: str, lane_count: int) -> str:
    element_count = 2 * lane_count * loop.vector_count
    cycle_count = estimate_cycles(loop, core)
    return f"{cycle_count / element_count:.2f} ({len(loop.instructions) / element_count:.2f})"


def format_attention_table(loops: list[Loop]) -> str:
    """SVE2 uses SVE's attention kernels."""
    loops_by_name = {(loop.kernel, loop.isa): loop for loop in loops}
    columns = [(isa, core) for isa, core, _ in COLUMNS if isa != "sve2"]

    def format_cycles(loop: Loop, core: str) -> str:
        return f"{estimate_cycles(loop, core) / loop.vector_count:.2f}"

    return format_table(
        ["Cycles per vector multiply-add", *(f"{core.upper()} {isa}" for isa, core in columns)],
        (
            [kernel, *(format_cycles(loops_by_name[kernel, isa], core) for isa, core in columns)]
            for kernel in sorted({loop.kernel for loop in loops})
        ),
    )


def main() -> None:
    object_directory = Path(sys.argv[1])
    loops = find_loops(object_directory / "kernels/vector_kernels.cc.o")
    if missing_isas := set(ISAS.values()) - {loop.isa for loop in loops if loop.kernel != "angles"}:
        sys.exit(f"found no loops for {', '.join(missing_isas)}")
    widest_loops = {
        (loop.kernel, loop.isa): loop for loop in sorted(loops, key=lambda loop: loop.vector_count)
    }
    rows = [
        [
            kernel,
            *(
                format_cell(widest_loops[kernel, isa], core, lane_count)
                for isa, core, lane_count in COLUMNS
            ),
        ]
        for kernel in sorted({loop.kernel for loop in loops})
    ]
    headings = [f"{core.upper()} {isa}" for isa, core, _ in COLUMNS]
    print(format_table(["Cycles (instructions) per element", *headings], rows))
    attention_loops = find_attention_loops(
        object_directory / "attention/kernels/vector_kernels.cc.o"
    )
    if not attention_loops:
        sys.exit("found no loops of attention")
    print(f"\n{format_attention_table(attention_loops)}")
    loops += attention_loops
    if violations := [violation for loop in loops for violation in loop.find_violations()]:
        sys.exit("\n".join(violations))
    print(f"\nNone of {len(loops)} inner loops has a spill, a call or a scalar conversion.")


if __name__ == "__main__":
    main()
