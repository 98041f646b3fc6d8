"""Times simdrope, its peers and two baselines on 40 heads of 128, on one thread."""

import argparse
import ctypes
import itertools
import os
import sys
from importlib.metadata import version
from pathlib import Path

import torch

from report import peers as summary

from . import key_cache, native, ncnn_layer, onnx_runtime, open_vino, pytorch
from .problem import TYPES, Problem, measure_implementations

PACKAGES = ["openvino", "onnxruntime", "ncnn", "llama-cpp-python", "torch"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench-peers", description=__doc__)
    parser.add_argument("build", type=Path, help=argparse.SUPPRESS)
    parser.add_argument(
        "--tokens",
        type=int,
        nargs="+",
        default=[1, 32, 512, 4096],
        choices=range(1, 16385),
        metavar="N",
    )
    parser.add_argument("--types", nargs="+", default=list(TYPES), choices=list(TYPES))
    parser.add_argument(
        "--key-cache", action="store_true", help="time the fused store and the shift instead"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save all timings")
    arguments = parser.parse_args()
    if arguments.json and (arguments.json.is_dir() or not arguments.json.parent.is_dir()):
        parser.error(f"--json {arguments.json} must name a file in an existing directory")
    versions = {package: version(package) for package in PACKAGES}

    def save_rows(rows: list[summary.Row]) -> None:
        if arguments.json:
            arguments.json.write_text(summary.format_json(rows, versions), encoding="utf-8")

    library = ctypes.CDLL(str(arguments.build / "peer_chains.so"))
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)

    if arguments.key_cache:
        rows = list(key_cache.measure_rows(library, arguments.tokens))
        save_rows(rows)
        for cache_types in ["f16"], ["q8_0", "q4_0"]:
            print(summary.format_key_cache_table(rows, cache_types), end="\n\n")
        return

    rows = []
    for type_name, pairing, token_count in itertools.product(
        arguments.types, ["half", "interleaved"], arguments.tokens
    ):
        problem = Problem(token_count, type_name, pairing)
        print(problem, file=sys.stderr)
        implementations = list(
            native.make_implementations(
                problem,
                library,
                [summary.SIMDROPE, summary.PLAIN_LOOP, "ggml", summary.GGML_ADAPTER],
            )
        )
        for peer in open_vino, onnx_runtime, ncnn_layer, pytorch:
            implementations += peer.make_implementations(problem)
        rows.append(
            summary.Row(type_name, pairing, token_count, measure_implementations(implementations))
        )
    save_rows(rows)

    problem = Problem(32, "f32", "half")
    dense_seconds = measure_implementations(
        [
            pytorch.make_dense_matrix_implementation(problem),
            *native.make_implementations(problem, library, [summary.SIMDROPE]),
        ]
    )
    print(", ".join(map(" ".join, versions.items())), end="\n\n")
    print(summary.format_markdown(rows))
    ratio = dense_seconds["dense matrix", False] / dense_seconds[summary.SIMDROPE, False]
    print(
        f"\nThe dense rotation matrix takes {ratio:.0f}x as long (fp32, 32 tokens, out of place)."
    )
    summary.draw_chart(rows).savefig(arguments.build / "peers.png", dpi=100)
    print(f"The chart is {arguments.build / 'peers.png'}", file=sys.stderr)


if __name__ == "__main__":
    main()
