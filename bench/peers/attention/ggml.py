"""llama.cpp's attention graphs, with flash attention and without, in llama-cpp-python's ggml."""

import ctypes
import sysconfig
import weakref
from collections.abc import Iterator
from ctypes import c_bool, c_float, c_int, c_int64, c_size_t, c_void_p
from functools import cache, partial
from pathlib import Path
from typing import Any, ClassVar

import torch

from .problem import AttentionProblem, Layer, LayerFactory
from .runtimes import store_in_cache

TYPE_CODES = {"f32": 0, "f16": 1, "q8_0": 8, "bf16": 30}  # of enum ggml_type


class InitParams(ctypes.Structure):
    _fields_: ClassVar = [("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool)]


class Plan(ctypes.Structure):
    """The start of ggml_cplan, and padding for its other fields."""

    _fields_: ClassVar = [
        ("work_size", c_size_t),
        ("work_data", c_void_p),
        ("other_fields", c_size_t * 30),
    ]


@cache
def load_library() -> ctypes.CDLL:
    return ctypes.CDLL(str(Path(sysconfig.get_path("platlib"), "lib/libggml-cpu.so")))


def call(name: str, *arguments: object, result_type: Any = c_void_p) -> Any:
    """Calls ggml_`name`. A plain integer is passed as an int."""
    function = getattr(load_library(), f"ggml_{name}")
    function.restype = result_type
    result = function(*arguments)
    return c_void_p(result) if result_type is c_void_p else result


def make_layer(problem: AttentionProblem, uses_flash_attention: bool) -> Layer:
    query, key, value = problem.tensors
    # An upper bound. Pages that the graph does not use are never touched.
    byte_count = 8 * (
        2 * query.numel()
        + 2 * key.numel()
        + (problem.head_count + 1) * problem.token_count * problem.key_count
    )
    context = call("init", InitParams(byte_count + (1 << 20), None, False))

    def copy_tensor(tensor: torch.Tensor, type_name: str) -> c_void_p:
        sizes = [*reversed(tensor.shape), 1][:3]
        data = store_in_cache(tensor.reshape(sizes[::-1]), type_name).data.contiguous()
        result: c_void_p = call(
            "new_tensor_3d", context, TYPE_CODES[type_name], *map(c_int64, sizes)
        )
        ctypes.memmove(call("get_data", result), data.data_ptr(), data.nbytes)
        return result

    def swap_heads_and_tokens(tensor: c_void_p) -> Any:
        return call("permute", context, tensor, 0, 2, 1, 3)

    scale, zero = c_float(problem.head_dim**-0.5), c_float(0)
    queries = swap_heads_and_tokens(copy_tensor(query, "f32"))
    keys = swap_heads_and_tokens(copy_tensor(key, problem.cache_type))
    if uses_flash_attention:
        if problem.is_latent:
            sizes = map(c_int64, (problem.value_head_dim, problem.key_count, 1))
            row_bytes = c_size_t(
                call(
                    "row_size",
                    TYPE_CODES[problem.cache_type],
                    c_int64(problem.head_dim),
                    result_type=c_size_t,
                )
            )
            values = call(
                "view_3d",
                context,
                keys,
                *sizes,
                row_bytes,
                c_size_t(row_bytes.value * problem.key_count),
                c_size_t(0),
            )
        else:
            values = swap_heads_and_tokens(copy_tensor(value, problem.cache_type))
        mask = copy_tensor(problem.make_biases(), "f16")
        output = call("flash_attn_ext", context, queries, keys, values, mask, scale, zero, zero)
    else:
        scores = call("mul_mat", context, keys, queries)
        weights = call(
            "soft_max_ext", context, scores, copy_tensor(problem.make_biases(), "f32"), scale, zero
        )
        heads = call(
            "mul_mat", context, copy_tensor(value.permute(1, 2, 0), problem.cache_type), weights
        )
        output = call("cont", context, swap_heads_and_tokens(heads))
    graph = call("new_graph", context)
    call("build_forward_expand", graph, output)
    plan = call("graph_plan", graph, problem.thread_count, None, result_type=Plan)
    work_buffer = torch.empty(plan.work_size + 1, dtype=torch.uint8)
    element_count = problem.token_count * problem.head_count * problem.value_head_dim
    result = torch.frombuffer(
        (c_float * element_count).from_address(call("get_data", output).value), dtype=torch.float32
    )

    def run_layer() -> torch.Tensor:
        plan.work_data = work_buffer.data_ptr()
        if status := call("graph_compute", graph, ctypes.byref(plan), result_type=c_int):
            raise SystemExit(f"ggml_graph_compute returned {status} on {problem}")
        return result

    weakref.finalize(run_layer, call, "free", context)
    return run_layer


def list_ggml(problem: AttentionProblem) -> Iterator[LayerFactory]:
    yield partial(make_layer, problem, True)
    if problem.cache_type != "q8_0":  # a quantised V cannot be transposed
        yield partial(make_layer, problem, False)
