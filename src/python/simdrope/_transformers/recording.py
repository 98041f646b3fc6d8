"""Runs a model on a few tokens, and records each attention layer's inputs and outputs."""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from .fused import IDENTITY_NAME, FusionSpec, identity
from .rebinding import get_original_rotation, rebind_function

PROBE_TOKEN_COUNT = 7


@dataclass
class RotationCall:
    arguments: tuple[Any, ...]
    kwargs: dict[str, Any]
    outputs: list[Tensor]


@dataclass
class LayerCall:
    """One call of a layer, with the apply_rotary_pos_emb calls that it made."""

    arguments: tuple[Any, ...]
    kwargs: dict[str, Any]
    output: Any
    rotations: list[RotationCall]


def record_layer_call(
    layer: nn.Module,
    rotation: Callable[..., Any],
    spec: FusionSpec | None,
    arguments: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> LayerCall:
    rotations = []

    def record_rotation(*rotation_arguments: Any, **rotation_kwargs: Any) -> Any:
        result = rotation(*rotation_arguments, **rotation_kwargs)
        # Cloned, because the layer may then modify them in place.
        outputs = [tensor.clone() for tensor in result]
        rotations.append(RotationCall(rotation_arguments, rotation_kwargs, outputs))
        return result

    forward = (
        spec.make_forward(layer, record_rotation)
        if spec
        else rebind_function(type(layer).forward, record_rotation, {})
    )
    return LayerCall(arguments, kwargs, forward(layer, *arguments, **kwargs), rotations)


@contextmanager
def preserve_module_state(model: nn.Module) -> Iterator[None]:
    """On exit, restores each module's attributes, and the contents of those that are dicts.

    A dynamic scaling rule replaces buffers, and transformers adds hooks to record outputs.
    """
    snapshots = [
        (value, value.copy())
        for module in model.modules()
        for value in (vars(module), *vars(module).values())
        if type(value) in (dict, OrderedDict)
    ]
    try:
        yield
    finally:
        for current, snapshot in snapshots:
            current.clear()
            current.update(snapshot)


def record_layer_calls(model: nn.Module, layers: list[nn.Module]) -> dict[nn.Module, LayerCall]:
    """Runs the model on a few tokens. The result omits layers that were not called."""
    layer_calls = {}

    def make_recording_forward(layer: nn.Module) -> Callable[..., Any]:
        def forward(*arguments: Any, **kwargs: Any) -> Any:
            layer_calls[layer] = record_layer_call(
                layer, get_original_rotation(layer), None, arguments, kwargs
            )
            return layer_calls[layer].output

        return forward

    for layer in layers:
        vars(layer).update({"forward": make_recording_forward(layer), IDENTITY_NAME: identity})
    input_ids = torch.arange(3, 3 + PROBE_TOKEN_COUNT, device="cpu")[None]
    getattr(model, "base_model", model)(input_ids=input_ids, use_cache=False)
    return layer_calls
