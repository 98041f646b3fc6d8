"""What a patched layer runs. It is flat, as each Python call here takes as long as the rotation."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad
from torch.compiler import is_compiling
from torch.nn.modules.module import _global_forward_hooks, _global_forward_pre_hooks

from .._operands import Norm, Operand
from .._rope import Rope, apply_all
from .._torch import DATA_TYPES, PLAIN_TYPES, is_tracing
from .rebinding import globals_used, own_code, own_rotation, rebound

NORM_NAMES = "q_norm", "k_norm"
# The attribute that the copied `forward` calls in place of each norm.
IDENTITY_NAME = "_simdrope_identity"


def identity(x: Tensor) -> Tensor:
    return x


def has_hooks_inside(module: nn.Module) -> bool:
    for each in module._modules.values():
        if each is not None and (
            each._forward_hooks
            or each._forward_pre_hooks
            or (each._modules and has_hooks_inside(each))
        ):
            return True
    return False


class NormRecipe(NamedTuple):
    module_type: type[nn.Module]
    epsilon_name: str
    kind: str
    add_one: bool

    def make_norm(self, module: nn.Module) -> Norm:
        """The parameters are looked up in each call, as they may have been replaced."""
        parameters = module._parameters
        epsilon = getattr(module, self.epsilon_name)
        fields = (
            epsilon,
            parameters["weight"],
            parameters.get("bias"),
            self.kind,
            self.add_one,
            False,
        )
        return tuple.__new__(Norm, fields)  # Norm(...) would add a Python call


class Recipe(NamedTuple):
    rope: Rope  # for its pairing and its sizes
    heads_first: bool  # whether Q and K are [batch, heads, tokens, head_dim]
    norms: tuple[NormRecipe, ...] = ()  # none, or one for each of NORM_NAMES
    table_layout: str | None = None  # None if cos and sin have one column for each pair

    def forward_of(self, layer: nn.Module, rotation: Callable[..., object]) -> Callable[..., Any]:
        skipped = dict.fromkeys(NORM_NAMES, IDENTITY_NAME) if self.norms else {}
        return rebound(type(layer).forward, rotation, skipped)


class FusedForward:
    """A layer's `forward`. It runs the class's own wherever the fused call could differ."""

    def __init__(self, layer: nn.Module, recipe: Recipe) -> None:
        self.layer, self.recipe = layer, recipe
        self.fused = recipe.forward_of(layer, self.rotate)
        # The code that the recipe stands for, which other libraries may replace later.
        classes: list[Any] = [type(layer), *(each.module_type for each in recipe.norms)]
        self.forwards = [(each, each.forward) for each in classes]
        self.namespace, self.globals = own_code(layer).__globals__, globals_used(layer)

    def __reduce__(self) -> tuple[Any, ...]:
        return FusedForward, (self.layer, self.recipe)

    def rotate_in_one_call(
        self, q: Tensor, k: Tensor, cos: Tensor, sin: Tensor, *_: object, **_named: object
    ) -> tuple[Tensor, Tensor]:
        rope, heads_first, norms, table_layout = self.recipe
        q_norm = k_norm = None
        if norms:
            modules = self.layer._modules
            q_norm = norms[0].make_norm(modules["q_norm"])
            k_norm = norms[1].make_norm(modules["k_norm"])
        if not (type(q) is type(k) is type(cos) is Tensor and q.is_cpu and cos.is_cpu):
            raise TypeError("Q, K or cos is no plain tensor on the CPU: call simdrope.unpatch")
        rope._apply_in_layer(q, k, cos, sin, table_layout, heads_first, q_norm, k_norm)
        return q, k

    def rotate(self, q: Tensor, k: Tensor, *rest: Any, **named: Any) -> Any:
        try:
            return self.rotate_in_one_call(q, k, *rest, **named)
        except ValueError:
            # Nothing is written. Only the model's code takes a table like this: one row for all
            # tokens, or two angles for a pair, as HunYuan-VL has for images.
            heads_first, norms = self.recipe.heads_first, self.recipe.norms
            for x, name, recipe in zip((q, k), NORM_NAMES, norms, strict=False):
                view = x.transpose(-3, -2) if heads_first else x
                norm = recipe.make_norm(getattr(self.layer, name))
                apply_all(Operand(view, view, norm, rotate=False))
            return own_rotation(self.layer)(q, k, *rest, **named)

    def can_fuse(self, hidden: Any) -> bool:
        if (
            is_compiling()  # the compiler fuses the model's own code
            or torch.is_grad_enabled()
            or torch._C._is_any_autocast_enabled()
            or is_tracing()
            or torch._C._are_functorch_transforms_active()
            or forward_ad._current_level >= 0
            or type(hidden) is not Tensor
            or hidden.dtype not in DATA_TYPES
            or not hidden.is_cpu
            or _global_forward_hooks
            or _global_forward_pre_hooks
            # A hook on a norm would not be called, and one on a projection may keep its output.
            or has_hooks_inside(self.layer)
        ):
            return False
        for owner, forward in self.forwards:
            if owner.forward is not forward:
                return False
        for name, value in self.globals.items():
            if self.namespace.get(name) is not value:
                return False
        modules = self.layer._modules
        for name, recipe in zip(NORM_NAMES, self.recipe.norms, strict=False):
            norm: Any = modules.get(name)
            if type(norm) is not recipe.module_type or "forward" in norm.__dict__:
                return False
            weight = norm._parameters.get("weight")
            if type(weight) not in PLAIN_TYPES or not weight.is_cpu:
                return False
        return True

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        hidden = arguments[0] if arguments else named.get("hidden_states")
        forward = self.fused if self.can_fuse(hidden) else type(self.layer).forward
        return forward(self.layer, *arguments, **named)
