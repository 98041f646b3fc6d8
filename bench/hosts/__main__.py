"""Times llama.cpp and transformers from end to end, with simdrope and without, on two threads."""

import argparse
import sys
from importlib.metadata import version
from pathlib import Path

import torch

from report import hosts

from . import in_llama, in_transformers


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/dev/bench-hosts", description=__doc__)
    for name in "build", "packaged_build", "packaged_prefix", "gguf":
        parser.add_argument(name, type=Path, help=argparse.SUPPRESS)
    host_names, types = (
        ["llama.cpp", in_llama.PACKAGED, "transformers"],
        list(in_transformers.TYPES),
    )
    parser.add_argument("--hosts", nargs="+", default=host_names, choices=host_names)
    parser.add_argument("--types", nargs="+", default=types, choices=types, help="in transformers")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also save the results")
    arguments = parser.parse_args()
    if arguments.json and (arguments.json.is_dir() or not arguments.json.parent.is_dir()):
        parser.error(f"--json {arguments.json} must name a file in an existing directory")
    torch.set_num_threads(2)

    speedups: list[hosts.Speedup] = []
    for host in dict.fromkeys(arguments.hosts):
        print(f"Timing {host}, for about ten minutes", file=sys.stderr)
        if host == "llama.cpp":
            speedups += in_llama.measure_speedups(arguments.build)
        elif host == in_llama.PACKAGED:
            speedups += in_llama.measure_packaged_speedups(
                arguments.packaged_build, arguments.packaged_prefix, arguments.gguf
            )
        else:
            speedups += in_transformers.measure_speedups(arguments.types)
        print(hosts.format_markdown(speedups, host), end="\n\n", flush=True)
    if arguments.json:
        context = {name: version(name) for name in ("llama-cpp-python", "torch", "transformers")}
        arguments.json.write_text(hosts.format_json(speedups, context), encoding="utf-8")


if __name__ == "__main__":
    main()
