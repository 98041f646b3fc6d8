"""Rope.from_config and simdrope.layers."""

import copy
import json

import numpy as np
import pytest
from support import DYNAMIC_NTK_CONFIG, draw_uniform

import simdrope

ROPE = simdrope.Rope(16, pairing="half", base=100.0)


def test_from_config_reads_dict_directory_and_file(tmp_path):
    config = {"model_type": "deepseek_v3", "rope_theta": 100}
    (tmp_path / "config.json").write_text(json.dumps(config), encoding="utf-8-sig")
    for source in config, tmp_path, str(tmp_path / "config.json"):
        rope = simdrope.Rope.from_config(source)
        assert (rope.heads, rope.head_dim, rope.rotary_offset, rope.pairing) == (
            128,
            192,
            128,
            "interleaved",
        )
    q = draw_uniform(1, 1, 192)
    assert np.array_equal(rope.apply(q, 5)[..., 128:], rope.apply(q[..., 128:], 5))
    with pytest.raises(ValueError, match="give a layer type"):
        simdrope.Rope.from_config({"model_type": "gemma3_text"})
    with pytest.raises(FileNotFoundError):
        simdrope.Rope.from_config(tmp_path / "missing.json")


def test_layers_share_ropes_and_report_layers_without_rope():
    config = {"model_type": "llama4_text", "num_hidden_layers": 5}
    layers = simdrope.layers(config)
    assert [layer.rope is layers[0].rope for layer in layers] == [True, True, True, False, True]
    assert (layers[3].rope, layers[3].query_scale_beta, layers[3].heads) == (None, 0.1, 40)
    rope = simdrope.Rope.from_config(config, layer=4)
    assert np.array_equal(rope.frequencies, layers[4].rope.frequencies)
    for source, layer in (config, 3), ({"model_type": "gpt2"}, None):
        with pytest.raises(simdrope.NoRope, match="no RoPE"):
            simdrope.Rope.from_config(source, layer=layer)
    for arguments, expected_message in (
        ({}, "only some"),
        ({"layer": 5}, "0 to 4"),
        ({"layer": -1}, "0 to 4"),
    ):
        with pytest.raises(ValueError, match=expected_message) as raised:
            simdrope.Rope.from_config(config, **arguments)
        assert not isinstance(raised.value, simdrope.NoRope)
    with pytest.raises(ValueError, match="only one of `layer` and `layer_type`"):
        simdrope.Rope.from_config(config, "chunked_attention", layer=0)


def test_from_config_accepts_numpy_numbers():
    rope = simdrope.Rope.from_config({"model_type": "llama", "head_dim": np.int64(8)})
    assert copy.deepcopy(rope).head_dim == 8


def test_rotary_width_selects_config_or_transformers_width():
    config = {"model_type": "qwen3", "partial_rotary_factor": 0.25}
    with pytest.raises(ValueError, match=r"partial_rotary_factor.*32.*128.*rotary_width"):
        simdrope.Rope.from_config(config)
    for rotary_width, expected in ("config", 32), ("transformers", 128):
        assert simdrope.Rope.from_config(config, rotary_width=rotary_width).rotary_dim == expected
        assert simdrope.layers(config, rotary_width=rotary_width)[0].rope.rotary_dim == expected
    with pytest.raises(ValueError, match=r'`rotary_width` must be .*, but is "file"'):
        simdrope.Rope.from_config(config, rotary_width="file")


def test_rejects_positions_from_max_length():
    rope, x = simdrope.Rope.from_config(DYNAMIC_NTK_CONFIG, seq_len=32), draw_uniform(2, 1, 12)
    assert (rope.max_length, ROPE.max_length, rope.apply(x, 30).shape) == (32, None, x.shape)
    with pytest.raises(ValueError, match="a length of 33 or more"):
        rope.apply(x, 31)
