"""ONNX's RotaryEmbedding and Attention node tests, run with apply_table and compute_attention."""

import warnings

import numpy as np
import pytest
from onnx.backend.test.case.node import collect_testcases
from onnx.helper import get_attribute_value
from oracle import measure_relative_error

import simdrope

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # other operators' cases overflow on purpose
    ALL_CASES = collect_testcases(None)  # only a process's first call finds any


def select_cases(op_type):
    return [
        case for case in ALL_CASES if [node.op_type for node in case.model.graph.node] == [op_type]
    ]


def read_attributes(case):
    node = case.model.graph.node[0]
    return {attribute.name: get_attribute_value(attribute) for attribute in node.attribute}


def test_onnx_has_node_tests():
    assert len(select_cases("RotaryEmbedding")) >= 8
    assert len(select_cases("Attention")) >= 90


@pytest.mark.parametrize("isa", simdrope.available_isas())
@pytest.mark.parametrize("case", select_cases("RotaryEmbedding"), ids=lambda case: case.name)
def test_apply_table_matches_onnx_node_test(case, isa):
    attributes = read_attributes(case)
    (x, cos, sin, *ids), (expected,) = case.data_sets[0]
    y = np.empty_like(x)

    def view_tokens_first(array):
        return (
            array.swapaxes(1, 2)
            if x.ndim == 4
            else array.reshape(*x.shape[:2], attributes["num_heads"], -1)
        )

    pair_count = (attributes.get("rotary_embedding_dim") or view_tokens_first(x).shape[-1]) // 2
    pairing = "interleaved" if attributes.get("interleaved") else "half"
    simdrope.apply_table(
        view_tokens_first(x),
        cos[..., :pair_count],
        sin[..., :pair_count],
        *ids,
        pairing=pairing,
        out=view_tokens_first(y),
        isa=isa,
    )
    np.testing.assert_allclose(y, expected, rtol=0, atol=3e-7)


def map_onnx_masks(attributes, inputs, token_count, key_count):
    """Returns compute_attention's options. It uses a mask only where `causal` and `window` cannot
    express ONNX's, whose queries may start at the first key and whose window may be asymmetric."""
    batch_size = len(inputs["Q"])
    key_counts = inputs.get("nonpad_kv_seqlen", np.full(batch_size, key_count))
    past_count = inputs["past_key"].shape[2] if "past_key" in inputs else 0
    ends = inputs.get("nonpad_kv_seqlen", np.full(batch_size, past_count + token_count))
    left_size, right_size = (attributes.get(f"{end}_window_size", -1) for end in ("left", "right"))
    right_size = 0 if attributes.get("is_causal") else right_size

    mask = inputs.get("attn_mask")
    if mask is not None:
        key_counts = np.minimum(key_counts, mask.shape[-1])  # a short mask hides the other keys
        mask = mask.reshape((1,) * (4 - mask.ndim) + mask.shape)
    if right_size == 0 and (ends <= key_counts).all():
        window = left_size + 1 or None
        return {"causal": True, "window": window, "mask": mask, "key_counts": ends}
    if max(left_size, right_size) >= 0:
        positions = ends.reshape(-1, 1, 1, 1) + np.arange(-token_count, 0)[:, None]
        distances = positions - np.arange(key_count if mask is None else mask.shape[-1])
        is_visible = (left_size < 0) | (distances <= left_size)
        is_visible &= (right_size < 0) | (-distances <= right_size)
        if mask is None or mask.dtype == bool:
            mask = is_visible if mask is None else is_visible & mask
        else:
            mask = np.where(is_visible, mask.astype(np.float32), -np.inf)
    return {"causal": False, "mask": mask, "key_counts": key_counts}


@pytest.mark.parametrize("isa", simdrope.available_isas())
@pytest.mark.parametrize("case", select_cases("Attention"), ids=lambda case: case.name)
def test_compute_attention_matches_onnx_node_test(case, isa):
    attributes = read_attributes(case)
    arrays, (expected, *_) = case.data_sets[0]
    inputs = dict(zip(filter(None, case.model.graph.node[0].input), arrays, strict=True))

    def view_tokens_first(array, head_count_name):
        if array.ndim == 4:
            return array.swapaxes(1, 2)
        return array.reshape(*array.shape[:2], attributes[head_count_name], -1)

    query = view_tokens_first(inputs["Q"], "q_num_heads")
    key, value = (
        np.concatenate(
            [view_tokens_first(inputs[name], "kv_num_heads") for name in names if name in inputs],
            axis=1,
        )
        for names in (("past_key", "K"), ("past_value", "V"))
    )
    actual = simdrope.compute_attention(
        query,
        key,
        value,
        scale=attributes.get("scale"),
        softcap=attributes.get("softcap"),
        isa=isa,
        **map_onnx_masks(attributes, inputs, query.shape[1], key.shape[1]),
    )
    bound = {"float32": 1e-5, "float16": 2e-3, "bfloat16": 1e-2}[query.dtype.name]
    expected = view_tokens_first(expected, "q_num_heads").astype(np.float64)
    assert measure_relative_error(actual, expected) <= bound
