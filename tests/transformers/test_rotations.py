"""Whole rotated tensors against transformers' own modules, for each scaling and axis layout."""

import copy

import pytest
import torch
from transformers import AutoConfig

import simdrope
from families.probe import import_modeling_module

X = torch.rand(2, 50, 3, 128, generator=torch.manual_seed(0)) * 2 - 1
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}
LONGROPE = {
    "rope_type": "longrope",
    "short_factor": [1 + i / 64 for i in range(64)],
    "long_factor": [1.0 + i for i in range(64)],
    "original_max_position_embeddings": 64,
}
CASES = {
    "default": ("llama", {"rope_type": "default"}),
    "linear": ("llama", {"rope_type": "linear", "factor": 8.0}),
    "alpha": ("hunyuan_v1_dense", {"rope_type": "dynamic", "factor": 1.0, "alpha": 1000.0}),
    "dynamic": ("llama", {"rope_type": "dynamic", "factor": 2.0}),
    "yarn": ("llama", YARN),
    "yarn untruncated": ("llama", YARN | {"truncate": False, "beta_fast": 8.0, "beta_slow": 2.0}),
    "yarn attention_factor": ("llama", YARN | {"attention_factor": 0.9}),
    "yarn mscale": ("llama", YARN | {"mscale": 1.5, "mscale_all_dim": 0.5}),
    "longrope": ("llama", LONGROPE),
    "llama3": (
        "llama",
        YARN | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0},
    ),
    "proportional": ("llama", {"rope_type": "proportional", "partial_rotary_factor": 0.25}),
    "blocks": ("qwen2_vl_text", YARN | {"mrope_section": [16, 24, 24]}),
    "interleaved blocks": (
        "glm4v_text",
        {"mrope_section": [8, 12, 12], "partial_rotary_factor": 0.5},
    ),
    "round-robin": ("qwen3_vl_text", YARN | {"mrope_section": [24, 20, 20]}),
}


def make_rotary_module(config, vision=False):
    classes = vars(import_modeling_module(type(config))).items()
    return next(
        module_class
        for name, module_class in classes
        if name.endswith("RotaryEmbedding") and ("Vision" in name) == vision
    )(config)


@pytest.mark.parametrize("length", [50, 300])
@pytest.mark.parametrize(("model_type", "rope_parameters"), CASES.values(), ids=CASES)
def test_text_model_rotation_matches_transformers(model_type, rope_parameters, length):
    sizes = {
        "hidden_size": 384,
        "num_attention_heads": 3,
        "num_key_value_heads": 3,
        "head_dim": 128,
    }
    config_dict = sizes | {
        "max_position_embeddings": 128,
        "rope_parameters": rope_parameters | {"rope_theta": 5000.0},
    }
    config = AutoConfig.for_model(model_type, **copy.deepcopy(config_dict))
    positions = torch.randint(length, (3, 2, 50), generator=torch.manual_seed(1))
    positions[..., -1] = length - 1
    positions = positions if "mrope_section" in rope_parameters else positions[0]
    q = X.transpose(1, 2)
    expected, _ = import_modeling_module(type(config)).apply_rotary_pos_emb(
        q, q, *make_rotary_module(config)(X, positions)
    )
    rope = simdrope.Rope.from_config(config_dict | {"model_type": model_type}, seq_len=length)
    torch.testing.assert_close(
        rope.apply(X, positions=positions), expected.transpose(1, 2), rtol=0, atol=1e-4
    )


def test_qwen2_vl_grid_matches_transformers():
    config = AutoConfig.for_model("qwen2_vl").vision_config
    x, grid = X[0, ..., :80], torch.cartesian_prod(torch.arange(-2, 3.0), torch.arange(10) / 4)
    expected, _ = import_modeling_module(type(config)).apply_rotary_pos_emb_vision(
        x, x, *make_rotary_module(config, vision=True)(x, grid)
    )
    rope = simdrope.Rope(80, pairing="half", base=10000.0, layout="axial", sections=[20, 20])
    torch.testing.assert_close(rope.apply(x, positions=grid.T), expected, rtol=0, atol=2e-6)


GRID = torch.cartesian_prod(torch.arange(5), torch.arange(10))


def test_pixtral_grid_matches_transformers():
    config, x = AutoConfig.for_model("pixtral"), X[0, ..., :64]
    expected, _ = import_modeling_module(type(config)).apply_rotary_pos_emb(
        x, x, *make_rotary_module(config, vision=True)(x, GRID)
    )
    default_frequencies = simdrope.Rope(64, pairing="half").frequencies
    rope = simdrope.Rope(
        64,
        pairing="half",
        frequencies=[*default_frequencies[::2], *default_frequencies[1::2]],
        layout="blocks",
        sections=[16, 16],
    )
    torch.testing.assert_close(rope.apply(x, positions=GRID.T), expected, rtol=0, atol=2e-6)


def test_gemma4_grid_matches_transformers():
    config, x = AutoConfig.for_model("gemma4_vision"), X[:1, ..., :64].clone()
    table = make_rotary_module(config, vision=True)(x, GRID[None])
    expected = import_modeling_module(type(config)).apply_multidimensional_rope(
        x, *table, GRID[None]
    )
    base = config.rope_parameters["rope_theta"]
    for axis in 0, 1:
        rope = simdrope.Rope(64, pairing="half", base=base, rotary_dim=32, rotary_offset=32 * axis)
        rope.apply(x, positions=GRID[:, axis], out=x)
    torch.testing.assert_close(x, expected, rtol=0, atol=2e-6)


def test_only_model_table_matches_transformers_at_large_positions():
    config = AutoConfig.for_model("llama")
    positions = 1_000_000 + torch.arange(50)[None]
    cos, sin = make_rotary_module(config)(X, positions)
    expected, _ = import_modeling_module(type(config)).apply_rotary_pos_emb(
        X, X, cos, sin, unsqueeze_dim=2
    )
    assert (
        simdrope.Rope.from_config(config).apply(X, positions=positions) - expected
    ).abs().max() > 0.01
    torch.testing.assert_close(
        simdrope.apply_table(X, cos[..., :64], sin[..., :64], pairing="half"),
        expected,
        rtol=0,
        atol=1e-6,
    )
