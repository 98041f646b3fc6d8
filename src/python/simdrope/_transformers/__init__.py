"""Implements simdrope.patch and simdrope.unpatch.

Each attention layer runs its original `forward`, with one fused call in place of its Q and K norms
and its apply_rotary_pos_emb. cos and sin still come from the model, so every scaling rule works.
"""

from torch import nn

from .fused import IDENTITY_NAME, FusedForward, identity
from .matching import find_fusion_specs


def unpatch_layers(model: nn.Module) -> None:
    for module in model.modules():
        if isinstance(vars(module).get("forward"), FusedForward):
            del vars(module)["forward"], vars(module)[IDENTITY_NAME]


def patch_layers(model: nn.Module) -> None:
    if not isinstance(model, nn.Module):
        raise TypeError(f"`model` must be a torch.nn.Module, but has type {type(model).__name__}")
    if any(isinstance(vars(module).get("forward"), FusedForward) for module in model.modules()):
        return
    for layer, spec in find_fusion_specs(model).items():
        vars(layer).update({"forward": FusedForward(layer, spec), IDENTITY_NAME: identity})
