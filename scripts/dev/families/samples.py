"""Configs in several spellings, each with the rotations that transformers makes of it."""

import contextlib
import copy
import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from .additions import EXTRA_FILES, TRIED_KEYS
from .derive import YARN, Line, Make
from .layers import types_of
from .probe import Rotation, observe
from .whole_model import run


@dataclass
class Sample:
    name: str
    file: dict[str, Any]
    by_type: dict[str | None, Rotation | None]  # from the attention modules alone
    by_index: list[Rotation | None] | None  # from the whole model, if it runs
    types: list[str]
    tried_keys: tuple[str, ...] = ()  # that transformers may drop


def scaled_keys(line: Line, blocks: Line) -> Line:
    layers = [line | layer for layer in (line.get("layers") or {"": {}}).values()]
    if any(layer.get("only_nested") for layer in layers):
        changes = YARN | {"rope_theta": 77777.0}
        return {
            "rope_parameters": {name: block and block | changes for name, block in blocks.items()}
        }
    # The older spelling, with each layer's own key for the base.
    keys: Line = {
        layer.get("keys", {}).get("rope_theta", "rope_theta"): 77777.0 + index
        for index, layer in enumerate(layers)
        if layer.get("keys", {}).get("rope_theta") or index == 0
    }
    axes = {key: value for key, value in blocks.items() if key.startswith("mrope")}
    return keys | {"rope_scaling": axes | YARN}


def layer_variants(config: Any, line: Line) -> Iterator[tuple[str, Line]]:
    count = {line.get("keys", {}).get("num_hidden_layers", "num_hidden_layers"): 11}
    if line.get("pattern") or line.get("gaps"):
        yield "11 layers", count
    if period_key := line.get("pattern", {}).get("period_key"):
        yield "period 5", count | {period_key: 5}
    types = types_of(config)
    if len(set(types)) > 1 and "layer_types" in config.to_dict():
        yield "other types", {"layer_types": types[1:-1] + types[:1] + types[-1:]}


def samples_of(make: Make, line: Line, working: Line, model_type: str) -> Iterator[Sample]:
    # Then the attention modules alone would mislead.
    has_gaps = "gaps" in line or any("no_rope" in each for each in line.get("layers", {}).values())

    def sample(name: str, keys: Line, *tried: str, whole: bool = True) -> Sample:
        def config() -> Any:
            return make(**copy.deepcopy(working | keys))

        by_index = run(config()) if (whole or has_gaps) and line.get("layers_known") else None
        by_type = observe(config()) if by_index is None or name in ("bare", "scaled") else {}
        return Sample(name, working | keys, by_type, by_index, types_of(config()), tried)

    bare = sample("bare", {})
    yield bare
    config = make(**working)
    saved = json.loads(config.to_json_string(use_diff=False))
    yield Sample("saved", saved, bare.by_type, bare.by_index, bare.types)
    for index, keys in enumerate(EXTRA_FILES.get(model_type, [])):
        yield sample(f"extra file {index}", keys)
    for key, keys in TRIED_KEYS.get(model_type, []):
        yield sample(key, keys, key)

    # Not every family takes each of these.
    blocks = getattr(config, "rope_parameters", None)
    if blocks:
        with contextlib.suppress(Exception):
            yield sample(
                "scaled", scaled_keys(line, blocks), "rope_scaling", "rope_theta", whole=False
            )
    for key, value in ("partial_rotary_factor", 0.5), ("rope_theta", 500.0), ("head_dim", 48):
        with contextlib.suppress(Exception):
            yield sample(key, {key: value}, key, whole=False)
    for name, keys in layer_variants(config, line) if line.get("layers_known") else ():
        with contextlib.suppress(Exception):
            yield sample(name, keys)
