"""The problem that every implementation solves, and the code that checks and times one."""

import random
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch

HEAD_COUNT, HEAD_DIM, BASE = 40, 128, 500000.0
PAIR_COUNT = HEAD_DIM // 2
TYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


@dataclass(frozen=True)
class Problem:
    token_count: int
    type: str
    pairing: str
    head_count: int = HEAD_COUNT
    head_dim: int = HEAD_DIM

    @property
    def chain_lengths(self) -> tuple[int, int]:
        """A short chain, and one long enough to time. Both are even, so they end in one buffer."""
        return 2, 2 + 2 * max(1, min(32, 256 // self.token_count))

    @cached_property
    def x(self) -> torch.Tensor:
        values = torch.rand(
            self.token_count, self.head_count, self.head_dim, generator=torch.manual_seed(1)
        )
        return (2 * values - 1).to(TYPES[self.type])

    @cached_property
    def angles(self) -> torch.Tensor:
        frequencies = BASE ** -(
            torch.arange(0, self.head_dim, 2, dtype=torch.float64) / self.head_dim
        )
        return torch.outer(torch.arange(1, 1 + self.token_count, dtype=torch.float64), frequencies)

    def make_tables(self, dtype: torch.dtype = torch.float32) -> tuple[torch.Tensor, torch.Tensor]:
        return self.angles.cos().to(dtype), self.angles.sin().to(dtype)

    def split_pairs(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        if self.pairing == "half":
            return x[..., : self.head_dim // 2], x[..., self.head_dim // 2 :]
        return x[..., 0::2], x[..., 1::2]

    def check_output(self, name: str, output: torch.Tensor, rotation_count: int) -> None:
        """Allows for angles in fp32 and for arithmetic in the tensor's own type."""
        rows = torch.linspace(0, self.token_count - 1, 16).long()
        phasors = torch.polar(torch.ones(()).double(), rotation_count * self.angles[rows, None])
        expected = torch.complex(*self.split_pairs(self.x[rows].double())) * phasors
        actual = torch.complex(*self.split_pairs(output.reshape(self.x.shape)[rows].double()))
        error = float((actual - expected).abs().max())
        tolerance = rotation_count * (4 * torch.finfo(self.x.dtype).eps + 1e-6 * self.token_count)
        if not error <= tolerance:
            raise SystemExit(f"{name} has a maximum error of {error} on {self}, above {tolerance}")


@dataclass(frozen=True)
class Implementation:
    """`run_long` has the overhead of `run_short`, and `extra_rotation_count` more rotations."""

    name: str
    run_short: Callable[[], object]
    run_long: Callable[[], object]
    extra_rotation_count: float
    in_place: bool = False

    def measure_sample(self) -> float:
        """Seconds for one rotation."""
        self.run_short()
        differences: list[float] = []
        deadline = time.perf_counter() + 0.004
        while not differences or time.perf_counter() < deadline:
            differences.append(time_call(self.run_long) - time_call(self.run_short))
        return statistics.median(differences) / self.extra_rotation_count


def measure_implementations(implementations: list[Implementation]) -> dict[tuple[str, bool], float]:
    """Returns the median seconds per rotation by (name, in_place), over shuffled rounds.

    If an implementation has several layouts, the result is that of the fastest.
    """
    samples: dict[Implementation, list[float]] = {
        implementation: [] for implementation in implementations
    }
    for _ in range(7):
        for implementation in random.sample(implementations, len(implementations)):
            samples[implementation].append(implementation.measure_sample())
    medians = [
        (statistics.median(times), implementation.name, implementation.in_place)
        for implementation, times in samples.items()
    ]
    if min(medians)[0] <= 0:
        raise SystemExit(
            f"the machine is too noisy: {min(medians)[1]} took {min(medians)[0]:.2g} s "
            "after subtracting its overhead"
        )
    return {(name, in_place): median for median, name, in_place in sorted(medians, reverse=True)}


def time_call(call: Callable[[], object], warm_up_threshold_seconds: float = 0.002) -> float:
    """Returns seconds. A fast call is timed again, with its data and code now in the caches."""
    start = time.perf_counter()
    call()
    elapsed = time.perf_counter() - start
    return time_call(call, 0) if elapsed < warm_up_threshold_seconds else elapsed
