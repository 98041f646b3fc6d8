"""Autograd kernels for simdrope's ops, for both modes of differentiation and for torch.func.

torch.library.register_autograd does not serve: its kernel drops a forward-mode tangent without an
error, and torch.func.grad rejects it. These kernels work as those of PyTorch's own ops do, so they
also run while torch.compile traces a graph, where a check in the calling code sees no tangent.
"""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from ._torch import DUAL_LEVEL, get_tangent


def iterate_tensors(argument: object) -> Iterator[Tensor]:
    for item in argument if isinstance(argument, list) else [argument]:
        if isinstance(item, Tensor):
            yield item


def refuse_derivatives(op: Any, arguments: tuple[Any, ...], first_index: int, advice: str) -> None:
    """Raises ValueError if an argument from `first_index` on needs a derivative."""
    for index in range(first_index, len(arguments)):
        for tensor in iterate_tensors(arguments[index]):
            if tensor.requires_grad and torch.is_grad_enabled():
                reason = "requires grad"
            elif get_tangent(tensor) is not None:
                reason = "is a dual tensor"
            else:
                continue
            name = op._schema.arguments[index].name
            raise ValueError(f"{op.name()}: the tensor in `{name}` {reason}, but {advice}")


def redispatch(op: Any, keyset: Any, arguments: tuple[Any, ...]) -> Any:
    with torch._C._AutoDispatchBelowAutograd():
        return op.redispatch(keyset & torch._C._after_autograd_keyset, *arguments)


def make_refusing_kernel(op: Any, advice: str) -> Callable[..., Any]:
    """For an op that has no derivative."""

    def run_kernel(keyset: Any, *arguments: Any) -> Any:
        refuse_derivatives(op, arguments, 0, advice)
        return redispatch(op, keyset, arguments)

    return run_kernel


def make_linear_kernel(op: Any, apply_transpose: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """For an op that is linear in its first argument, and has no derivative for the others.

    `apply_transpose` takes the result's gradient, and then the op's other arguments.
    """

    def forward(ctx: Any, keyset: Any, x: Tensor, *others: Any) -> Any:
        ctx.save_for_backward(*(each if isinstance(each, Tensor) else None for each in others))
        ctx.constants = [None if isinstance(each, Tensor) else each for each in others]
        # A Function disables both modes, but an enclosing torch.func transform needs them.
        with torch.enable_grad(), forward_ad._set_fwd_grad_enabled(True):
            return redispatch(op, keyset, (x, *others))

    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        others = [
            constant if tensor is None else tensor
            for tensor, constant in zip(ctx.saved_tensors, ctx.constants, strict=True)
        ]
        return None, apply_transpose(gradient, *others), *[None] * len(others)

    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    function: Any = type(op.name().replace("::", "_"), (_SingleLevelFunction,), methods)

    def run_kernel(keyset: Any, x: Tensor, *others: Any) -> Any:
        refuse_derivatives(op, (x, *others), 1, "only x has a derivative: detach it")
        tangent = get_tangent(x)
        if tangent is not None:
            # Not a Function's jvp method, which would drop the tangents of an enclosing jvp.
            primal = forward_ad.unpack_dual(x, level=DUAL_LEVEL).primal
            return torch._make_dual(op(primal, *others), op(tangent, *others), DUAL_LEVEL)
        if x.requires_grad and torch.is_grad_enabled():
            with enable_single_level_autograd_function():
                return function.apply(keyset, x, *others)
        return redispatch(op, keyset, (x, *others))

    return run_kernel
