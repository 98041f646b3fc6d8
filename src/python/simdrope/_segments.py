"""Reads the `segments` argument of compute_attention."""

import operator
from collections.abc import Iterable
from typing import Any

# first_key, key_count, and one position delta or one for each axis.
Segment = tuple[int, int, list[int]]


def _is_scalar(value: Any) -> bool:
    return not isinstance(value, Iterable) or getattr(value, "ndim", None) == 0


def _read_segment(segment: Any) -> Segment:
    try:
        first_key, key_count, delta = segment
        values = [first_key, key_count, *([delta] if _is_scalar(delta) else delta)]
        integers = [operator.index(value) for value in values]
    except (TypeError, ValueError):
        raise TypeError(
            f"`segments` must hold integers (first_key, key_count, position_delta), but has "
            f"{segment!r}"
        ) from None
    if any(abs(integer) >= 2**63 for integer in integers):
        raise ValueError(f"`segments` has {segment!r}, which is outside int32")
    return integers[0], integers[1], integers[2:]


def read_segments(segments: Iterable[Any]) -> list[list[Segment]]:
    """Returns a sorted list for each sequence, or a single one for all of them."""
    items = [item if _is_scalar(item) else list(item) for item in segments]
    is_flat = any(_is_scalar(item) or (len(item) and _is_scalar(item[0])) for item in items)
    return [sorted(map(_read_segment, item)) for item in ([items] if is_flat else items)]
