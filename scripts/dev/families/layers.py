"""Derives the type of each layer in a family, and which layers rotate."""

import ast
import copy
import inspect
import re
from collections.abc import Iterator
from typing import Any

from .derive import ConfigFactory, FamilySpec
from .whole_model import run_whole_model

# Enough layers to repeat each pattern several times, and to end it at different offsets.
LAYER_COUNTS = (61, 62, 63, 24)


def get_layer_types(config: Any) -> list[str]:
    return list(
        getattr(config, "layer_types", None) or getattr(config, "layers_block_type", None) or []
    )


def try_get_layer_types(make_config: ConfigFactory, **keys: Any) -> list[str] | None:
    try:
        return get_layer_types(make_config(**keys))
    except Exception:  # the config class rejects these keys
        return None


def expand_pattern(pattern: FamilySpec, layer_count: int) -> list[str]:
    cycle = pattern["cycle"]
    indices = reversed(range(layer_count)) if pattern.get("from_end") else range(layer_count)
    types = (
        pattern.get("first_types", [])
        + [cycle[i % len(cycle)] for i in indices][len(pattern.get("first_types", [])) :]
    )[:layer_count]
    return [*types[:-1], pattern.get("last_type", types[-1])]


def list_candidate_patterns(types: list[str]) -> Iterator[FamilySpec]:
    """Yields the patterns that might produce these types, simplest first."""
    for prefix_length in range(4):
        for period in range(1, min(9, len(types) // 3)):
            start = -(-prefix_length // period) * period
            pattern = {"first_types": types[:prefix_length], "cycle": types[start : start + period]}
            yield pattern
            yield pattern | {"last_type": types[-1]}
            yield {"cycle": types[::-1][:period], "from_end": True}


def list_integer_settings(config: Any) -> Iterator[tuple[str, Any]]:
    """Yields each integer or boolean key that the config class reads, with its default."""
    yield from ((key, value) for key, value in config.to_dict().items() if isinstance(value, int))
    for key, value in re.findall(
        r'kwargs\.\w+\("(\w+)", (\d+|True|False)\)', inspect.getsource(type(config))
    ):
        yield key, ast.literal_eval(value)


def resize_cycle(pattern: FamilySpec, period: int) -> FamilySpec:
    cycle = pattern["cycle"]
    extra_count = period - len(cycle)
    starts_with_distinct_type = len(cycle) > 1 and cycle[0] != cycle[1]
    return pattern | {
        "cycle": cycle + cycle[-1:] * extra_count
        if starts_with_distinct_type
        else cycle[:1] * extra_count + cycle
    }


def fit_pattern(make_config: ConfigFactory, count_key: str) -> FamilySpec:
    default_types = get_layer_types(make_config())
    type_lists = [
        types
        for layer_count in LAYER_COUNTS
        if (types := try_get_layer_types(make_config, **{count_key: layer_count}))
    ]
    type_lists = [*type_lists, default_types]
    pattern: FamilySpec = next(
        (
            candidate
            for candidate in list_candidate_patterns(type_lists[0])
            if all(expand_pattern(candidate, len(types)) == types for types in type_lists)
        ),
        {"cycle": default_types},
    )
    for key, value in dict(list_integer_settings(make_config())).items():
        changed_value = not value if isinstance(value, bool) else value + 1
        types = try_get_layer_types(make_config, **{key: changed_value})
        if key == count_key or not types or types == expand_pattern(pattern, len(types)):
            continue
        if value == len(pattern["cycle"]) and types == expand_pattern(
            resize_cycle(pattern, changed_value), len(types)
        ):
            pattern["period_key"] = key
        else:
            pattern.setdefault("assumptions", {})[key] = int(value)
    return {key: value for key, value in pattern.items() if value}


def fit_no_rope_pattern(rotation_flags: list[bool]) -> FamilySpec:
    """`rotation_flags` must have a prime length, so that counting from each end differs."""
    for period in range(2, 9):
        for from_end in False, True:
            indices = (
                reversed(range(len(rotation_flags)))
                if from_end
                else range(1, len(rotation_flags) + 1)
            )
            if rotation_flags == [index % period != 0 for index in indices]:
                return {"period": period, "from_end": from_end}
    raise ValueError(f"rotation_flags {rotation_flags} matches no period from 2 to 8")


def try_get_rotation_flags(make_config: ConfigFactory, **keys: Any) -> list[bool] | None:
    try:
        return [rotation is not None for rotation in run_whole_model(make_config(**keys))]
    except Exception:  # the model fails to build or run with these keys
        return None


def derive_layers(make_config: ConfigFactory, spec: FamilySpec) -> FamilySpec:
    """Returns the layer entries to merge into `spec`. Raises if the whole model cannot be run."""
    config = make_config()
    rotation_flags = [rotation is not None for rotation in run_whole_model(make_config())]
    standard_key = config.attribute_map.get("num_hidden_layers", "num_hidden_layers")
    count_key = next(
        key
        for key in (standard_key, "num_layers")
        if getattr(config, key, None) == len(rotation_flags)
    )
    additions: FamilySpec = {"has_known_layers": True, "num_hidden_layers": len(rotation_flags)}
    if count_key != "num_hidden_layers":
        additions["keys"] = {"num_hidden_layers": count_key}
    types = get_layer_types(config)
    layers = additions["layers"] = copy.deepcopy(spec.get("layers", {}))
    if not all(rotation_flags) and any(
        hasattr(config, key) for key in ("no_rope_layers", "layer_rope_theta")
    ):
        additions["no_rope_pattern"] = fit_no_rope_pattern(
            try_get_rotation_flags(make_config, **{count_key: 13}) or []
        )
        for layer in layers.values():
            layer.pop("no_rope", None)
    elif any(rotation_flags):
        rotating = {name for name, has_rope in zip(types, rotation_flags, strict=False) if has_rope}
        no_rope_types = set(types) - rotating - {"linear_attention", "conv"} - set(layers)
        if no_rope_types and not spec.get("has_custom_type_names"):
            layers |= {
                name: {"no_rope": True} if name in no_rope_types else {}
                for name in dict.fromkeys(types)
            }
    if types and (layers or not all(rotation_flags) or len(set(types)) > 1):
        additions["pattern"] = fit_pattern(make_config, count_key)
    if any("no_rope" in layer for layer in layers.values()) and "sliding_attention" in layers:
        no_rope_type = next(name for name in types if "no_rope" in layers[name])
        if try_get_rotation_flags(
            make_config, sliding_window=None, layer_types=[no_rope_type] * len(types)
        ) == [True] * len(types):
            additions["rotates_without_window"] = True
    if not any(try_get_rotation_flags(make_config, rope_parameters={"rope_theta": None}) or [True]):
        additions["null_base_disables_rope"] = True
    return additions
