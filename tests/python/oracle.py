"""Reference implementations in float64."""

import numpy as np


def rotate_reference(x, positions, frequencies, pairing, rotary_offset=0, amplitude=1.0):
    """x is [..., tokens, heads, head_dim], and positions is [..., tokens]."""
    y = np.array(x, np.float64)
    pairs = np.arange(len(frequencies))
    a, b = (pairs, pairs + len(pairs)) if pairing == "half" else (2 * pairs, 2 * pairs + 1)
    rotation = amplitude * np.exp(1j * np.asarray(positions)[..., None, None] * frequencies)
    z = (y[..., rotary_offset + a] + 1j * y[..., rotary_offset + b]) * rotation
    y[..., rotary_offset + a], y[..., rotary_offset + b] = z.real, z.imag
    return y


def apply_hadamard(x, group_size):
    matrix = np.ones((1, 1))
    while len(matrix) < group_size:
        matrix = np.block([[matrix, matrix], [matrix, -matrix]]) / np.sqrt(2)
    return (x.reshape(-1, group_size) @ matrix).reshape(x.shape) if group_size else x


def dequantise_cache(cache):
    if cache.type not in ("q8_0", "q4_0"):
        return cache.data.astype(float) * (cache.scale or 1)
    blocks = cache.data.reshape(*cache.data.shape[:-1], -1, 34 if cache.type == "q8_0" else 18)
    scales, payload = blocks[..., :2].copy().view(np.float16).astype(float), blocks[..., 2:]
    if cache.type == "q8_0":
        quantised_values = payload.copy().view(np.int8)
    else:
        quantised_values = np.concatenate([payload % 16, payload // 16], -1) - 8.0
    return (scales * quantised_values).reshape(*cache.data.shape[:-1], -1)


def compute_attention_exactly(
    query,
    key,
    value,
    *,
    causal,
    scale=None,
    mask=None,
    window=None,
    softcap=None,
    sinks=None,
    alibi_slopes=None,
):
    """Returns the output and the log-sum-exp. `mask` broadcasts to [..., heads, tokens, keys]."""
    token_count, head_count, head_dim = query.shape[-3:]
    key_count, kv_head_count = key.shape[-3:-1]
    query, key, value = (np.asarray(x, np.float64).swapaxes(-2, -3) for x in (query, key, value))
    key, value = (np.repeat(x, head_count // kv_head_count, axis=-3) for x in (key, value))
    scores = query @ key.swapaxes(-1, -2) * (scale or head_dim**-0.5)
    if softcap:
        scores = softcap * np.tanh(scores / softcap)
    distances = np.arange(key_count - token_count, key_count)[:, None] - np.arange(key_count)
    if alibi_slopes is not None:
        scores -= np.reshape(alibi_slopes, (-1, 1, 1)) * abs(distances)
    if mask is not None:
        scores += np.where(mask, 0, -np.inf) if mask.dtype == bool else mask
    scores[..., (causal & (distances < 0)) | (abs(distances) >= (window or np.inf))] = -np.inf
    log_sum_exp = np.logaddexp.reduce(scores, axis=-1, keepdims=True)
    if sinks is not None:
        log_sum_exp = np.logaddexp(log_sum_exp, np.reshape(sinks, (-1, 1, 1)))
    weights = np.exp(scores - np.where(log_sum_exp == -np.inf, 0, log_sum_exp))
    return (weights @ value).swapaxes(-2, -3), log_sum_exp[..., 0].swapaxes(-1, -2)


def measure_relative_error(actual, expected):
    """As a root mean square. It is 0 if both arrays are all zeros."""
    assert actual.shape == expected.shape
    error = np.linalg.norm(np.asarray(actual, np.float64) - expected)
    return error and error / np.linalg.norm(expected)
