"""Finds the kernels' inner loops in an aarch64 object file."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ISAS = {"N_NEON_WITHOUT_AES": "neon", "N_SVE": "sve", "N_SVE2": "sve2"}
TYPES = {"float": "f32", "hwy::float16_t": "f16", "hwy::bfloat16_t": "bf16"}
LOADERS: dict[str | None, str] = {
    None: "f32",
    **{f"ElementLoader<{element}>": name for element, name in TYPES.items()},
    **{
        f"{'Block' if index < 2 else 'Byte'}Loader<(simdrope::CacheType){index}>": name
        for index, name in enumerate(["q8_0", "q4_0", "fp8", "int8"])
    },
}
STRIP = re.compile(
    r"Strip<RotationTraits<(?P<src>[\w:]+), (?P<dst>[\w:]+), (?P<interleaved>true|false)>, "
    r"(?P<scale>\w+), (?P<step>\w+)(<.*?>)?, (?P<leading>\d)ul, (?P<last>\w+)(<.*?>)?, "
    r"FullVector>::Run"
)
# The function with the most query rows, for each of attention's products.
ATTENTION_TILE = re.compile(
    r"void (?:MultiplyPanel<F32Arithmetic, 6ul, 4ul>"
    r"|(?:Key|Value)Product<(?P<loader>.*?) ?>::Run<4ul>)"
)
FORBIDDEN_INSTRUCTIONS = {
    "a spill": re.compile(r"\[(sp|x29)\b"),
    "a call": re.compile(r"^blr?\s"),
    "a scalar conversion": re.compile(r"^(b?fcvt\w*|[su]cvtf)\s+[hsdwx]\d"),
}


@dataclass(frozen=True)
class Loop:
    isa: str
    kernel: str
    vector_count: int  # vectors of pairs per iteration
    instructions: list[str]

    def find_violations(self) -> list[str]:
        return [
            f"{self.isa} {self.kernel} has {description}: {instruction}"
            for instruction in self.instructions
            for description, pattern in FORBIDDEN_INSTRUCTIONS.items()
            if pattern.search(instruction)
        ]


def find_inner_loop(body: str) -> list[str]:
    """Returns the shortest loop that multiplies floats, with its branches retargeted to `top`."""
    lines = re.findall(r"^ *([0-9a-f]+):\t(.*)", body, re.MULTILINE)
    addresses = [address for address, _ in lines]
    loops = []
    for end, (_, text) in enumerate(lines):
        branch = re.match(r"((?:b\.|cbn?z).*\s)([0-9a-f]+) <", text)
        if branch and branch[2] in addresses[:end]:
            inner_lines = lines[addresses.index(branch[2]) : end]
            loop = [re.sub(r"\b[0-9a-f]+ <.*", "top", text) for _, text in inner_lines]
            if any(text.startswith(("fmul", "fmla", "fmad")) for text in loop):
                loops.append([*loop, f"{branch[1]}top"])
    return min(loops, key=len)


def list_functions(path: Path) -> Iterator[tuple[str, str, str]]:
    """Yields the ISA, the name without namespaces and the disassembly of each Arm kernel."""
    command = ["aarch64-linux-gnu-objdump", "-dC", "--no-show-raw-insn", str(path)]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for name, body in re.findall(r"^[0-9a-f]+ <(.*)>:\n((?:.+\n)+)", listing, re.MULTILINE):
        target = re.match(r"(?:void )?(simdrope::(?:attention::)?(N_\w+)::)", name)
        if target and target[2] in ISAS:
            yield ISAS[target[2]], name.replace(target[1], ""), body


def find_attention_loops(path: Path) -> list[Loop]:
    """A loop's `vector_count` is its number of multiply-add instructions."""
    loops = []
    for isa, name, body in list_functions(path):
        if tile := ATTENTION_TILE.match(name):
            instructions = find_inner_loop(body)
            count = sum(text.startswith(("fmla", "fmad")) for text in instructions)
            kernel = f"{name.split()[1].partition('<')[0]} {LOADERS[tile['loader']]}"
            loops.append(Loop(isa, kernel, count, instructions))
    return loops


def find_loops(path: Path) -> list[Loop]:
    loops = []
    for isa, name, body in list_functions(path):
        if name.startswith("void ComputeAngles<(simdrope::Coordinates::Kind)0>"):
            loops.append(Loop(isa, "angles", 1, find_inner_loop(body)))
        elif strip := STRIP.match(name):
            step, last = (2 if strip[key] == "HalfBF16Step" else 1 for key in ("step", "last"))
            types = "-".join(dict.fromkeys(TYPES[strip[key]] for key in ("src", "dst")))
            pairing = "interleaved" if strip["interleaved"] == "true" else "half"
            kernel = f"{types} {pairing}" + (", normed" if strip["scale"] == "Scaled" else "")
            vector_count = step * int(strip["leading"]) + last
            loops.append(Loop(isa, kernel, vector_count, find_inner_loop(body)))
    return loops
