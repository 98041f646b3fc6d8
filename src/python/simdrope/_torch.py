"""What the library needs to know of PyTorch's tensors. Imported with the first one."""

import ctypes
from functools import cache

import torch
from torch.autograd import forward_ad
from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing, get_proxy_mode

PLAIN_TYPES = torch.Tensor, torch.nn.Parameter
DATA_TYPES = torch.bfloat16, torch.float32, torch.float16
# PyTorch has one level. A compiled graph enters it without setting forward_ad's current level.
DUAL_LEVEL = 0


def is_tracing() -> bool:
    # The private tests take a fraction of the time of get_proxy_mode, and rule out most calls.
    in_a_mode = torch._C._len_torch_dispatch_stack() or torch._C._is_torch_function_mode_enabled()
    return bool(torch._C._is_tracing() or (in_a_mode and get_proxy_mode() is not None))


def is_wrapper(tensor: torch.Tensor) -> bool:
    """Whether it has no memory of its own, as a fake tensor or one from torch.func."""
    return (
        type(tensor) not in PLAIN_TYPES
        and type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__
    ) or (
        torch._C._are_functorch_transforms_active()
        and torch._C._functorch.is_functorch_wrapped_tensor(tensor)
    )


def get_tangent(tensor: torch.Tensor) -> torch.Tensor | None:
    if not torch._C._is_fwd_grad_enabled() or tensor.is_inference():
        return None
    # unpack_dual makes a view. Inductor fails if that is recorded when it retraces an op.
    with disable_proxy_modes_tracing():
        return forward_ad.unpack_dual(tensor, level=DUAL_LEVEL).tangent


def is_dual(tensor: torch.Tensor) -> bool:
    return forward_ad._current_level >= 0 and get_tangent(tensor) is not None


def needs_op(arguments: tuple[object, ...]) -> bool:
    if not isinstance(arguments[0], torch.Tensor):
        return False
    if torch.compiler.is_compiling():
        return True
    # Inside a torch.func transform, even the new tensor for a plain input's result is a wrapper.
    if is_tracing() or torch._C._are_functorch_transforms_active():
        return True
    for each in arguments:
        if isinstance(each, torch.Tensor) and (
            (each.requires_grad and torch.is_grad_enabled()) or is_dual(each) or is_wrapper(each)
        ):
            return True
    return False


def check_plain(tensor: torch.Tensor, name: str) -> None:
    """Raises unless reading and writing the tensor's memory is all that an op on it must do."""
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ValueError(
            f"{name} requires grad, and has no backward pass here: "
            f"use torch.no_grad(), or pass {name}.detach()"
        )
    if not tensor.is_cpu:
        raise ValueError(f"{name} is on the device {tensor.device}, not the CPU")
    if is_dual(tensor):
        raise ValueError(
            f"{name} is a dual tensor, and has no forward-mode derivative here: "
            f"pass {name}.detach()"
        )
    if is_tracing():
        raise ValueError(
            f"{name} is being traced, and the graph would leave this call's work out: "
            "make it outside the trace"
        )
    if is_wrapper(tensor):
        raise TypeError(f"{name} is a wrapper, as from torch.func, with no memory of its own")
    if tensor.is_neg():
        raise TypeError(f"{name} is a negated view: pass {name}.resolve_neg()")
    if tensor.layout is not torch.strided or tensor.is_nested:
        raise TypeError(f"{name} is not a plain strided tensor")


@cache
def openmp_entry() -> int:
    """The address of GOMP_parallel in the runtime that PyTorch links, or 0 if it has none."""
    entry = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
    return ctypes.cast(entry or 0, ctypes.c_void_p).value or 0


def thread_pool() -> tuple[int, int]:
    """For threads.cc."""
    return torch.get_num_threads(), openmp_entry()
