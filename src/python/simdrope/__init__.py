"""Rotary position embedding (RoPE) and attention on CPUs, for NumPy arrays and PyTorch tensors."""

from typing import TYPE_CHECKING, TypeVar

from ._attention import compute_attention
from ._native import Layer, NoRope, Scaling, __version__, available_isas
from ._operands import Cache, Norm, Operand
from ._rope import Rope, apply_all, apply_table, layers

if TYPE_CHECKING:
    import torch

Model = TypeVar("Model", bound="torch.nn.Module")

__all__ = [
    "Cache",
    "Layer",
    "NoRope",
    "Norm",
    "Operand",
    "Rope",
    "Scaling",
    "__version__",
    "apply_all",
    "apply_table",
    "available_isas",
    "compute_attention",
    "layers",
    "patch",
    "unpatch",
]


def patch(model: Model) -> Model:
    """Makes one transformers model on the CPU use simdrope for its RoPE and its Q and K norms.

    It first compares each fused attention layer with the original on a small input. If one differs,
    it raises ValueError and leaves the model unchanged. The model runs its original code whenever
    gradients are enabled. Returns the model.
    """
    from ._transformers import patch_layers

    patch_layers(model)
    return model


def unpatch(model: Model) -> Model:
    """Undoes `patch`, and returns the model."""
    from ._transformers import unpatch_layers

    unpatch_layers(model)
    return model
