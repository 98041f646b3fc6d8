"""OpenVINO's RoPE node. It has no operator: the compiler fuses it from a model's formula."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import openvino as ov
import openvino.opset13 as ops
import torch

from .problem import PAIR_COUNT, Implementation, Problem

SLICE_END = 2**31 - 1


def slice_last_axis(x: Any, start: int, stop: int) -> Any:
    return ops.slice(x, [start], [stop], [1], [3])


def negate(x: Any) -> Any:
    return ops.multiply(x, ops.constant(-1.0, ov.Type.f32))


def rotate_like_gpt_neox(x: Any, cos: Any, sin: Any) -> Any:
    swapped = ops.concat(
        [negate(slice_last_axis(x, PAIR_COUNT, SLICE_END)), slice_last_axis(x, 0, PAIR_COUNT)], -1
    )
    return ops.add(ops.multiply(x, cos), ops.multiply(swapped, sin))


def rotate_like_flux(x: Any, cos: Any, sin: Any) -> Any:
    shape = list(x.get_output_shape(0))
    a, b = ops.split(ops.reshape(x, [*shape[:3], PAIR_COUNT, 2], False), -1, 2).outputs()
    swapped = ops.reshape(ops.concat([negate(b), a], -1), shape, False)
    return ops.add(ops.multiply(x, cos), ops.multiply(swapped, sin))


def compile_chain(
    problem: Problem, tensors: list[torch.Tensor], length: int, with_transpose: bool = False
) -> Any:
    """Returns an infer request, or None if this CPU has no RoPE node of the problem's type."""
    inputs = [ops.parameter(list(tensor.shape), ov.Type.f32) for tensor in tensors]
    y = inputs[0]
    for _ in range(length):
        if with_transpose:
            y = ops.transpose(ops.reshape(y, list(tensors[0].shape), False), [0, 2, 1, 3])
        y = (rotate_like_gpt_neox if problem.pairing == "half" else rotate_like_flux)(
            y, *inputs[1:]
        )
    settings = {
        "INFERENCE_NUM_THREADS": 1,
        "NUM_STREAMS": 1,
        "INFERENCE_PRECISION_HINT": problem.type,
    }
    model = ov.Core().compile_model(ov.Model([y], inputs), "CPU", settings)
    nodes = [node.get_rt_info() for node in model.get_runtime_model().get_ops()]
    ropes = [node for node in nodes if node["layerType"].astype(str) == "RoPE"]
    if len(ropes) != length or any(node["layerType"].astype(str) == "Transpose" for node in nodes):
        raise SystemExit(f"OpenVINO fused {len(ropes)} of {length} rotations on {problem}")
    if any(node["runtimePrecision"].astype(str) != problem.type for node in ropes):
        return None
    request = model.create_infer_request()
    for index, tensor in enumerate(tensors):
        request.get_input_tensor(index).data[:] = tensor.float().numpy()
    return request


def make_implementations(problem: Problem) -> Iterator[Implementation]:
    """A chain converts from and to fp32 at its ends, which is part of the subtracted overhead.

    The rotate-half node declares its output in place on its input (rope.cpp, `can_inplace`), so
    within a chain it runs in place. It writes a second buffer only if a transpose is fused into it.
    """
    short_length, long_length = problem.chain_lengths
    is_half_pairing = problem.pairing == "half"
    tables = [
        table.repeat(1, 2) if is_half_pairing else table.repeat_interleave(2, 1)
        for table in problem.make_tables()
    ]
    for head_major in (True, False) if is_half_pairing else (True,):
        tensors = [problem.x[None], *(table[None, :, None] for table in tables)]
        tensors = [tensor.transpose(1, 2) if head_major else tensor for tensor in tensors]
        short_request, long_request = (
            compile_chain(problem, tensors, length) for length in problem.chain_lengths
        )
        if short_request is None:
            return
        short_request.infer(share_outputs=True)
        output = torch.from_numpy(short_request.get_output_tensor().data)[0]
        problem.check_output(
            "OpenVINO", output.transpose(0, 1) if head_major else output, short_length
        )
        runs = (
            partial(request.infer, share_outputs=True) for request in (short_request, long_request)
        )
        yield Implementation(
            "OpenVINO", next(runs), next(runs), long_length - short_length, is_half_pairing
        )
    if not is_half_pairing:
        return
    # Each rotation reads the previous one's heads as tokens, so only a chain of one can be checked.
    tensors = [problem.x[None], *(table[None, None] for table in tables)]
    single_request, short_request, long_request = (
        compile_chain(problem, tensors, length, True) for length in (1, *problem.chain_lengths)
    )
    single_request.infer(share_outputs=True)
    problem.check_output(
        "OpenVINO", torch.from_numpy(single_request.get_output_tensor().data)[0].transpose(0, 1), 1
    )
    runs = (partial(request.infer, share_outputs=True) for request in (short_request, long_request))
    yield Implementation("OpenVINO", next(runs), next(runs), long_length - short_length)
