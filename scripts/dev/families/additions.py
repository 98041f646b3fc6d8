"""Family data that probing cannot find, taken from source code and published configs."""

from typing import Any

from .derive import FamilySpec

FULL, SLIDING, LINEAR = "full_attention", "sliding_attention", "linear_attention"


def make_list_pattern(
    key: str, element_kind: str, marked_type: str = "", unmarked_type: str = ""
) -> FamilySpec:
    return {"pattern": {"list": [key, element_kind, marked_type, unmarked_type]}}


def make_index_list_pattern(
    key: str, marked_type: str, unmarked_type: str, default_cycle: list[str]
) -> FamilySpec:
    return {
        "pattern": make_list_pattern(key, "indices", marked_type, unmarked_type)["pattern"]
        | {"first_types": None, "cycle": default_cycle}
    }


# Merged into the derived specs. A value of None deletes the key.
ADDITIONS: dict[str, FamilySpec] = {
    # Ling 2 shares the model type, but its linear attention is of another kind.
    "bailing_hybrid": {"pattern": {"assumptions": {"num_kv_heads_for_linear_attn": 0}}},
    "bamba": make_index_list_pattern("attn_layer_indices", FULL, LINEAR, [LINEAR]),
    "cohere2_moe": {"has_dense_prefix": True, "pattern": {"assumptions": None}},
    "deepseek_v4": {
        "num_hidden_layers": 43,
        "pattern": make_list_pattern("compress_ratios", "numbers", "compress", "main")["pattern"]
        | {"cycle": ["compress"], "first_types": None, "assumptions": None},
    },
    # Its layers run more than once, and a saved file counts each one twice.
    "dory": {"has_known_layers": None},
    "exaone_moe": {"rotates_without_window": True},
    "granitemoehybrid": {"num_hidden_layers": 32, "pattern": {"cycle": [LINEAR]}},
    "kolibri1": {"rotates_without_window": True},
    "lfm2": make_index_list_pattern("full_attn_idxs", FULL, "conv", [FULL]),
    "lfm2_moe": {"num_hidden_layers": 32},
    "llama4_text": {"tunes_temperature": True}
    | make_list_pattern("no_rope_layers", "numbers", "chunked_attention", FULL),
    "mimo_v2_flash": make_list_pattern("hybrid_layer_pattern", "numbers", SLIDING, FULL)
    | {
        "layers": {
            FULL: {"keys": {"rope_theta": "rope_theta"}},
            SLIDING: {
                "keys": {
                    "rope_theta": "swa_rope_theta",
                    "head_dim": "swa_head_dim",
                    "num_attention_heads": "swa_num_attention_heads",
                    "num_key_value_heads": "swa_num_key_value_heads",
                }
            },
        }
    },
    "minimax": make_list_pattern("attn_type_list", "numbers", FULL, LINEAR),
    "mllama_text_model": {
        "pattern": make_list_pattern("cross_attention_layers", "indices", "cross_attention", FULL)[
            "pattern"
        ]
        | {"first_types": [FULL, FULL, FULL, "cross_attention", FULL] * 8, "cycle": [FULL]}
    },
    "olmo_hybrid": {"pattern": {"last_has_attention": True}},
    "recurrent_gemma": make_list_pattern("block_types", "names"),
    "step3p5": {
        "layers": {SLIDING: {"keys": {"num_attention_heads": "num_sliding_attention_heads"}}}
    },
    "ultrabert": make_list_pattern("attention_windows", "numbers", SLIDING, FULL),
    "zamba2": make_list_pattern("layers_block_type", "names"),
}

# Model types with custom code, each mapped to the family whose RoPE, layers and defaults it has.
CUSTOM_CODE_FAMILIES = {"internlm2": "llama", "kimi_k2": "deepseek_v3", "phi3_v": "phi3"}

# Extra configs that exercise the keys in ADDITIONS and the special cases in the reader's code.
FOUR_LAYERS = {"num_hidden_layers": 4}
EXTRA_FILES: dict[str, list[FamilySpec]] = {
    "bamba": [FOUR_LAYERS | {"attn_layer_indices": [1, 3]}],
    "cohere2_moe": [
        {"num_hidden_layers": 8, "first_k_dense_replace": 1},
        {
            "num_hidden_layers": 9,
            "first_k_dense_replace": 3,
            "prefix_dense_sliding_window_pattern": 2,
        },
        FOUR_LAYERS
        | {
            "layer_types": [FULL, FULL, SLIDING, FULL],
            "mlp_layer_types": ["dense"] + ["sparse"] * 3,
        },
    ],
    "deepseek_v4": [
        FOUR_LAYERS | {"compress_ratios": [0, 4, 128, 0, 4]},
        FOUR_LAYERS | {"compress_ratios": None},
    ],
    "exaone4": [FOUR_LAYERS | {"sliding_window": None, "layer_types": [FULL] * 4}],
    "granite_swa": [FOUR_LAYERS | {"layer_rope_theta": [100.0, 0, 500.0, 100.0]}],
    "granitemoehybrid": [
        FOUR_LAYERS | {"layer_types": ["mamba", "attention", "attention", "mamba"]}
    ],
    "laguna": [FOUR_LAYERS | {"num_attention_heads_per_layer": [48, 64, 48, 64]}],
    "lfm2": [FOUR_LAYERS | {"full_attn_idxs": [2]}],
    "lfm2_moe": [FOUR_LAYERS | {"layer_types": ["conv", FULL, "conv", "conv"]}],
    "llama4_text": [
        FOUR_LAYERS | {"no_rope_layers": [0, 1, 1, 0]},
        FOUR_LAYERS | {"no_rope_layers": []},
    ],
    "mllama_text_model": [FOUR_LAYERS | {"cross_attention_layers": [0, 2]}],
    "molmo2_text": [
        FOUR_LAYERS
        | {"rope_scaling_layers": [1, 3], "rope_scaling": {"rope_type": "linear", "factor": 4.0}}
    ],
    "muse_glimmer_text": [
        FOUR_LAYERS | {"layer_rope_theta": [0, 100.0, 100.0, 0], "rope_theta": 100.0}
    ],
    "olmo_hybrid": [
        FOUR_LAYERS | {"rope_parameters": {"rope_theta": None}},
        FOUR_LAYERS | {"rope_theta": None},
        FOUR_LAYERS | {"rope_parameters": None},
        {"num_hidden_layers": 2},
    ],
    "recurrent_gemma": [FOUR_LAYERS | {"block_types": ["attention", "recurrent"]}],
    "smollm3": [
        FOUR_LAYERS | {"no_rope_layers": [1, 0, 0, 1]},
        {"num_hidden_layers": 7, "no_rope_layer_interval": 3},
    ],
    "step3p5": [
        FOUR_LAYERS | {"layer_types": [FULL, SLIDING] * 2, "num_sliding_attention_heads": 96}
    ],
    "ultrabert": [FOUR_LAYERS | {"attention_windows": [0, 128, 0, 128]}],
    "zamba2": [FOUR_LAYERS | {"layers_block_type": ["mamba", "hybrid", "hybrid", "mamba"]}],
}

# (key, config) pairs in which transformers may ignore the key. If it does, docs/models.md must list
# the key as a departure.
LINEAR_RULE = {"rope_type": "linear", "factor": 4.0}
TRIED_KEYS: dict[str, list[tuple[str, FamilySpec]]] = {
    "llama": [
        ("rotary_dim", {"rotary_dim": 32}),
        ("rotary_pct", {"rotary_pct": 0.5}),
        ("rotary_emb_base", {"rotary_emb_base": 500.0}),
        ("n_embd", {"n_embd": 1024}),
        ("n_head", {"n_head": 16}),
        ("attn_factor", {"rope_scaling": LINEAR_RULE | {"attn_factor": 0.8}}),
        ("alpha", {"rope_scaling": {"rope_type": "dynamic", "factor": 1.0, "alpha": 50.0}}),
        (
            "rope_parameters",
            {"rope_parameters": {"rope_theta": 500.0}, "rope_scaling": LINEAR_RULE},
        ),
        ("layer_rope_theta", {"layer_rope_theta": [500.0] * 32}),
    ],
    "mimo_v2_flash": [
        ("rope_theta", {"rope_theta": 500.0}),
        ("swa_rope_theta", {"swa_rope_theta": 500.0}),
        ("hybrid_layer_pattern", FOUR_LAYERS | {"hybrid_layer_pattern": [1, 0, 0, 1]}),
    ],
    "minimax": [("attn_type_list", FOUR_LAYERS | {"attn_type_list": [0, 0, 1, 1]})],
    "phimoe": [
        (
            "long_factor",
            {
                "max_position_embeddings": 1024,
                "rope_scaling": {
                    "rope_type": "longrope",
                    "original_max_position_embeddings": 4,
                    "short_factor": [1.0] * 64,
                    "long_factor": [2.0] * 64,
                    "short_mscale": 1.0,
                    "long_mscale": 1.0,
                },
            },
        )
    ],
}


def deep_merge(spec: FamilySpec, additions: FamilySpec) -> FamilySpec:
    result: dict[str, Any] = dict(spec)
    for key, value in additions.items():
        result[key] = deep_merge(result.get(key, {}), value) if isinstance(value, dict) else value
    return {key: value for key, value in result.items() if value is not None}
