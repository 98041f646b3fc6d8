"""Finds, by experiment, the fused call that does what each attention layer of a model does."""

import itertools
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from .._operands import Operand
from .._rope import Rope, apply_all
from .._torch import DATA_TYPES
from .fused import IDENTITY_NAME, NORM_NAMES, FusedForward, NormRecipe, Recipe, identity
from .rebinding import ROTATION_NAME, calls_rotation, own_rotation, rebound

TOKENS = 7


@dataclass
class Observation:
    """One call of a layer, and the calls of the rotation within it."""

    arguments: tuple[Any, ...]
    named: dict[str, Any]
    output: Any
    rotations: list[tuple[tuple[Any, ...], dict[str, Any], Any]]


def observed(
    layer: nn.Module,
    rotation: Callable[..., Any],
    recipe: Recipe | None,
    arguments: tuple[Any, ...],
    named: dict[str, Any],
) -> Observation:
    rotations = []

    def recorded(*given: Any, **given_named: Any) -> Any:
        result = rotation(*given, **given_named)
        # Copied, as the layer may go on to work in place.
        rotations.append((given, given_named, [each.clone() for each in result]))
        return result

    forward = (
        recipe.forward_of(layer, recorded) if recipe else rebound(type(layer).forward, recorded, {})
    )
    return Observation(arguments, named, forward(layer, *arguments, **named), rotations)


@contextmanager
def restored(model: nn.Module) -> Iterator[None]:
    """Puts back what a run changes in each module: its attributes, and the dicts among them.

    A dynamic scaling rule replaces buffers, and transformers adds hooks to record outputs.
    """
    saved = [
        (each, each.copy())
        for module in model.modules()
        for each in (vars(module), *vars(module).values())
        if type(each) in (dict, OrderedDict)
    ]
    try:
        yield
    finally:
        for current, old in saved:
            current.clear()
            current.update(old)


def observe(model: nn.Module, layers: list[nn.Module]) -> dict[nn.Module, Observation]:
    """Runs the model on a few tokens. Layers that it does not reach are left out."""
    found = {}

    def spy(layer: nn.Module) -> Callable[..., Any]:
        def forward(*arguments: Any, **named: Any) -> Any:
            found[layer] = observed(layer, own_rotation(layer), None, arguments, named)
            return found[layer].output

        return forward

    for layer in layers:
        vars(layer).update({"forward": spy(layer), IDENTITY_NAME: identity})
    tokens = torch.arange(3, 3 + TOKENS, device="cpu")[None]
    getattr(model, "base_model", model)(input_ids=tokens, use_cache=False)
    return found


def is_close(got: Any, wanted: Any, roundings: float) -> bool:
    """Of tensors, or of sequences of them."""
    if isinstance(wanted, tuple | list):
        return all(is_close(a, b, roundings) for a, b in zip(got, wanted, strict=True))
    if not isinstance(wanted, Tensor):
        return True
    if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
        return False
    share = max(roundings * torch.finfo(wanted.dtype).eps, 1e-5 * roundings)
    return bool((got.double() - wanted.double()).norm() <= share * wanted.double().norm())


def random_like(shape: Any, size: float = 1) -> Tensor:
    return size * torch.randn(
        shape, generator=torch.Generator().manual_seed(1), device="cpu", dtype=torch.float32
    )


def random_table(table: Tensor) -> Tensor:
    """With every pair's angle large, and with columns alike where the model's are."""
    _, copies = table.flatten(0, -2).float().unique(dim=1, return_inverse=True)
    return random_like(table.shape, 3)[..., copies]


def rotation_recipes(layer: nn.Module, seen: Observation) -> Iterator[Recipe]:
    """Those that match the model's rotation, in fp32."""
    (((q, k, cos, sin, *rest), named, _),) = seen.rotations
    angles = random_table(sin)
    tensors = random_like(q.shape), random_like(k.shape).flip(-1), angles.cos(), angles.sin()
    wanted = own_rotation(layer)(*tensors, *rest, **named)
    for pairing, table_layout, heads_first in itertools.product(
        ["half", "interleaved"], ["concatenated", "interleaved", None], [True, False]
    ):
        got = [each.clone() for each in tensors[:2]]
        rotary_dim = cos.shape[-1] * (1 if table_layout else 2)
        try:
            rope = Rope(q.shape[-1], pairing=pairing, rotary_dim=rotary_dim)
            rope._apply_in_layer(
                got[0], got[1], tensors[2], tensors[3], table_layout, heads_first, None, None
            )
            if is_close(got, wanted, 1):
                yield Recipe(rope, heads_first, table_layout=table_layout)
        except ValueError:  # the shapes do not fit this guess
            continue


def norm_recipe(layer: nn.Module, name: str, head_dim: int) -> NormRecipe | None:
    """The one that matches the module in fp32, with random weights, if any does."""
    module = layer._modules.get(name)
    if module is None or module._parameters.get("weight") is None:
        return None
    parameters = {
        key: random_like(each.shape).roll(len(key), -1) for key, each in module.named_parameters()
    }
    width = module.weight.shape[-1]
    shape = (1, TOKENS, module.weight.numel() // width, width)
    # Epsilon shows in the smaller tokens.
    x = (random_like(shape) + 0.5) * torch.logspace(
        -4, 1, TOKENS, device="cpu", dtype=torch.float32
    )[:, None, None]
    wanted = torch.func.functional_call(module, parameters, x)
    kinds = ["rms", "layer"] if width == head_dim else ["token_rms"]
    for epsilon_name, kind, add_one in itertools.product(
        ["variance_epsilon", "eps"], kinds, [False, True]
    ):
        if not isinstance(getattr(module, epsilon_name, None), float):
            continue
        recipe = NormRecipe(type(module), epsilon_name, kind, add_one)
        norm = recipe.make_norm(module)
        norm = norm._replace(weights=parameters["weight"], biases=parameters.get("bias"))
        (got,) = apply_all(Operand(x, norm=norm, rotate=False))
        if is_close(got, wanted, 1):
            return recipe
    return None


def candidates(layer: nn.Module, seen: Observation) -> Iterator[Recipe]:
    """A norm that is unknown stays with the model."""
    for recipe in rotation_recipes(layer, seen):
        try:
            q_norm, k_norm = (norm_recipe(layer, name, recipe.rope.head_dim) for name in NORM_NAMES)
        except (RuntimeError, TypeError, ValueError):  # it does not take such a tensor
            q_norm = k_norm = None
        if q_norm and k_norm:
            yield recipe._replace(norms=(q_norm, k_norm))
        yield recipe


def matches(layer: nn.Module, recipe: Recipe, seen: Observation) -> bool:
    """Whether the whole layer gives the same with it, in the model's own type."""
    inputs = [each for each in (*seen.arguments, *seen.named.values()) if isinstance(each, Tensor)]
    before = [each.clone() for each in inputs]
    try:
        rotation = FusedForward(layer, recipe).rotate_in_one_call
        ours = observed(layer, rotation, recipe, seen.arguments, seen.named)
    except (AttributeError, RuntimeError, TypeError, ValueError):
        if recipe.norms:  # the layer does more with them than call them
            return False
        raise
    return (
        is_close(ours.rotations[0][2], seen.rotations[0][2], 2)
        and is_close(ours.output, seen.output, 16)
        and all(map(torch.equal, inputs, before))
    )


def recipe_for(layer: nn.Module, seen: Observation) -> Recipe:
    given = seen.rotations[0][0]
    if (
        len(seen.rotations) != 1
        or len(given) < 4
        or not all(isinstance(each, Tensor) for each in given[:4])
    ):
        raise ValueError(f"it does not call {ROTATION_NAME}(q, k, cos, sin) exactly once")
    if given[0].dtype not in DATA_TYPES:
        raise ValueError(f"it computes in {given[0].dtype}")
    for recipe in candidates(layer, seen):
        if matches(layer, recipe, seen):
            return recipe
    raise ValueError(f"no rotation of simdrope's gives what its {ROTATION_NAME} does")


def check_patchable(model: nn.Module, layers: dict[nn.Module, str]) -> None:
    if not layers:
        raise ValueError(f"none of its layers calls {ROTATION_NAME}")
    for name, tensor in model.named_parameters():
        if not tensor.is_cpu:
            raise ValueError(f"{name} is on the device {tensor.device}, not the CPU")
    for layer, name in layers.items():
        if "forward" in vars(layer):
            raise ValueError(f"something else has replaced {name}.forward")


def recipes_for(model: nn.Module) -> dict[nn.Module, Recipe]:
    """For each layer that rotates. Raises ValueError, and never changes the model."""
    layers = {module: name for name, module in model.named_modules() if calls_rotation(module)}
    recipes, step = {}, ""
    try:
        check_patchable(model, layers)
        with restored(model), torch.no_grad(), torch.autocast("cpu", enabled=False):
            model.eval()
            step = f"it does not run on {TOKENS} input_ids alone: "
            for layer, seen in observe(model, list(layers)).items():
                if seen.rotations:
                    step = f"{layers[layer]}: "
                    recipes[layer] = recipe_for(layer, seen)
    except Exception as error:
        raise ValueError(f"cannot patch this {type(model).__name__}: {step}{error}") from error
    if not recipes:
        raise ValueError(f"cannot patch this {type(model).__name__}: none of its layers rotates")
    return recipes
