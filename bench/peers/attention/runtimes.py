"""Attention through the Python interfaces of simdrope, PyTorch, ONNX Runtime and OpenVINO."""

from collections.abc import Iterator
from functools import partial

import onnxruntime
import openvino as ov
import openvino.opset13 as ops
import torch
from onnx import TensorProto, helper

import simdrope

from ..problem import TYPES
from .problem import AttentionProblem, Layer, LayerFactory


def copy_head_major(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return tensor.transpose(0, 1)[None].to(dtype, memory_format=torch.contiguous_format, copy=True)


def fold_groups(problem: AttentionProblem) -> torch.Tensor:
    """The query as [1, kv_heads, group_size * tokens, head_dim], so that no key is repeated."""
    query = copy_head_major(problem.tensors[0], torch.float32)
    return query.reshape(1, problem.kv_head_count, -1, problem.head_dim)


def view_tokens_first(problem: AttentionProblem, output: torch.Tensor) -> torch.Tensor:
    return output.reshape(problem.head_count, problem.token_count, -1).transpose(0, 1)


def store_in_cache(tensor: torch.Tensor, cache_type: str) -> simdrope.Cache:
    if cache_type != "q8_0":
        return simdrope.Cache(tensor.to(TYPES[cache_type], copy=True))
    data = torch.empty(*tensor.shape[:2], tensor.shape[2] // 32 * 34, dtype=torch.uint8)
    cache = simdrope.Cache(data, type="q8_0", hadamard=0)
    simdrope.apply_all(simdrope.Operand(tensor, cache, rotate=False))
    return cache


def list_simdrope(problem: AttentionProblem) -> Iterator[LayerFactory]:
    def make_layer() -> Layer:
        query, key, value = problem.tensors
        keys = store_in_cache(key, problem.cache_type)
        if problem.is_latent:
            width = keys.data.shape[2] * problem.value_head_dim // problem.head_dim
            values = keys._replace(data=keys.data[..., :width])
        else:
            values = store_in_cache(value, problem.cache_type)
        return partial(simdrope.compute_attention, query, keys, values, causal=True, out=out)

    out = torch.empty(problem.token_count, problem.head_count, problem.value_head_dim)
    yield make_layer


def list_pytorch(problem: AttentionProblem) -> Iterator[LayerFactory]:
    if problem.cache_type not in TYPES:
        return
    dtype = TYPES[problem.cache_type]

    def make_layer(query: torch.Tensor, mask: torch.Tensor | None, is_causal: bool) -> Layer:
        key, value = (copy_head_major(tensor, dtype) for tensor in problem.tensors[1:])
        attend = partial(
            torch.nn.functional.scaled_dot_product_attention,
            query,
            key,
            value,
            mask,
            is_causal=is_causal,
            enable_gqa=True,
        )
        return lambda: view_tokens_first(problem, attend())

    if problem.token_count == problem.key_count:
        yield partial(make_layer, copy_head_major(problem.tensors[0], dtype), None, True)
        return
    mask = (
        problem.make_biases().to(dtype).repeat(problem.group_size, 1)
        if problem.token_count > 1
        else None
    )
    yield partial(make_layer, fold_groups(problem).to(dtype), mask, False)


def list_onnx_runtime(problem: AttentionProblem) -> Iterator[LayerFactory]:
    """GroupQueryAttention, whose present cache shares the memory of its past cache."""
    if problem.cache_type not in ("f32", "f16") or problem.is_latent:
        return
    dtype = TYPES[problem.cache_type]
    element_type = TensorProto.FLOAT if dtype is torch.float32 else TensorProto.FLOAT16
    input_types = dict.fromkeys(["query", "key", "value", "past_key", "past_value"], element_type)
    input_types |= dict.fromkeys(["last_index", "key_count"], TensorProto.INT32)
    output_types = dict.fromkeys(["output", "present_key", "present_value"], element_type)
    node = helper.make_node(
        "GroupQueryAttention",
        list(input_types),
        list(output_types),
        domain="com.microsoft",
        num_heads=problem.head_count,
        kv_num_heads=problem.kv_head_count,
    )
    inputs, outputs = (
        [helper.make_tensor_value_info(name, code, None) for name, code in types.items()]
        for types in (input_types, output_types)
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(
        helper.make_graph([node], "attention", inputs, outputs), opset_imports=opsets, ir_version=10
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = problem.thread_count
    # Otherwise its idle threads would spin while the other implementations are timed.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    new_tokens = [
        tensor[-problem.token_count :].flatten(1)[None].to(dtype) for tensor in problem.tensors
    ]
    counts = [torch.tensor([problem.key_count + addend], dtype=torch.int32) for addend in (-1, 0)]
    out = torch.empty_like(new_tokens[0])

    def make_layer() -> Layer:
        caches = [copy_head_major(tensor, dtype) for tensor in problem.tensors[1:]]
        binding = session.io_binding()
        for bind, types, tensors in (
            (binding.bind_input, input_types, [*new_tokens, *caches, *counts]),
            (binding.bind_output, output_types, [out, *caches]),
        ):
            for (name, code), tensor in zip(types.items(), tensors, strict=True):
                bind(name, "cpu", 0, code, tensor.shape, tensor.data_ptr())

        # The binding holds only addresses, so the partial keeps the inputs alive.
        def run_layer(_inputs: list[torch.Tensor]) -> torch.Tensor:
            session.run_with_iobinding(binding)
            return out

        return partial(run_layer, [*new_tokens, *caches, *counts])

    yield make_layer


def list_openvino(problem: AttentionProblem) -> Iterator[LayerFactory]:
    """The stateless ScaledDotProductAttention, which takes the cache as an input."""
    if problem.cache_type != "f32":
        return
    is_causal = problem.token_count == problem.key_count and problem.group_size == 1
    masks = (
        []
        if is_causal or problem.token_count == 1
        else [problem.make_biases().repeat(problem.group_size, 1)[None, None]]
    )
    query = fold_groups(problem)

    def copy_inputs() -> list[torch.Tensor]:
        return [
            query,
            *(copy_head_major(tensor, torch.float32) for tensor in problem.tensors[1:]),
            *masks,
        ]

    parameters = [ops.parameter(list(tensor.shape), ov.Type.f32) for tensor in copy_inputs()]
    attention = ops.scaled_dot_product_attention(*parameters, causal=is_causal)
    settings = {
        "INFERENCE_NUM_THREADS": problem.thread_count,
        "NUM_STREAMS": 1,
        "INFERENCE_PRECISION_HINT": "f32",
    }
    request = (
        ov.Core()
        .compile_model(ov.Model([attention], parameters), "CPU", settings)
        .create_infer_request()
    )

    def make_layer() -> Layer:
        arrays = [tensor.numpy() for tensor in copy_inputs()]
        return lambda: view_tokens_first(
            problem,
            torch.from_numpy(request.infer(arrays, share_inputs=True, share_outputs=True)[0]),
        )

    yield make_layer
