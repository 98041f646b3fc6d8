"""ncnn's RotaryEmbed layer, on [heads][tokens][head_dim] with a precomputed table."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import ncnn
import torch

from .problem import Implementation, Problem


def build_chain(problem: Problem, length: int) -> Any:
    """Each layer has its own table inputs, so that ncnn needs no Split layers to share a blob."""
    lines = ["Input x0 0 1 x0"]
    for i in range(length):
        lines += [f"Input {name}{i} 0 1 {name}{i}" for name in ("cos", "sin")]
        interleaved = int(problem.pairing == "interleaved")
        lines.append(f"RotaryEmbed rope{i} 3 1 x{i} cos{i} sin{i} x{i + 1} 0={interleaved}")
    net = ncnn.Net()
    net.opt.num_threads = 1
    net.opt.use_bf16_storage = problem.type == "bf16"
    net.opt.use_packing_layout = False  # the layer has no packed kernel
    net.load_param_mem("\n".join(["7767517", f"{len(lines)} {len(lines)}", *lines, ""]))
    net.load_model(ncnn.DataReaderFromEmpty())
    return net


def convert_to_mat(tensor: torch.Tensor, type_name: str) -> Any:
    values = tensor.float().contiguous().numpy()
    mat = ncnn.Mat(values).clone()
    if type_name == "f32":
        return mat
    rounded = ncnn.Mat()
    ncnn.cast_float32_to_bfloat16(mat, rounded, ncnn.Option())
    return rounded


def make_implementations(problem: Problem) -> Iterator[Implementation]:
    if problem.type == "f16":  # no kernel on x86-64
        return
    x = convert_to_mat(problem.x.transpose(0, 1), problem.type)
    tables = [convert_to_mat(table, problem.type) for table in problem.make_tables()]
    short_length, long_length = problem.chain_lengths
    net = build_chain(problem, long_length)

    # Both runs feed every input, so that they differ only in the layers that they run.
    def run_chain(length: int, convert: bool = False) -> Any:
        extractor = net.create_extractor()
        extractor.input("x0", x)
        for i in range(long_length):
            extractor.input(f"cos{i}", tables[0])
            extractor.input(f"sin{i}", tables[1])
        return extractor.extract(f"x{length}", 0 if convert else 1)[1]

    output = torch.tensor(run_chain(short_length, convert=True).numpy())
    problem.check_output("ncnn", output.transpose(0, 1), short_length)
    yield Implementation(
        "ncnn",
        partial(run_chain, short_length),
        partial(run_chain, long_length),
        long_length - short_length,
    )
