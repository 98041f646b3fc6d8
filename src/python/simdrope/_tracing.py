"""Converts the arguments of each public call into those of an op. torch.compile traces this code.

`plan` is a Rope's JSON, and never the Rope itself, on whose identity a graph would depend.
"""

import json
from typing import Any

import numpy
import torch
from torch import Tensor
from torch.fx.experimental.symbolic_shapes import guard_scalar

from . import ops
from ._operands import Cache, Norm, Operand
from ._torch import DATA_TYPES


@torch.compiler.assume_constant_result
def as_json(settings: object) -> str:
    return json.dumps(settings)


def as_constants(*values: Any) -> tuple[Any, ...]:
    """torch.compile makes a number symbolic once it has changed, and JSON needs its value."""
    return tuple(
        each if each is None or isinstance(each, str) else guard_scalar(each) for each in values
    )


def as_tensor(values: Any) -> Tensor | None:
    if values is None or isinstance(values, Tensor):
        return values
    return torch.as_tensor(numpy.array(values))


def split_integer(value: Any) -> tuple[Any, Tensor | None]:
    """Returns an op's integer and tensor arguments for an offset or a delta."""
    if isinstance(value, int | torch.SymInt):
        return value, None
    if value is None:
        raise TypeError("offset and delta cannot be None")
    if isinstance(value, Tensor) and value.ndim == 0:
        return 0, value.clone()  # a position counter may be incremented before the backward pass
    return 0, as_tensor(value)


def check_direction(direction: str) -> None:
    """The ops also take "shift", which the public calls do not."""
    if direction not in ("forward", "inverse", "transpose"):
        raise ValueError(f'direction is "{direction}", not "forward", "inverse" or "transpose"')


def widened(x: Any, out: Any) -> Tensor:
    """So that a result which goes into another type is rounded only once."""
    if out is not None and not isinstance(out, Tensor):
        raise TypeError("out must be a tensor when the call is traced or differentiated")
    for name, each in ("x", x), ("out", out):
        if each is not None and each.dtype not in DATA_TYPES:
            raise TypeError(f"{name} must be float32, float16 or bfloat16")
    return x if out is None or out.dtype == x.dtype else x.float()


def into(out: Any, result: Tensor) -> Tensor:
    if out is None:
        return result
    if out.shape != result.shape:
        raise ValueError("out must be a tensor of x's shape")
    return out.copy_(result.to(out.dtype))  # copy_ alone would not convert a tangent


def traced_rotation(
    plan: str, x: Any, offset: Any, positions: object, out: Any, threads: int | None, direction: str
) -> Tensor:
    if isinstance(out, Cache):
        (data,) = traced_stage(
            plan,
            [Operand(x, out)],
            offset=offset,
            positions=positions,
            threads=threads,
            direction=direction,
        )
        return data
    check_direction(direction)
    start, start_tensor = split_integer(offset)
    tensors = widened(x, out), as_tensor(positions)
    return into(out, ops.rotate(*tensors, start, plan, direction, threads, start_tensor))


def traced_table_rotation(
    x: Any,
    cos: Any,
    sin: Any,
    positions: object,
    out: Any,
    *,
    pairing: str,
    rotary_dim: int | None,
    table_layout: str | None,
    rotary_offset: int,
    threads: int | None,
    isa: str | None,
    direction: str,
) -> Tensor:
    tables = as_tensor(cos), as_tensor(sin), as_tensor(positions)
    settings = pairing, rotary_dim, rotary_offset, isa, direction, threads, table_layout
    if not isinstance(out, Cache):
        return into(out, ops.rotate_by_table(widened(x, out), *tables, *settings))
    rotated = ops.rotate_by_table(widened(x, None).float(), *tables, *settings)
    (data,) = traced_stage(None, [Operand(rotated, out, rotate=False)], threads=threads, isa=isa)
    return data


def traced_shift(
    plan: str, k: Any, delta: Any, out: Any, threads: int | None, hadamard: int | None
) -> Tensor:
    constant, deltas = split_integer(delta)
    if not isinstance(k, Cache):
        if isinstance(out, Cache):
            raise ValueError("a Cache is shifted in place: pass it as k")
        x = widened(k, out)
        return into(out, ops.rotate(x, deltas, constant, plan, "shift", threads, None, hadamard))
    if out is not None:
        raise ValueError("a Cache is shifted in place, and takes no out")
    lists, settings = flatten_operands([Operand(k.data, k, hadamard=hadamard)])
    ops.stage(*lists, deltas, constant, None, None, plan, "shift", settings, threads)
    return k.data


def flatten_operands(operands: list[Operand]) -> tuple[tuple[list[Any], ...], str]:
    """Returns the five lists and the `settings` of ops.stage."""
    outs, sources, weights, biases, slots, settings = [], [], [], [], [], []
    for operand in operands:
        x, out, norm = operand.x, operand.out, operand.norm
        if norm is not None and not isinstance(norm, Norm):
            raise TypeError("Operand.norm must be a simdrope.Norm, or None")
        cache = out if isinstance(out, Cache) else None
        data = x.new_empty(x.shape) if out is None else out if cache is None else cache.data
        outs.append(data)
        sources.append(None if data is x else x)
        weights.append(None if norm is None else as_tensor(norm.weights))
        biases.append(None if norm is None else as_tensor(norm.biases))
        slots.append(None if cache is None else as_tensor(cache.slots))
        stages = as_constants(operand.scale, operand.rotate, operand.hadamard)
        norm_fields = cache_fields = None
        if norm is not None:
            norm_fields = as_constants(norm.epsilon, norm.kind, norm.add_one, norm.after_rotation)
        if cache is not None:
            cache_fields = as_constants(cache.type, cache.scale, cache.hadamard)
        settings.append((stages, norm_fields, cache_fields))
    return (outs, sources, weights, biases, slots), as_json(tuple(settings))


def traced_stage(
    plan: str | None,
    operands: list[Operand],
    *,
    offset: Any = 0,
    positions: object = None,
    cos: Any = None,
    sin: Any = None,
    table_layout: str | None = None,
    threads: int | None = None,
    direction: str = "forward",
    keep_in_cache: bool = False,
    isa: str | None = None,
) -> list[Tensor]:
    check_direction(direction)
    start, start_tensor = split_integer(offset)
    (outs, *inputs), settings = flatten_operands(operands)
    angles = as_tensor(positions), start, as_tensor(cos), as_tensor(sin), plan, direction
    options = threads, start_tensor, table_layout, keep_in_cache, isa
    ops.stage(outs, *inputs, *angles, settings, *options)
    return outs
