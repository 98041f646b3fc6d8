"""Copies a layer's `forward` with some names rebound, without modifying its class."""

import inspect
from collections.abc import Callable, Mapping
from types import CellType, CodeType, FunctionType
from typing import Any

from torch import nn

ROTATION_NAME = "apply_rotary_pos_emb"


def get_unwrapped_forward(layer: nn.Module) -> Any:
    """Returns the `forward` of the layer's class, without decorators."""
    return inspect.unwrap(type(layer).forward)


def get_original_rotation(layer: nn.Module) -> Any:
    return get_unwrapped_forward(layer).__globals__[ROTATION_NAME]


def collect_used_globals(layer: nn.Module) -> dict[str, object]:
    """Returns the globals that the layer's `forward` reads, and all functions of its module."""
    code = get_unwrapped_forward(layer)
    return {
        name: value
        for name, value in code.__globals__.items()
        if name in code.__code__.co_names
        or (isinstance(value, FunctionType) and value.__module__ == code.__module__)
    }


def calls_rotation(layer: nn.Module) -> bool:
    code = get_unwrapped_forward(layer)
    return (
        isinstance(code, FunctionType)
        and ROTATION_NAME in code.__code__.co_names
        and ROTATION_NAME in code.__globals__
    )


def copy_function(
    function: FunctionType,
    code: CodeType,
    namespace: dict[str, Any],
    closure: tuple[CellType, ...] | None,
) -> FunctionType:
    copy = FunctionType(code, namespace, function.__name__, function.__defaults__, closure)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def rebind_function(
    function: Any, rotation: Callable[..., object], attributes: Mapping[str, str]
) -> FunctionType:
    """Copies `function`. The copy calls `rotation`, and renames attributes as `attributes` maps."""
    wrapped_function = getattr(function, "__wrapped__", None)
    if wrapped_function is None:
        names = tuple(attributes.get(name, name) for name in function.__code__.co_names)
        namespace = {**function.__globals__, ROTATION_NAME: rotation}
        code = function.__code__.replace(co_names=names)
        return copy_function(function, code, namespace, function.__closure__)

    cells = getattr(function, "__closure__", None) or ()
    if not any(cell.cell_contents is wrapped_function for cell in cells):
        name = getattr(function, "__qualname__", "forward")
        raise ValueError(f"`{name}` has a decorator that cannot be copied")
    replacement = CellType(rebind_function(wrapped_function, rotation, attributes))
    closure = tuple(
        replacement if cell.cell_contents is wrapped_function else cell for cell in cells
    )
    return copy_function(function, function.__code__, function.__globals__, closure)
