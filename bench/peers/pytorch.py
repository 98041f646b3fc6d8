"""PyTorch, eager and compiled, and the dense rotation matrix.

torch.compile would fuse a chain into one pass. So the overhead that is subtracted here is the time
of the same call on a minimal input.
"""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from .problem import HEAD_DIM, Implementation, Problem

Rotate = Callable[..., Tensor]


def rotate_half(x: Tensor, out: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """Fewer passes than transformers' formula, and no temporaries."""
    pair_count = sin.shape[-1]
    torch.mul(x, cos, out=out)
    out[..., :pair_count].addcmul_(x[..., pair_count:], sin, value=-1)
    out[..., pair_count:].addcmul_(x[..., :pair_count], sin)
    return out


def multiply_complex(x: Tensor, out: Tensor, phasors: Tensor) -> Tensor:
    if x.dtype != torch.float32:
        return out.copy_(x.float().view(torch.complex64).mul_(phasors).view(torch.float32))
    torch.mul(x.view(torch.complex64), phasors, out=out.view(torch.complex64))
    return out


def rotate_by_concat(x: Tensor, _out: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    return torch.cat([(a * cos - b * sin).to(x.dtype), (a * sin + b * cos).to(x.dtype)], -1)


def rotate_by_stack(x: Tensor, _out: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    a, b = x[..., 0::2], x[..., 1::2]
    return torch.stack([(a * cos - b * sin).to(x.dtype), (a * sin + b * cos).to(x.dtype)], -1)


def make_implementation(
    name: str, problem: Problem, rotate: Rotate, tables: list[Tensor], in_place: bool = False
) -> Implementation:
    # Two tokens, or two heads of the only token: torch.compile specialises on a size of 1.
    axis = 0 if problem.token_count > 1 else 1
    x = problem.x.clone()
    full_input = [x, x if in_place else torch.empty_like(x), *tables]
    minimal_input = [tensor[:2] if axis == 0 else tensor[:, :2] for tensor in full_input]
    minimal_input = [
        tensor.clone(memory_format=torch.contiguous_format) for tensor in minimal_input
    ]
    for tensor in full_input + minimal_input:
        torch._dynamo.maybe_mark_dynamic(tensor, axis)
    problem.check_output(name, rotate(*full_input), 1)
    return Implementation(
        name,
        partial(rotate, *minimal_input),
        partial(rotate, *full_input),
        1 - 2 / x.shape[axis],
        in_place,
    )


def make_implementations(problem: Problem) -> Iterator[Implementation]:
    cos, sin = (table[:, None].clone() for table in problem.make_tables())
    if problem.pairing == "half":
        tables = [tensor.to(problem.x.dtype) for tensor in (cos.repeat(1, 1, 2), sin)]
        yield make_implementation("PyTorch eager", problem, rotate_half, tables)
    else:
        for in_place in False, True:
            yield make_implementation(
                "PyTorch eager", problem, multiply_complex, [torch.complex(cos, sin)], in_place
            )
    torch._dynamo.reset()
    formula = rotate_by_concat if problem.pairing == "half" else rotate_by_stack
    yield make_implementation(
        "torch.compile", problem, torch.compile(formula, fullgraph=True), [cos, sin]
    )


def make_dense_matrix_implementation(problem: Problem) -> Implementation:
    cos, sin = (table[:, None] for table in problem.make_tables())
    identity = torch.eye(HEAD_DIM).expand(problem.token_count, -1, -1)
    matrices = rotate_by_concat(identity, identity, cos, sin)
    return make_implementation(
        "dense matrix", problem, lambda x, out, matrix: torch.bmm(x, matrix, out=out), [matrices]
    )
