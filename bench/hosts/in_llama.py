"""Times llama.cpp with simdrope and without."""

import json
import os
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from report import hosts

PACKAGED = "conda-forge"
Pairs = dict[tuple[str, str], hosts.TimePairs]  # by case and variant


def run_program(*command: str | Path, preload: Path | None = None) -> str:
    variables = {"LD_PRELOAD": str(preload or ""), "SIMDROPE_GGML_LOG": "0"}
    return subprocess.check_output(command, text=True, env=os.environ | variables)


def parse_pairs(output: str) -> Pairs:
    pairs: Pairs = defaultdict(list)
    for line in output.splitlines():
        case, variant, ggml_seconds, simdrope_seconds = line.split("\t")
        pairs[case, variant].append((float(ggml_seconds), float(simdrope_seconds)))
    return pairs


def measure_speedups(build: Path) -> Iterator[hosts.Speedup]:
    pairs = parse_pairs(run_program(build / "llama_times"))
    return (hosts.compute_speedup("llama.cpp", *key, times) for key, times in pairs.items())


def run_llama_bench(
    prefix: Path, model: Path, cache_type: str, preload: Path | None
) -> dict[str, list[float]]:
    """Returns the seconds of each repetition, by case, for the faster setting of -fa."""
    options = f"-t 2 -p 256 -n 32 -d 0,2048 -r 3 -o json -ctk {cache_type} -ctv {cache_type} -fa "
    options += "0,1" if cache_type == "f16" and preload is None else "1"
    output = run_program(prefix / "bin/llama-bench", "-m", model, *options.split(), preload=preload)
    seconds = {}
    for test in sorted(json.loads(output), key=lambda test: -test["avg_ns"]):
        case = f"{'Prompt of 256' if test['n_prompt'] else '32 tokens'}, depth {test['n_depth']}"
        seconds[case] = [nanoseconds / 1e9 for nanoseconds in test["samples_ns"]]
    return seconds


def measure_packaged_speedups(build: Path, prefix: Path, gguf: Path) -> Iterator[hosts.Speedup]:
    """Compares separate processes, with LD_PRELOAD and without, as a user would."""
    preloads = None, build / "lib/libsimdrope_preload.so"
    with tempfile.TemporaryDirectory() as directory:
        model = Path(directory, "model.gguf")
        subprocess.run(
            [prefix / "bin/llama-quantize", gguf, model, "Q8_0"], check=True, capture_output=True
        )
        for cache_type in "f16", "q8_0":
            stock, preloaded = (run_llama_bench(prefix, model, cache_type, p) for p in preloads)
            for case in sorted(stock):
                times = list(zip(stock[case], preloaded[case], strict=True))
                yield hosts.compute_speedup(PACKAGED, case, cache_type, times)

    # With LD_PRELOAD, the first time of a pair is that of the preloaded library.
    stock_pairs, preloaded_pairs = (
        parse_pairs(run_program(build / "llama_times", "shift", preload=p)) for p in preloads
    )
    for key, pairs in stock_pairs.items():
        times = [(a[0], b[0]) for a, b in zip(pairs, preloaded_pairs[key], strict=True)]
        yield hosts.compute_speedup(PACKAGED, *key, times)
