"""Runs a family's whole model, and records the rotation in each of its layers.

Several models disable RoPE outside the attention module, so only the whole model shows which layers
rotate. All of its code runs, on the CPU. Only large weights and products with weights are mocked.
"""

import contextlib
import inspect
import math
import re
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
import transformers
from torch.nn.modules import module as hooks

from .probe import (
    INPUT_PARAMETER_NAMES,
    TOKEN_COUNT,
    ProbeError,
    Recorder,
    Rotation,
    find_model_class,
    import_modeling_module,
    is_attention,
    list_text_modules,
)

SEQUENTIAL_POSITIONS = torch.arange(TOKEN_COUNT)[None]  # the only positions that some models accept
MAX_ELEMENT_COUNT = 100_000  # elements
FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.randn, torch.rand)


def is_placeholder_weight(value: Any) -> bool:
    return (
        isinstance(value, torch.Tensor)
        and value.numel() > MAX_ELEMENT_COUNT
        and not any(value.stride())
    )


class PlaceholderWeights(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """During construction, stores a large weight as one broadcast element, and skips its init."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        first_argument = args[0] if args else kwargs.get("tensor")
        if function in FACTORIES and args:
            size = args if isinstance(first_argument, int) else first_argument
            is_large = math.prod(size) > MAX_ELEMENT_COUNT
            if is_large or function is torch.empty:
                return torch.full((1,) * len(size) if is_large else size, 0.01).expand(size)
        in_place = re.fullmatch(r"[a-z]\w*_", function.__name__)
        if in_place and isinstance(first_argument, torch.Tensor) and 0 in first_argument.stride():
            return first_argument
        return function(*args, **kwargs)


class RandomProducts(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """During a forward pass, replaces each product with a weight by random values of that shape."""

    def __torch_function__(self, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.nn.functional.linear:
            return torch.randn(*args[0].shape[:-1], args[1].shape[0])
        if function is torch.nn.functional.embedding:
            return torch.randn(*args[0].shape, args[1].shape[1])
        if function.__name__ in ("matmul", "__matmul__", "bmm") and is_placeholder_weight(args[1]):
            return torch.randn(function(*(operand.to("meta") for operand in args)).shape)
        if function.__name__ in ("float", "to", "contiguous") and is_placeholder_weight(args[0]):
            return args[0]
        return function(*args, **(kwargs or {}))


class RotationSpy:
    """Wraps the rotation functions, and records each call under the calling layer's index."""

    def __init__(self, model: Any) -> None:
        self.names = {id(module): name for name, module in list_text_modules(model)}
        self.module_stack: list[Any] = []
        self.stack_paths: set[str] = set()
        self.calls: dict[int, tuple[Any, Recorder]] = {}

    def match_layer_path(self, module: Any) -> re.Match[str] | None:
        return re.match(r"(.*?)\.(\d+)", self.names.get(id(module), ""))

    def push_module(self, module: Any, _: Any) -> None:
        self.module_stack.append(module)
        if is_attention(module) and (layer_path := self.match_layer_path(module)):
            self.stack_paths.add(layer_path[1])

    def pop_module(self, *_: Any) -> None:
        self.module_stack.pop()

    def wrap_function(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def record_call(*args: Any, **kwargs: Any) -> Any:
            caller = self.module_stack[-1]
            layer_path = self.match_layer_path(caller)
            # Skip calls from an indexer, whose rotation is separate from the attention's.
            if layer_path and is_attention(caller):
                signature = inspect.signature(getattr(function, "forward", function))
                arguments = signature.bind(*args, **kwargs).arguments
                inputs = {
                    name: value
                    for name, value in arguments.items()
                    if name in INPUT_PARAMETER_NAMES
                }
                _, recorder = self.calls.setdefault(int(layer_path[2]), (caller, Recorder(None)))
                recorder.inputs += inputs.values()
                if recorder.matrices is None:
                    recorder.matrices = recorder.rotate_identity(function, arguments, inputs)
            return function(*args, **kwargs)

        return record_call


def make_inputs(model: Any) -> dict[str, Any]:
    parameters = inspect.signature(model.forward).parameters
    available_inputs = {
        "input_ids": torch.ones(1, TOKEN_COUNT, dtype=torch.long),
        "position_ids": SEQUENTIAL_POSITIONS,
        "use_cache": False,
        "cross_attention_states": torch.randn(1, 3, model.config.hidden_size),
        "encoder_hidden_states": torch.randn(1, 3, model.config.hidden_size),
    }
    # Prefer inputs_embeds, because some models need input_ids of a special shape. Models that read
    # input_ids again in each layer still get them.
    needs_ids = re.search("embed_tokens_per_layer|HashRouter", str(model))
    if "inputs_embeds" in parameters and not needs_ids:
        del available_inputs["input_ids"]
        available_inputs["inputs_embeds"] = torch.randn(1, TOKEN_COUNT, model.config.hidden_size)
    if "CrossAttention" not in str(model) and "MergedAttention" not in str(model):
        del available_inputs["encoder_hidden_states"]
    return {name: value for name, value in available_inputs.items() if name in parameters}


def run_whole_model(config: Any) -> list[Rotation | None]:
    """Each layer's rotation along the first position axis, or None if it has none."""
    for name in "mamba_chunk_size", "chunk_size":  # the tokens are padded to this many
        if getattr(config, name, None):
            setattr(config, name, 8)
    config._attn_implementation = config._experts_implementation = "eager"
    with PlaceholderWeights(), mock.patch.object(transformers.PreTrainedModel, "post_init"):
        model = find_model_class(config)(config).eval()
    spy, module = RotationSpy(model), import_modeling_module(type(config))
    with contextlib.ExitStack() as patches:
        for name, function in list(vars(module).items()):
            if name.startswith("apply_rotary"):
                patches.enter_context(mock.patch.object(module, name, spy.wrap_function(function)))
        patches.enter_context(hooks.register_module_forward_pre_hook(spy.push_module))
        patches.enter_context(hooks.register_module_forward_hook(spy.pop_module))
        patches.enter_context(RandomProducts())
        model(**make_inputs(model))
    if len(spy.stack_paths) > 1:
        raise ProbeError(f"the model has several layer stacks: {sorted(spy.stack_paths)}")
    if not spy.stack_paths:
        return [None] * int(config.num_hidden_layers)
    rotations: list[Rotation | None] = [None] * len(model.get_submodule(spy.stack_paths.pop()))
    for layer, (attention, recorder) in spy.calls.items():
        rotation = recorder.build_rotation(attention, axis_count=1)
        if torch.allclose(rotation.matrices[0], rotation.matrices[1]):
            continue
        # Equal layers share one object, which keeps the saved samples small.
        rotations[layer] = next(
            (earlier_rotation for earlier_rotation in rotations if earlier_rotation == rotation),
            rotation,
        )
    return rotations
