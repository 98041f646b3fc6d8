"""The tensors of one store or shift, and its runners from cache_job.cc."""

import ctypes
from typing import ClassVar

import torch
from torch import Tensor

from . import native
from .problem import BASE, Problem

EPSILON = 1e-6
# The values of simdrope.h's enum.
CACHE_CODES = {"f16": 1002, "q8_0": 1201, "q4_0": 1202}
POINTER_FIELDS = ("q", "k", "v", "weights", "scratch", "keys", "values", "slots")


class CacheJobStruct(ctypes.Structure):
    _fields_: ClassVar = [
        *((name, ctypes.c_void_p) for name in POINTER_FIELDS),
        *((name, ctypes.c_double) for name in ("base", "epsilon")),
        *(
            (name, ctypes.c_int64)
            for name in ("token_count", "head_count", "kv_head_count", "head_dim", "length")
        ),
        ("cache_type", ctypes.c_int),
    ]


class CacheJob:
    def __init__(
        self,
        token_count: int,
        head_count: int,
        kv_head_count: int,
        head_dim: int,
        cache_type: str = "f16",
    ) -> None:
        self.cache_type = cache_type
        self.problem = Problem(token_count, "f32", "half", kv_head_count, head_dim)
        self.q = torch.randn(token_count, head_count, head_dim)
        self.k, self.v = self.problem.x, -self.problem.x
        # Close to 1, because Q is normalised in place many times.
        self.weights = 1 + torch.rand(head_dim) / 1e4
        # A quantised cache uses only the first bytes of these buffers.
        self.keys, self.values = self.k.half(), self.k.half()
        self.slots = torch.arange(token_count).roll(token_count // 2)
        self.scratch = torch.empty_like(self.k)

    def make_struct(self, length: int) -> CacheJobStruct:
        pointers = (getattr(self, name).data_ptr() for name in POINTER_FIELDS)
        sizes = *self.q.shape[:2], *self.k.shape[1:], length
        return CacheJobStruct(*pointers, BASE, EPSILON, *sizes, CACHE_CODES[self.cache_type])

    def make_runner(
        self, library: ctypes.CDLL, operation: str, name: str, length: int
    ) -> native.Runner:
        memory = [getattr(self, field) for field in POINTER_FIELDS]
        return native.Runner(
            library, f"create_{operation}_runner", name, self.make_struct(length), memory
        )

    def copy_outputs(self, library: ctypes.CDLL) -> list[Tensor]:
        """Copies of Q and of both caches, in fp32."""
        floats = [torch.empty_like(self.k) for _ in range(2)]
        for pair in zip((self.keys, self.values), floats, strict=True):
            pointers = (ctypes.c_void_p(tensor.data_ptr()) for tensor in pair)
            library.convert_cache_to_floats(ctypes.byref(self.make_struct(0)), *pointers)
        return [self.q.clone(), *floats]
