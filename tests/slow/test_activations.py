"""Attention on SmolLM2-135M's activations, whose keys have outliers that normal samples lack."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch
from oracle import compute_attention_exactly, measure_relative_error
from transformers import AttentionInterface, AutoModel, AutoTokenizer
from transformers.integrations.sdpa_attention import sdpa_attention_forward

import simdrope
from simdrope import Cache, Operand

MODEL_NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOKEN_COUNT = 1024


@pytest.fixture(scope="module")
def layers():
    """Each layer's rotated query, rotated key and value, as [tokens, heads, head_dim]."""
    captured = []

    def capture(module, query, key, value, *arguments, **options):
        captured.append([x[0].transpose(0, 1).contiguous().numpy() for x in (query, key, value)])
        return sdpa_attention_forward(module, query, key, value, *arguments, **options)

    AttentionInterface.register("capture", capture)
    model = AutoModel.from_pretrained(
        MODEL_NAME, dtype=torch.float32, attn_implementation="capture"
    )
    text = (Path(__file__).parents[2] / "docs/api.md").read_text()
    with torch.inference_mode():
        model(
            AutoTokenizer.from_pretrained(MODEL_NAME)(text, return_tensors="pt").input_ids[
                :, :TOKEN_COUNT
            ]
        )
    assert len(captured) == 30
    return captured


def store_as(array, type_name):
    """Returns a Cache of `array`, and the values that it holds."""
    if type_name != "q8_0":
        data = array.astype(getattr(ml_dtypes, type_name, type_name))
        return Cache(data), data.astype(np.float64)
    blocks = np.zeros((*array.shape[:2], 2), [("scale", np.float16), ("values", np.int8, 32)])
    cache = Cache(blocks.view(np.uint8), type="q8_0", hadamard=0)
    simdrope.apply_all(Operand(array, cache, rotate=False))
    return cache, (blocks["scale"][..., None].astype(np.float64) * blocks["values"]).reshape(
        array.shape
    )


@pytest.mark.parametrize("query_count", [1, 128])
@pytest.mark.parametrize(
    ("type_name", "bound"),
    [("float32", 1e-5), ("float16", 2e-3), ("bfloat16", 1e-2), ("q8_0", 2e-2)],
)
def test_every_layer_is_within_the_bound(layers, type_name, bound, query_count):
    errors = []
    for all_queries, key, value in layers:
        query = all_queries[-query_count:]
        (keys, stored_key), (values, stored_value) = (store_as(x, type_name) for x in (key, value))
        expected, _ = compute_attention_exactly(query, stored_key, stored_value, causal=True)
        actual = simdrope.compute_attention(query, keys, values, causal=True)
        errors.append(measure_relative_error(actual, expected))
    print(f"{type_name}, {query_count} queries: the largest error is {max(errors):.1e}")
    assert max(errors) <= bound
