"""The attention problem that every implementation solves."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import torch

from ..problem import TYPES

CACHE_TYPES = [*TYPES, "q8_0"]

# Runs one layer, and returns its output as [tokens, heads, head_dim] or as any shape in that order.
Layer = Callable[[], torch.Tensor]
# Returns a Layer with its own copy of the cache.
LayerFactory = Callable[[], Layer]


@dataclass(frozen=True)
class AttentionProblem:
    head_count: int
    kv_head_count: int
    head_dim: int
    value_head_dim: int  # if it is less than head_dim, each value is the start of its key
    token_count: int
    key_count: int
    cache_type: str
    thread_count: int

    @property
    def group_size(self) -> int:
        return self.head_count // self.kv_head_count

    @property
    def is_latent(self) -> bool:
        return self.value_head_dim != self.head_dim

    @cached_property
    def tensors(self) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """The query, the key and the value, in fp32, as [tokens, heads, head_dim]."""
        generator = torch.manual_seed(1)
        query = torch.randn(self.token_count, self.head_count, self.head_dim, generator=generator)
        key, value = torch.randn(
            2, self.key_count, self.kv_head_count, self.head_dim, generator=generator
        )
        return query, key, key[..., : self.value_head_dim] if self.is_latent else value

    def make_biases(self) -> torch.Tensor:
        """The causal mask, as [tokens, keys]."""
        biases = torch.full((self.token_count, self.key_count), -torch.inf)
        return biases.triu(self.key_count - self.token_count + 1)

    def check_output(self, name: str, output: torch.Tensor) -> None:
        """Checks the first and the last token. The bound allows for sums in 16 bits."""
        query, key, value = (tensor.transpose(0, 1) for tensor in self.tensors)
        rows = query[:, [0, -1]].reshape(self.kv_head_count, -1, self.head_dim)
        scores = rows @ key.mT * self.head_dim**-0.5 + self.make_biases()[[0, -1]].repeat(
            self.group_size, 1
        )
        expected = (scores.softmax(-1) @ value).reshape(self.head_count, 2, -1).transpose(0, 1)
        actual = output.reshape(self.token_count, self.head_count, -1)[[0, -1]]
        error = float((actual - expected).norm() / expected.norm())
        if not error < 0.1:
            raise SystemExit(f"{name} has a relative error of {error} on {self}")


# Yields a factory for each layout or setting that it supports.
Implementation = Callable[[AttentionProblem], Iterator[LayerFactory]]
