"""ONNX Runtime's RotaryEmbedding, in each layout that it supports."""

from collections.abc import Callable, Iterator
from functools import partial

import onnxruntime
import torch
from onnx import helper, numpy_helper

from .problem import HEAD_COUNT, Implementation, Problem


def build_chain(
    problem: Problem, x: torch.Tensor, out: torch.Tensor, length: int
) -> Callable[[], object]:
    constants = [*problem.make_tables(x.dtype), torch.arange(problem.token_count)[None]]
    names = ["cos", "sin", "ids"]
    nodes = [
        helper.make_node(
            "RotaryEmbedding",
            [f"x{i}", *names],
            [f"x{i + 1}"],
            num_heads=HEAD_COUNT,
            interleaved=int(problem.pairing == "interleaved"),
        )
        for i in range(length)
    ]
    element_type = helper.np_dtype_to_tensor_dtype(x.numpy().dtype)
    input_info, output_info = (
        helper.make_tensor_value_info(f"x{i}", element_type, x.shape) for i in (0, length)
    )
    initializers = [
        numpy_helper.from_array(constant.numpy(), name)
        for constant, name in zip(constants, names, strict=True)
    ]
    graph = helper.make_graph(nodes, "chain", [input_info], [output_info], initializers)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 23)])

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    binding = session.io_binding()
    binding.bind_cpu_input(input_info.name, x.numpy())
    binding.bind_output(output_info.name, "cpu", 0, element_type, out.shape, out.data_ptr())
    # The binding holds the tensors' addresses only, so the partial keeps them alive.
    return partial(lambda _memory: session.run_with_iobinding(binding), (x, out))


def make_implementations(problem: Problem) -> Iterator[Implementation]:
    if problem.type == "bf16":  # no CPU kernel
        return
    short_length, long_length = problem.chain_lengths
    for head_major in False, True:
        x = (problem.x.transpose(0, 1) if head_major else problem.x.flatten(1))[None].contiguous()
        out = torch.empty_like(x)
        run_short, run_long = (
            build_chain(problem, x, out, length) for length in problem.chain_lengths
        )
        run_short()
        problem.check_output(
            "ONNX Runtime", out[0].transpose(0, 1) if head_major else out, short_length
        )
        yield Implementation("ONNX Runtime", run_short, run_long, long_length - short_length)
