"""The fused store against ggml's and PyTorch's ops, and the shift against ggml's."""

import ctypes
import itertools
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from report.peers import SIMDROPE, Row

from .cache_job import CACHE_CODES, EPSILON, CacheJob
from .problem import Implementation, measure_implementations
from .pytorch import rotate_by_concat, rotate_half

MODELS = {"Qwen3 8B": (32, 8, 128), "Gemma 3 12B": (16, 8, 256)}


def store_eagerly(job: CacheJob, cos: Tensor, sin: Tensor) -> None:
    for x, out in (job.q, job.q), (job.k, job.scratch):
        rotate_half(torch.rms_norm(x, job.weights.shape, job.weights, EPSILON), out, cos, sin)
    job.keys.index_copy_(0, job.slots, job.scratch.half())
    job.values.index_copy_(0, job.slots, job.v.half())


def make_eager_call(job: CacheJob) -> partial[None]:
    cos, sin = (table[:, None] for table in job.problem.make_tables())
    return partial(store_eagerly, job, cos.repeat(1, 1, 2), sin)


def store_functionally(*tensors: Tensor) -> Tensor:
    """Returns a new Q, so that torch.compile need not copy it back into the input."""
    q, k, v, keys, values, slots, cos, sin, weights = tensors
    q, k = (
        rotate_by_concat(torch.rms_norm(x, weights.shape, weights, EPSILON), x, cos, sin)
        for x in (q, k)
    )
    keys[slots] = k.half()
    values[slots] = v.half()
    return q


def make_functional_arguments(job: CacheJob) -> list[Tensor]:
    """Marks sizes as dynamic, so that one compiled function serves any token and head count."""
    cos, sin = (table[:, None].clone() for table in job.problem.make_tables())
    per_token_tensors = [job.q, job.k, job.v, job.keys, job.values, job.slots, cos, sin]
    for tensor in per_token_tensors:
        torch._dynamo.maybe_mark_dynamic(tensor, 0 if len(job.q) > 1 else [1] * (tensor.dim() > 1))
    return [*per_token_tensors, job.weights]


def check_outputs(
    name: str, actual: list[Tensor], expected: list[Tensor], token_count: int
) -> None:
    """Allows for ggml's angles in fp32, and for a few elements that round differently."""
    for tensor, reference in zip(actual, expected, strict=True):
        error = float((tensor - reference).norm() / reference.norm())
        if not error < 0.02:
            raise SystemExit(
                f"{name} differs from simdrope by {error:.1%} (limit 2%) at {token_count} tokens"
            )


def make_native_implementations(
    library: ctypes.CDLL, job: CacheJob, operation: str
) -> tuple[list[Implementation], list[Tensor]]:
    """Returns simdrope's and ggml's implementations, and simdrope's outputs.

    Checks that both give the same outputs, and restores Q.
    """
    q = job.q.clone()
    extra_rotation_count = job.problem.chain_lengths[1] // 2
    implementations, outputs = [], []
    for name in SIMDROPE, "ggml":
        run_short, run_long = (
            job.make_runner(library, operation, name, length)
            for length in (1, 1 + extra_rotation_count)
        )
        job.keys.zero_()
        if operation == "store":
            job.values.zero_()
        run_short()
        outputs.append(job.copy_outputs(library))
        job.q.copy_(q)
        implementations.append(
            Implementation(name, run_short, run_long, extra_rotation_count, True)
        )
    check_outputs("ggml", outputs[1], outputs[0], len(q))
    return implementations, outputs[0]


def make_pytorch_implementations(
    library: ctypes.CDLL, job: CacheJob, expected: list[Tensor]
) -> Iterator[Implementation]:
    """Measures the call overhead on a minimal input, which needs almost no computation."""
    (token_count, head_count, head_dim), kv_head_count = job.q.shape, job.k.shape[1]
    torch._dynamo.reset()
    compiled = torch.compile(store_functionally, fullgraph=True)
    minimal_input = (
        CacheJob(2, head_count, kv_head_count, head_dim)
        if token_count > 1
        else CacheJob(1, 3, 2, head_dim)
    )
    run_short, run_long = (
        partial(compiled, *make_functional_arguments(case)) for case in (minimal_input, job)
    )
    job.keys.zero_()
    job.values.zero_()
    check_outputs(
        "torch.compile", [run_long(), *job.copy_outputs(library)[1:]], expected, token_count
    )
    work_fraction = (minimal_input.q.numel() + 2 * minimal_input.k.numel()) / (
        job.q.numel() + 2 * job.k.numel()
    )
    yield Implementation("torch.compile", run_short, run_long, 1 - work_fraction, True)

    job.keys.zero_()
    job.values.zero_()
    make_eager_call(job)()
    check_outputs("PyTorch eager", job.copy_outputs(library), expected, token_count)
    yield Implementation(
        "PyTorch eager", make_eager_call(CacheJob(1, 1, 1, head_dim)), make_eager_call(job), 1, True
    )


def measure_rows(library: ctypes.CDLL, token_counts: list[int]) -> Iterator[Row]:
    for cache_type, model, token_count in itertools.product(CACHE_CODES, MODELS, token_counts):
        job = CacheJob(token_count, *MODELS[model], cache_type)
        for operation in "store", "shift":
            implementations, outputs = make_native_implementations(library, job, operation)
            if (cache_type, operation) == ("f16", "store"):
                implementations += make_pytorch_implementations(library, job, outputs)
            yield Row(
                model,
                f"{cache_type} {operation}",
                token_count,
                measure_implementations(implementations),
            )
