"""Derives a family's spec: a dict that table.py renders as assignments to a C++ Family."""

import copy
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from .probe import ProbeError, Rotation, import_modeling_module, observe_rotations

FamilySpec = dict[str, Any]
ConfigFactory = Callable[..., Any]

SIZE_KEYS = (
    "hidden_size",
    "num_attention_heads",
    "max_position_embeddings",
    "original_max_position_embeddings",
    "qk_nope_head_dim",
    "qk_rope_head_dim",
    "multi_query",
)
LAYER_SIZE_KEYS = (
    "num_attention_heads",
    "num_key_value_heads",
    "head_dim",
    "qk_nope_head_dim",
    "qk_rope_head_dim",
)
BASE_KEYS = (
    "rope_theta",
    "rotary_emb_base",
    "rope_local_base_freq",
    "global_rope_theta",
    "local_rope_theta",
    "compress_rope_theta",
    "swa_rope_theta",
)
ROPE_SWITCHES: tuple[FamilySpec, ...] = (
    {},
    {"position_embedding_type": "rotary"},
    {"position_embedding_type": "rope"},
    {"use_mem_rope": True},
)
# Keys that must be set because the family's defaults give an invalid model, or no attention layer.
REQUIRED_KEYS: dict[str, FamilySpec] = {
    "bamba": {"attn_layer_indices": [0]},
    "chameleon": {"vocabulary_map": {}},
    "esm": {"vocab_size": 33},
    "cohere_compass_text": {
        "rope_parameters": {"full_attention": {"rope_type": "default", "rope_theta": 1e4}}
    },
    "dbrx": {"attn_config": {"rope_theta": 10000.0, "clip_qkv": 8}},
    "deepseek_ocr2_text": {"mlp_layer_types": ["dense"] * 32},
    "deepseek_v2": {"num_experts_per_tok": 1},
    "deepseek_v4": {"num_hidden_layers": 2, "compress_ratios": [0, 4]},
    "diffusion_gemma_text": {"num_experts": 2, "top_k_experts": 1, "moe_intermediate_size": 8},
    "dots1": {"n_routed_experts": 2, "n_shared_experts": 1, "num_experts_per_tok": 1},
    "granitemoehybrid": {"num_hidden_layers": 1, "layer_types": ["full_attention"]},
    "lfm2_moe": {"num_hidden_layers": 1, "layer_types": ["full_attention"]},
    "qwen4_exp_text": {
        "indexer_n_heads": 2,
        "indexer_kv_heads": 1,
        "indexer_head_dim": 256,
        "indexer_budget": 8,
        "indexer_compress_ratio": 2,
    },
    "qwen3_omni_moe_talker_text": {"shared_expert_intermediate_size": 8},
    "step3p5": {"sliding_window": 512},
    "t5gemma2_decoder": {"dropout_rate": 0.0},
    "t5gemma2_text": {"dropout_rate": 0.0},
}
YARN = {
    "rope_type": "yarn",
    "factor": 4.0,
    "original_max_position_embeddings": 256,
    "mscale": 0.7,
    "mscale_all_dim": 1.3,
}


@dataclass
class PairLayout:
    """The pairing, element range, direction and axes, inferred from a rotation's matrices."""

    pairing: str
    first_index: int
    width: int
    is_reversed: bool
    axis_of_pair: str


def infer_pair_layout(rotation: Rotation) -> PairLayout:
    matrix = rotation.matrices[1]
    rotated_indices = (matrix - torch.diag(matrix.diagonal())).abs().sum(1).nonzero().flatten()
    first_index = int(rotated_indices[0])
    partner_distance = int(matrix[first_index, first_index + 1 :].abs().argmax()) + 1
    pairing, width = (
        ("interleaved", len(rotated_indices))
        if partner_distance == 1
        else ("half", 2 * partner_distance)
    )
    pair_starts = first_index + (torch.arange(width // 2) * (2 if partner_distance == 1 else 1))
    blocks = (
        rotation.matrices[:, pair_starts, pair_starts],
        rotation.matrices[:, pair_starts, pair_starts + partner_distance],
    )
    if not torch.allclose(
        blocks[0],
        rotation.matrices[:, pair_starts + partner_distance, pair_starts + partner_distance],
    ) or not torch.allclose(
        blocks[1], -rotation.matrices[:, pair_starts + partner_distance, pair_starts]
    ):
        raise ProbeError(f"the matrices are not rotations of {pairing} pairs of width {width}")
    axes = (
        "".join(map(str, blocks[1][3:6].abs().argmax(0).tolist()))
        if rotation.axis_count > 1
        else ""
    )
    return PairLayout(pairing, first_index, width, bool(blocks[1][1, 0] < 0), axes)


def get_rope_block(config: Any, type_name: str | None) -> FamilySpec:
    blocks = getattr(config, "rope_parameters", None) or {}
    return dict(blocks.get(type_name, blocks) or {})


def is_mla(config: Any) -> bool:
    return "qk_nope_head_dim" in config.to_dict()


def try_get_rope_block(
    make_config: ConfigFactory, type_name: str | None, **keys: Any
) -> FamilySpec:
    try:
        return get_rope_block(make_config(**keys), type_name)
    except Exception:  # if the config class raises, treat the keys as not read
        return {}


def find_working_keys(
    make_config: ConfigFactory,
) -> tuple[FamilySpec, FamilySpec, dict[str | None, Rotation | None]]:
    """Returns the keys that enable RoPE, overrides for invalid default sizes, and the rotations."""
    failure: Exception = ProbeError("no attention module calls a rotation")
    for sizes in (
        {},
        {"head_dim": 128},
        {"hidden_size": 4096, "num_attention_heads": 32, "num_key_value_heads": 8},
        {"partial_rotary_factor": 0.5},
    ):
        for switch in ROPE_SWITCHES:
            if switch and not hasattr(make_config(), next(iter(switch))):
                continue
            try:
                rotations = observe_rotations(make_config(**switch, **sizes))
                rope_rotations = [rotation for rotation in rotations.values() if rotation]
                if rope_rotations and all(
                    rotation.head_dim % 4 == 0 and infer_pair_layout(rotation)
                    for rotation in rope_rotations
                ):
                    return switch, sizes, rotations
            except Exception as error:
                failure = error
    raise ProbeError(f"{type(failure).__name__}: {failure}"[:150])


def derive_default_sizes(make_config: ConfigFactory) -> FamilySpec:
    config = make_config()
    values = config.to_dict()
    spellings = {
        key: config.attribute_map.get(key, key)
        for key in (*SIZE_KEYS, "head_dim", "num_key_value_heads")
    }
    spec = {
        key: values[spelling]
        for key, spelling in spellings.items()
        if key in SIZE_KEYS and values.get(spelling) is not None
    }
    if "qk_nope_head_dim" not in spec:
        spec.pop("qk_rope_head_dim", None)
    # head_dim and num_key_value_heads are defaults only if they do not change with the other sizes.
    scaled_sizes = {
        spellings[key]: multiplier * spec[key]
        for key, multiplier in (("hidden_size", 4), ("num_attention_heads", 2))
    }
    scaled_values = (
        values
        if getattr(config, "is_heterogeneous", False)
        else make_config(**scaled_sizes).to_dict()
    )
    for key in "head_dim", "num_key_value_heads":
        value = values.get(spellings[key])
        if (
            value
            and value == scaled_values.get(spellings[key])
            and (key != "head_dim" or "qk_nope_head_dim" not in spec)
        ):
            spec[key] = value
    if values.get("rotary_dim") and not hasattr(config, "rope_parameters"):
        spec["rotary_dim"] = values["rotary_dim"]
    keys = {
        key: spelling
        for key, spelling in spellings.items()
        if spelling != key and not spelling.startswith("qk_")
    }
    for spelling in "num_kv_heads", "kv_n_heads":
        if spelling in values or spelling in values.get("attn_config", {}):
            keys["num_key_value_heads"] = spelling
    return spec | ({"keys": keys} if keys else {})


def derive_rope_defaults(make_config: ConfigFactory, type_name: str | None) -> FamilySpec:
    """Derives the RoPE defaults for a file that has no block, or a block with only rope_type."""
    config = make_config()
    default_block, is_nested = (
        get_rope_block(config, type_name),
        type_name in (getattr(config, "rope_parameters", None) or {}),
    )
    minimal_block = (
        default_block
        if is_nested
        else try_get_rope_block(make_config, type_name, rope_parameters={"rope_type": "default"})
        or default_block
    )
    spec = {"rope_theta": minimal_block.get("rope_theta") or default_block.get("rope_theta", 10000)}
    if minimal_block.get("partial_rotary_factor", 1) != 1 and not is_mla(config):
        spec["partial_rotary_factor"] = minimal_block["partial_rotary_factor"]
    remaining_keys = {
        key: value
        for key, value in default_block.items()
        if value != ({"rope_type": "default", "partial_rotary_factor": 1} | spec).get(key)
    }
    if remaining_keys:
        spec["rope_parameters"] = remaining_keys
    base_keys = [
        key
        for key in BASE_KEYS
        if try_get_rope_block(make_config, type_name, **{key: 123.0}).get("rope_theta") == 123
    ]
    if base_keys and base_keys != ["rope_theta"]:
        spec["keys"] = {"rope_theta": base_keys[0]}
    if not is_nested:
        return spec
    scaled_blocks = {
        layer_type: try_get_rope_block(make_config, layer_type, rope_scaling=dict(YARN))
        for layer_type in config.rope_parameters
    }
    if not any(
        block.get("factor") == YARN["factor"]
        and block.get("rope_theta")
        and "rope_theta" not in make_config(rope_scaling=dict(YARN)).rope_parameters
        and layer_type in make_config(rope_scaling=dict(YARN)).rope_parameters
        for layer_type, block in scaled_blocks.items()
    ):
        spec["only_nested"] = True
    elif scaled_blocks[type_name].get("factor") != YARN["factor"]:
        spec["unscaled"] = True
    elif "attention_factor" in scaled_blocks[type_name]:
        spec["yarn_attention_factor"] = scaled_blocks[type_name]["attention_factor"]
    return spec


def derive_layer_sizes(config: Any, type_name: str | None) -> FamilySpec:
    """Returns the sizes that are specific to this layer type, and the keys that set them."""
    if not getattr(config, "is_heterogeneous", False) or type_name not in config.layer_types:
        return {}
    overrides = config.to_dict()["per_layer_config"]
    layer_overrides = {int(layer): values for layer, values in overrides.items()}.get(
        config.layer_types.index(type_name), {}
    )
    spec = {key: value for key, value in layer_overrides.items() if key in LAYER_SIZE_KEYS}
    prefix, source = (
        "swa" if type_name == "sliding_attention" else "global",
        inspect.getsource(type(config)),
    )
    keys = {
        key: name
        for key in LAYER_SIZE_KEYS
        for name in (f"{prefix}_{key}", key.replace("num_", f"num_{prefix}_"))
        if name != key and f'"{name}"' in source
    }
    return spec | ({"keys": keys} if keys else {})


def derive_axes(
    make_config: ConfigFactory, config: Any, type_name: str | None, digits: str
) -> FamilySpec:
    sections = [digits.count(axis) for axis in sorted(set(digits))]
    spec: FamilySpec = {"axes": digits}
    round_robin_digits = "".join(
        str(i % 3) if i < 3 * sections[i % 3 % len(sections)] else "0" for i in range(len(digits))
    )
    if digits == "".join(sorted(digits)) or digits == round_robin_digits:
        return {
            "axes": "round_robin" if digits == round_robin_digits else "blocks",
            "axis_defaults": {"mrope_section": sections},
        }
    rotary_class = next(
        member
        for name, member in vars(import_modeling_module(type(config))).items()
        if name.endswith("RotaryEmbedding") and "Vision" not in name
    )
    default_sections = getattr(rotary_class(config), "mrope_section", None)
    return spec | (
        {"axis_defaults": {"mrope_section": default_sections}} if default_sections else {}
    )


def derive_traits(
    make_config: ConfigFactory, type_name: str | None, rotation: Rotation
) -> FamilySpec:
    layout, config = infer_pair_layout(rotation), make_config()
    spec: FamilySpec = {"pairing": layout.pairing}
    if rotation.offset + layout.first_index > 0 or (
        is_mla(config) and layout.width == rotation.head_dim
    ):
        spec["rotates_last_elements"] = True
    if rotation.has_learned_frequencies:
        spec["learns_frequencies"] = True
    if layout.is_reversed:
        spec["negates_frequencies"] = True
    if layout.axis_of_pair:
        spec |= derive_axes(make_config, config, type_name, layout.axis_of_pair)
    if hasattr(config, "rope_interleave"):
        toggled_rotation = observe_rotations(
            make_config(rope_interleave=not config.rope_interleave)
        )[type_name]
        if toggled_rotation and infer_pair_layout(toggled_rotation).pairing != layout.pairing:
            spec["reads_rope_interleave"] = True
    if "mscale" in inspect.getsource(import_modeling_module(type(config))) and is_mla(config):
        scaled_rotation = observe_rotations(
            make_config(rope_parameters=get_rope_block(config, type_name) | YARN)
        )[type_name]
        if (
            scaled_rotation
            and scaled_rotation.softmax_scale
            and not math.isclose(scaled_rotation.softmax_scale, scaled_rotation.head_dim**-0.5)
        ):
            spec["mscale_scales_softmax"] = True
    if (
        not is_mla(config)
        and rotation.head_dim * rotation.head_count == 2 * config.hidden_size
        and "head_dim" not in derive_default_sizes(make_config)
    ):
        spec["hidden_size_multiplier"] = 2
    if rotation.kv_head_count == 2 * (
        config.to_dict().get("num_key_value_heads") or 0
    ) and not derive_layer_sizes(config, type_name):
        spec["kv_head_multiplier"] = 2
    return spec


def merge_specs(*specs: FamilySpec) -> FamilySpec:
    keys = {key: spelling for spec in specs for key, spelling in spec.get("keys", {}).items()}
    return {key: value for spec in specs for key, value in spec.items()} | (
        {"keys": keys} if keys else {}
    )


def derive_family(make_config: ConfigFactory) -> tuple[FamilySpec, FamilySpec]:
    """Returns the spec, and the keys that must be set for the default config to run."""
    switch, sizes, rotations = find_working_keys(make_config)
    config = make_config(**switch)

    def make_working_config(**keys: Any) -> Any:
        return make_config(**copy.deepcopy(switch | sizes | keys))

    layers = {
        type_name: merge_specs(
            derive_traits(make_working_config, type_name, rotation),
            derive_rope_defaults(make_config, type_name),
            derive_layer_sizes(config, type_name),
        )
        if rotation
        else {"no_rope": True}
        for type_name, rotation in rotations.items()
    }
    first_layer = next(layer for layer in layers.values() if "pairing" in layer)
    rope_layers: list[dict[str, Any]] = [layer for layer in layers.values() if "pairing" in layer]
    common = {
        key: value
        for key, value in first_layer.items()
        if all(layer.get(key) == value for layer in rope_layers)
    }
    if "keys" not in common and any("rope_theta" in layer.get("keys", {}) for layer in rope_layers):
        common.pop("rope_theta", None)
    spec = merge_specs(common, derive_default_sizes(make_config))
    type_specific = {
        type_name: {key: value for key, value in layer.items() if key not in common}
        for type_name, layer in layers.items()
    }
    is_nested = any(
        type_name in (getattr(config, "rope_parameters", None) or {}) for type_name in layers
    )
    if is_nested or any(type_specific.values()):
        spec["layers"] = type_specific
        if not set(type_specific) & set(config.layer_types):
            spec["has_custom_type_names"] = True
    return spec | ({"rope_switch": switch} if switch else {}), switch | sizes
