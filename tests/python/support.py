"""Inputs and helper functions that several test files use."""

import subprocess
import sys

import numpy as np

DYNAMIC_NTK_CONFIG = {
    "model_type": "llama",
    "head_dim": 12,
    "max_position_embeddings": 16,
    "rope_scaling": {"type": "dynamic", "factor": 2},
}


def draw_uniform(*shape, dtype=np.float32):
    return np.random.default_rng(0).uniform(-1, 1, shape).astype(dtype)


def draw_normal_tensor(*shape, seed=0):
    import torch  # optional: the NumPy tests run without it

    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def assert_close(actual, expected, atol=1e-6):
    np.testing.assert_allclose(
        np.asarray(actual, np.float64), expected, rtol=0, atol=atol, strict=False
    )
    assert actual.shape == expected.shape


def run_python(program, timeout=120):
    """Runs `program` in a new interpreter, and returns its standard output."""
    command = [sys.executable, "-c", program]
    return subprocess.check_output(command, timeout=timeout, text=True).strip()
