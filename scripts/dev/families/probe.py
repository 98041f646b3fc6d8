"""Watches a model's own attention modules to see what they rotate, and how.

The modules run on PyTorch's meta device, so no weights exist. Only cos and sin are real. When an
attention calls its rotation, we call that again on the identity matrix.
"""

import contextlib
import importlib.util
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any
from unittest import mock

import torch
import transformers

# By axis and token. The last three tokens each move one axis.
POSITIONS = torch.tensor([[0, 1, 300, 1, 0, 0, 9], [0, 1, 17, 0, 1, 0, 4], [0, 1, 123, 0, 0, 1, 2]])
TOKENS = POSITIONS.shape[1]
DATA = ("q", "k", "x", "xq", "xk", "tensor", "query_layer", "key_layer")


class ProbeError(Exception):
    pass


class SeenEnough(Exception):
    pass


@dataclass
class Rotation:
    """Row i of matrices[token] is where element i goes, in the order of the input."""

    matrices: torch.Tensor
    offset: int  # of those elements in a head
    head_dim: int
    heads: int
    kv_heads: int | None  # None if only the queries were rotated
    axes: int
    softmax_scale: float | None
    learned: bool = False  # the module that makes the angles has parameters

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Rotation)
            and vars(self) | {"matrices": None} == vars(other) | {"matrices": None}
            and torch.equal(self.matrices, other.matrices)
        )


def modeling(config_class: Any) -> Any:
    name = config_class.__module__.replace("configuration_", "modeling_")
    if importlib.util.find_spec(name) is None:  # it runs on another family's code
        name = transformers.MODEL_MAPPING[config_class].__module__
    return importlib.import_module(name)


def is_attention(module: Any) -> bool:
    name = type(module).__name__
    return name.endswith(("Attention", "MLA")) and not any(
        word in name for word in ("Cross", "Linear", "Delta")
    )


def text_modules(model: Any) -> list[tuple[str, Any]]:
    return [
        each
        for each in model.named_modules()
        if not re.search("vision|audio|codec|protein|perceiver|depth_dec|gated_cross", each[0])
    ]


def model_class(config: Any) -> Any:
    module = modeling(type(config))
    models: list[Any] = [
        each
        for each in vars(module).values()
        if inspect.isclass(each) and issubclass(each, transformers.PreTrainedModel)
    ]
    classes = [
        each
        for each in models
        if each.__module__ == module.__name__
        and not each.__name__.endswith("PreTrainedModel")
        and type(config) in (each.config_class, each.__init__.__annotations__.get("config"))
    ]
    if not classes and type(config) in transformers.MODEL_MAPPING:
        classes = [transformers.MODEL_MAPPING[type(config)]]
    if not classes:
        raise ProbeError("no model takes this config")
    return min(classes, key=lambda each: (not each.__name__.endswith("Model"), len(each.__name__)))


def build_model(config: Any) -> Any:
    with torch.device("meta"), mock.patch.object(transformers.PreTrainedModel, "post_init"):
        return model_class(config)(config)


@cache
def fixed_positions(axes: int) -> torch.Tensor:
    return POSITIONS[:axes, None] if axes > 1 else POSITIONS[:1]


def rotary_modules(model: Any) -> list[Any]:
    return [
        each
        for _, each in text_modules(model)
        if re.search("Rotary(Pos[a-z]*)?Embedding$", type(each).__name__)
    ]


def embeddings_of(model: Any, label: str | None) -> tuple[Any, int]:
    """What the model gives its attention modules, on the CPU, and its number of position axes."""
    found = rotary_modules(model)
    if not found:
        return None, 1
    rotary = type(found[0])(getattr(found[0], "config", model.config))
    axes = (
        3 if hasattr(rotary, "mrope_section") else 2 if model.config.model_type == "neomme" else 1
    )
    labels = [label] if "layer_type" in inspect.signature(rotary.forward).parameters else []
    return rotary(torch.zeros(1), fixed_positions(axes), *labels), axes


# inspect parses the class's whole module on each call, which takes longer than a probe.
read_class_source: Callable[[Any], str] = cache(inspect.getsource)


class Recorder:
    """Stands in for a model's rotation functions."""

    def __init__(self, embeddings: Any) -> None:
        self.embeddings = embeddings
        self.matrices: torch.Tensor | None = None
        self.data: list[torch.Tensor] = []

    def wrap(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def record(*args: Any, **kwargs: Any) -> Any:
            arguments = (
                inspect.signature(getattr(function, "forward", function))
                .bind(*args, **kwargs)
                .arguments
            )
            data = {name: value for name, value in arguments.items() if name in DATA}
            self.data += data.values()
            if self.matrices is None:
                self.matrices = self.rotate_identity(function, arguments, data)
            if len(self.data) >= 2:
                raise SeenEnough
            return self.data[0]

        return record

    def rotate_identity(
        self, function: Callable[..., Any], arguments: dict[str, Any], data: dict[str, Any]
    ) -> torch.Tensor:
        identity = torch.eye(self.data[0].shape[-1]).expand(1, TOKENS, -1, -1)
        head_major = self.data[0].shape[2] == TOKENS and self.data[0].shape[1] != TOKENS
        for name, value in arguments.items():
            if name in data:
                arguments[name] = (
                    identity.transpose(1, 2) if head_major else identity
                ).contiguous()
            elif isinstance(value, torch.Tensor) and value.is_meta:
                arguments[name] = (
                    self.embeddings if value.is_complex() else self.embeddings[name == "sin"]
                )
        result = function(**arguments)
        result = (result[0] if isinstance(result, tuple) else result)[0].double()
        result = result.transpose(0, 1) if head_major else result
        # Some reorder their output, which position 0 shows.
        return result @ result[0].sign().T

    def rotation(self, attention: Any, axes: int) -> Rotation:
        q, k = self.data[0], self.data[:2][-1]
        head_dim = max(
            getattr(attention, name, None) or q.shape[-1]
            for name in ("qk_head_dim", "head_dim", "head_size")
        )
        offset = q.storage_offset() % head_dim
        # The slice may be a copy by now.
        if "cat((q_pass, q_rot)" in read_class_source(type(attention)):
            offset = head_dim - q.shape[-1]
        heads, kv_heads = (each.numel() // TOKENS // each.shape[-1] for each in (q, k))
        return Rotation(
            self.matrices,
            offset,
            head_dim,
            heads,
            kv_heads if len(self.data) > 1 else None,
            axes,
            getattr(attention, "scaling", None),
        )


def watch(model: Any, attention: Any, label: str | None) -> Rotation | None:
    embeddings, axes = embeddings_of(model, label)
    recorder, module = Recorder(embeddings), modeling(type(model.config))
    width = getattr(attention, "attention_hidden_size", model.config.hidden_size)
    hidden = torch.empty(1, TOKENS, width, device="meta")
    offered = {
        "position_embeddings": {label: embeddings}
        if hasattr(attention, "rope_layer_type")
        else embeddings,
        "position_ids": POSITIONS[:1].to("meta"),
        "layer_idx": 0,
        "shared_kv_states": mock.MagicMock(**{"__getitem__.side_effect": SeenEnough}),
    }
    parameters = list(inspect.signature(attention.forward).parameters.values())[1:]
    arguments = {
        each.name: offered.get(each.name)
        for each in parameters
        if each.name in offered
        or (each.default is each.empty and each.kind is each.POSITIONAL_OR_KEYWORD)
    }
    if "MergedAttention" in type(attention).__name__:
        arguments["encoder_hidden_states"] = hidden
    if any(each.kind is each.VAR_KEYWORD for each in parameters):
        arguments["position_ids"] = offered["position_ids"]
    with contextlib.ExitStack() as patches, contextlib.suppress(SeenEnough):
        for name, function in list(vars(module).items()):
            if name.startswith("apply_rotary"):
                patches.enter_context(mock.patch.object(module, name, recorder.wrap(function)))
        if getattr(attention, "indexer", None):  # it comes after the rotation, and needs real data
            patches.enter_context(
                mock.patch.object(attention.indexer, "forward", side_effect=SeenEnough)
            )
        if hasattr(attention, "experts"):  # JetMoE routes its queries, which needs real data
            queries = torch.empty(
                1, TOKENS, attention.num_heads * attention.head_dim, device="meta"
            )
            patches.enter_context(
                mock.patch.object(attention.experts, "map", return_value=(queries, None, None))
            )
        attention(hidden, **arguments)
    if recorder.matrices is None:
        return None
    rotation = recorder.rotation(attention, axes)
    rotation.learned = any(list(each.parameters()) for each in rotary_modules(model))
    return rotation


def observe(config: Any) -> dict[str | None, Rotation | None]:
    """By type of layer, or under None if the config names none. None is for no RoPE."""
    config._attn_implementation = "eager"
    model = build_model(config)
    layer_types = getattr(config, "layer_types", None)
    seen: dict[str | None, Rotation | None] = {}
    tries: dict[str | None, int] = {}
    for name, attention in text_modules(model):
        if not is_attention(attention) or not any(
            hasattr(each, "in_features") for each in attention.children()
        ):
            continue
        index = next((int(part) for part in name.split(".") if part.isdigit()), 0)
        label = getattr(
            attention,
            "rope_layer_type",
            layer_types[index % len(layer_types)] if layer_types else None,
        )
        # A few layers of each type, as some models leave RoPE out of every fourth.
        tries[label] = tries.get(label, 0) + 1
        if seen.get(label) is None and tries[label] <= 2:
            nested = getattr(config, "rope_parameters", None) or {}
            seen[label] = None if nested.get(label, {}) is None else watch(model, attention, label)
    return seen
