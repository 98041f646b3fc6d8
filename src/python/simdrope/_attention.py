"""Attention over arrays and caches."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from . import _native
from ._rope import Rope
from ._segments import read_segments


def compute_attention(
    query: Any,
    key: Any,
    value: Any,
    *,
    causal: bool,
    scale: float | None = None,
    mask: Any = None,
    window: int | None = None,
    softcap: float | None = None,
    sinks: Any = None,
    alibi_slopes: Any = None,
    page_table: Any = None,
    query_counts: Any = None,
    key_counts: Any = None,
    rope: Rope | None = None,
    segments: Iterable[Any] | None = None,
    out: Any = None,
    return_log_sum_exp: bool = False,
    threads: int | None = None,
    isa: str | None = None,
) -> Any:
    """Returns softmax(softcap(scale * Q K^T) + mask) V, in `out` or a new array like `query`.

    `query` is [..., tokens, heads, head_dim], rotated and with no Hadamard transform. `key` and
    `value` are [..., keys, kv_heads, head_dim] arrays or Caches. The queries are the last tokens
    of their sequence. `scale` defaults to head_dim ** -0.5. A query that sees no key gives zeros.

    `mask` is boolean (True is visible) or additive, and is combined with `causal` and `window`. It
    is [..., tokens, keys] or [..., heads, tokens, keys], where ... broadcasts to the batch
    dimensions; the second form needs all of those. `window` counts the query's own key.
    `sinks` and `alibi_slopes` have a value for each query head.

    In a paged cache, `Cache.slots` lists all of each sequence's keys; or `page_table` lists its
    pages. `key_counts` and `query_counts` give each sequence's lengths. With `query_counts`, a
    query of three dimensions holds all sequences' tokens, one sequence after another.

    `segments` is a list of (first_key, key_count, position_delta), or one such list for each
    sequence. Those keys score as if `rope.shift` had moved them, and are not written. A delta is
    an integer, or one for each axis. `rope` is used for nothing else: the query is still rotated
    by the caller.

    With `return_log_sum_exp`, it returns the output and a float32 array [..., tokens, heads].
    A tensor that needs a derivative is an error.
    """
    if isinstance(mask, list):
        mask = np.asarray(mask)
    if isinstance(mask, np.ndarray) and mask.dtype == np.float64:
        # Converts only one copy of a broadcast dimension.
        index = tuple(slice(None if stride else 1) for stride in mask.strides[:-1])
        with np.errstate(over="ignore"):
            mask = mask[(*index, ...)].astype(np.float32, order="C")
    return _native.compute_attention(
        query,
        key,
        value,
        causal,
        scale,
        mask,
        window,
        softcap,
        sinks,
        alibi_slopes,
        page_table,
        query_counts,
        key_counts,
        rope,
        [] if segments is None else read_segments(segments),
        out,
        return_log_sum_exp,
        threads,
        isa,
    )
