"""simdrope's calls as torch.library ops, for autograd, torch.compile and torch.export.

Rope's methods use them when they must. Import this module yourself only to load an exported
program. An op's `plan` is a Rope as JSON, so that such a program holds all that it needs.
"""

import json
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from . import _native
from ._autodiff import make_linear_kernel, make_refusing_kernel
from ._operands import Cache, Norm, Operand

OPPOSITE = {"forward": "transpose", "transpose": "forward", "inverse": "forward"}
LIBRARY = torch.library.Library("simdrope", "FRAGMENT")


def define_op(name: str, run_on_cpu: Callable[..., Any], mutated: tuple[str, ...] = ()) -> Any:
    """Takes the schema from `run_on_cpu`. A new parameter goes last, and has a default, so that
    programs exported before it still load."""

    def run_kernel(*arguments: Any) -> Any:
        # The Autograd kernel has already handled any derivative.
        with torch.no_grad(), forward_ad._set_fwd_grad_enabled(False):
            return run_on_cpu(*arguments)

    def run_fake_kernel(x: Any, *_others: object) -> Any:
        return None if mutated else x.new_empty(x.shape)

    schema = torch.library.infer_schema(run_on_cpu, mutates_args=mutated)
    LIBRARY.define(name + schema, tags=(torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides))
    LIBRARY.impl(name, torch.compiler.disable(run_kernel), "CPU")
    torch.library.register_fake(f"simdrope::{name}", run_fake_kernel, lib=LIBRARY)
    return getattr(torch.ops.simdrope, name).default


@lru_cache(maxsize=64)
def rope_of(plan: str) -> _native.RopeBase:
    rope = _native.RopeBase.__new__(_native.RopeBase)
    rope.__setstate__(json.loads(plan))
    return rope


def with_adjacent_elements(x: Tensor) -> Tensor:
    """A gradient, a tangent or a slice from vmap may have any strides."""
    return x if x.ndim == 0 or x.stride(-1) == 1 else x.contiguous()


def run_rotate(
    x: Tensor,
    positions: Tensor | None,
    offset: int,
    plan: str,
    direction: str,
    threads: int | None = None,
    offset_tensor: Tensor | None = None,
    hadamard: int | None = None,
) -> Tensor:
    """Rope.apply; or with the direction "shift", Rope.shift by `positions` or else by `offset`.

    `offset_tensor` replaces `offset` in Rope.apply. `hadamard` is for a shift.
    """
    rope, x = rope_of(plan), with_adjacent_elements(x)
    if direction == "shift":
        return rope._shift(x, offset if positions is None else positions, None, threads, hadamard)
    start = offset if offset_tensor is None else offset_tensor
    return rope._apply(x, start, positions, None, threads, direction)


def transpose_rotate(
    gradient: Tensor, positions: Tensor | None, offset: int, plan: str, direction: str, *others: Any
) -> Tensor:
    if direction == "shift":
        if positions is not None:  # a 0-d delta may be unsigned
            positions = -(positions if positions.is_floating_point() else positions.long())
        return rotate(gradient, positions, -offset, plan, direction, *others)
    result = rotate(gradient, positions, offset, plan, OPPOSITE[direction], *others)
    rope = rope_of(plan)
    if direction == "inverse" and rope.amplitude != 1:
        first = 0 if result.shape[-1] == rope.rotary_dim else rope.rotary_offset
        result[..., first : first + rope.rotary_dim] /= rope.amplitude**2
    return result


def run_rotate_by_table(
    x: Tensor,
    cos: Tensor,
    sin: Tensor,
    positions: Tensor | None,
    pairing: str,
    rotary_dim: int | None,
    rotary_offset: int,
    isa: str | None,
    direction: str,
    threads: int | None = None,
    table_layout: str | None = None,
) -> Tensor:
    """apply_table."""
    x, table_settings = with_adjacent_elements(x), (pairing, rotary_dim, table_layout)
    return _native.apply_table(
        x, cos, sin, positions, *table_settings, rotary_offset, None, threads, isa, direction
    )


def transpose_rotate_by_table(
    gradient: Tensor,
    cos: Tensor,
    sin: Tensor,
    positions: Tensor | None,
    pairing: str,
    rotary_dim: int | None,
    rotary_offset: int,
    isa: str | None,
    direction: str,
    *others: Any,
) -> Tensor:
    settings = pairing, rotary_dim, rotary_offset, isa, OPPOSITE[direction]
    return rotate_by_table(gradient, cos, sin, positions, *settings, *others)


def run_stage(
    outs: list[Tensor],
    sources: list[Tensor | None],
    weights: list[Tensor | None],
    biases: list[Tensor | None],
    slots: list[Tensor | None],
    positions: Tensor | None,
    offset: int,
    cos: Tensor | None,
    sin: Tensor | None,
    plan: str | None,
    direction: str,
    settings: str,
    threads: int | None = None,
    offset_tensor: Tensor | None = None,
    table_layout: str | None = None,
    keep_in_cache: bool = False,
    isa: str | None = None,
) -> None:
    """Rope.apply_all; or with the direction "shift", Rope.shift of one cache.

    With no plan it is simdrope.apply_all, which alone takes `isa`.

    The lists have an item for each operand. A source of None means in place. `settings` is JSON
    with the fields of each Operand, Norm and Cache that are no tensors.
    """
    operands = []
    for out, x, weight, bias, own_slots, (stages, norm_fields, cache_fields) in zip(
        outs, sources, weights, biases, slots, json.loads(settings), strict=True
    ):
        norm = None
        if norm_fields is not None:
            epsilon, kind, add_one, after_rotation = norm_fields
            norm = Norm(epsilon, weight, bias, kind, add_one, after_rotation)
        destination = out if cache_fields is None else Cache(out, own_slots, *cache_fields)
        operands.append(Operand(out if x is None else x, destination, norm, *stages))
    if plan is None:
        _native.apply_all(operands, threads, isa, keep_in_cache)
    elif direction == "shift":
        (keys,) = operands
        delta = offset if positions is None else positions
        rope_of(plan)._shift(keys.out, delta, None, threads, keys.hadamard)
    else:
        start = offset if offset_tensor is None else offset_tensor
        rope_of(plan)._apply_all(
            operands, start, positions, cos, sin, table_layout, threads, direction, keep_in_cache
        )


rotate = define_op("rotate", run_rotate)
rotate_by_table = define_op("rotate_by_table", run_rotate_by_table)
stage = define_op("stage", run_stage, mutated=("outs",))

STAGE_ADVICE = "apply_all and calls on a Cache have no derivative: use apply, or detach the tensor"
for op, kernel in (
    (rotate, make_linear_kernel(rotate, transpose_rotate)),
    (rotate_by_table, make_linear_kernel(rotate_by_table, transpose_rotate_by_table)),
    (stage, make_refusing_kernel(stage, STAGE_ADVICE)),
):
    LIBRARY.impl(op, torch.compiler.disable(kernel), "Autograd", with_keyset=True)
