"""Times simdrope and its peers on causal attention, in real models' shapes."""

import argparse
import itertools
import random
import statistics
import sys
import time
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import torch

from report.attention import AttentionRow, format_json, format_leads, format_times
from report.peers import SIMDROPE

from . import ggml, runtimes
from .problem import CACHE_TYPES, AttentionProblem, Implementation, Layer

# Query heads, KV heads, head_dim and the values' head_dim.
MODELS = {
    "SmolLM2-135M": (9, 3, 64, 64),
    "Phi-2": (32, 32, 80, 80),
    "Phi-3": (32, 32, 96, 96),
    "Llama-3-8B": (32, 8, 128, 128),
    "Qwen3-235B": (64, 4, 128, 128),
    "Gemma-3-4B": (8, 4, 256, 256),
    "DeepSeek-V2-Lite": (16, 1, 576, 512),
}
SIZES = ["1x128", "1x4096", "1x32768", "4x4096", "16x4096", "256x4096", "2048x2048"]
IMPLEMENTATIONS: dict[str, Implementation] = {
    SIMDROPE: runtimes.list_simdrope,
    "ONNX Runtime": runtimes.list_onnx_runtime,
    "OpenVINO": runtimes.list_openvino,
    "ggml": ggml.list_ggml,
    "PyTorch": runtimes.list_pytorch,
}
PACKAGES = ["onnxruntime", "openvino", "llama-cpp-python", "torch"]
MAX_DECODE_TOKEN_COUNT = 16
DRAM_BYTES = 64 << 20  # with the other implementations' copies, far more than a CPU's caches
ROUND_COUNT = 5
MAX_SECONDS_PER_VARIANT = 0.5


def time_layers(layers: list[Layer]) -> float:
    start = time.perf_counter()
    for layer in layers:
        layer()
    return (time.perf_counter() - start) / len(layers)


def measure_overhead(problem: AttentionProblem, implementation: Implementation) -> float:
    """Seconds for a call with next to no work."""
    tiny = AttentionProblem(1, 1, 32, 32, 1, 2, problem.cache_type, 1)
    layer = next(implementation(tiny))()
    return min(time_layers([layer]) for _ in range(20))


def measure_problem(problem: AttentionProblem) -> dict[str, float]:
    """Returns each implementation's median seconds in its fastest variant, over shuffled rounds."""
    cache_bytes = runtimes.store_in_cache(problem.tensors[1], problem.cache_type).data.nbytes
    cache_bytes *= 1 if problem.is_latent else 2
    is_decode = problem.token_count <= MAX_DECODE_TOKEN_COUNT
    layer_count = min(max(DRAM_BYTES // cache_bytes, 1), 64) if is_decode else 1
    variants: list[tuple[str, list[Layer], list[float]]] = []
    for name, implementation in IMPLEMENTATIONS.items():
        for make_layer in implementation(problem):
            layers = [make_layer() for _ in range(layer_count)]
            problem.check_output(name, layers[0]())
            variants.append((name, layers, []))
    for _ in range(ROUND_COUNT):
        for _, layers, samples in random.sample(variants, len(variants)):
            if sum(samples) * layer_count < MAX_SECONDS_PER_VARIANT:
                samples.append(time_layers(layers))
    return {
        name: min(statistics.median(samples) for other, _, samples in variants if other == name)
        - measure_overhead(problem, IMPLEMENTATIONS[name])
        for name in dict.fromkeys(name for name, _, _ in variants)
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench-peers --attention", description=__doc__)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=list(MODELS))
    parser.add_argument("--sizes", nargs="+", default=SIZES, choices=SIZES, help="queries x keys")
    parser.add_argument("--types", nargs="+", default=CACHE_TYPES, choices=CACHE_TYPES)
    parser.add_argument(
        "--threads", type=int, nargs="+", default=[1, 2], choices=range(1, 257), metavar="N"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save all timings")
    arguments = parser.parse_args()
    if arguments.json and (arguments.json.is_dir() or not arguments.json.parent.is_dir()):
        parser.error(f"--json {arguments.json} must name a file in an existing directory")
    torch.set_grad_enabled(False)

    rows = []
    for thread_count, model, size in itertools.product(
        arguments.threads, arguments.models, arguments.sizes
    ):
        print(f"{model}, {size}, {thread_count} threads", file=sys.stderr)
        torch.set_num_threads(thread_count)
        token_count, key_count = map(int, size.split("x"))
        shape = AttentionProblem(*MODELS[model], token_count, key_count, "f32", thread_count)
        for cache_type in arguments.types:
            if cache_type != "q8_0" or shape.head_dim % 32 == 0:
                seconds = measure_problem(replace(shape, cache_type=cache_type))
                rows.append(
                    AttentionRow(model, token_count, key_count, cache_type, thread_count, seconds)
                )
    versions = {package: version(package) for package in PACKAGES}
    if arguments.json:
        arguments.json.write_text(format_json(rows, versions), encoding="utf-8")
    print(
        ", ".join(map(" ".join, versions.items())),
        format_times(rows),
        format_leads(rows),
        sep="\n\n",
    )


if __name__ == "__main__":
    main()
