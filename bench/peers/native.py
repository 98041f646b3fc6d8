"""simdrope, ggml and the plain loop, through chain.h."""

import ctypes
import itertools
from collections.abc import Iterator
from typing import ClassVar

import torch

from .problem import BASE, TYPES, Implementation, Problem

# The values of simdrope.h's enums.
TYPE_CODES = dict(zip(TYPES, itertools.count(1001)))
PAIRING_CODES = {"half": 3001, "interleaved": 3002}


class Chain(ctypes.Structure):
    _fields_: ClassVar = [
        ("buffers", ctypes.c_void_p * 2),
        *((name, ctypes.c_void_p) for name in ("cos", "sin")),
        ("base", ctypes.c_double),
        *((name, ctypes.c_int64) for name in ("token_count", "head_count", "head_dim", "length")),
        *((name, ctypes.c_int) for name in ("type", "pairing")),
    ]


class Runner:
    """Owns the result of a create_*_runner function, and keeps the tensors in `memory` alive."""

    def __init__(
        self,
        library: ctypes.CDLL,
        factory_name: str,
        name: str,
        job: ctypes.Structure,
        memory: list[torch.Tensor],
    ) -> None:
        self._library, self._memory = library, memory
        factory = getattr(library, factory_name)
        factory.restype = ctypes.c_void_p
        self._handle = ctypes.c_void_p(factory(name.encode(), ctypes.byref(job)))

    def __call__(self) -> None:
        self._library.invoke_runner(self._handle)

    def __del__(self) -> None:
        self._library.destroy_runner(self._handle)


def make_implementations(
    problem: Problem, library: ctypes.CDLL, names: list[str]
) -> Iterator[Implementation]:
    short_length, long_length = problem.chain_lengths
    x, y = problem.x.clone(), problem.x.clone()
    codes = TYPE_CODES[problem.type], PAIRING_CODES[problem.pairing]
    for name, output in itertools.product(names, (x, y)):
        memory = [x, output, *problem.make_tables()]
        x_address, output_address, cos, sin = (tensor.data_ptr() for tensor in memory)
        chains = (
            Chain((x_address, output_address), cos, sin, BASE, *x.shape, length, *codes)
            for length in problem.chain_lengths
        )
        run_short, run_long = (
            Runner(library, "create_chain_runner", name, chain, memory) for chain in chains
        )
        x.copy_(problem.x)
        run_short()
        problem.check_output(name, x, short_length)
        yield Implementation(name, run_short, run_long, long_length - short_length, output is x)
