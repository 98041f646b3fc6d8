"""The descriptors of a call's tensors. The native module reads their fields by name."""

from typing import Any, Literal, NamedTuple


class Norm(NamedTuple):
    """Each element is normalised, multiplied by its weight, and has its bias added.

    "rms" and "layer" normalise over each head, and "token_rms" over all heads of a token. `weights`
    and `biases` have heads * head_dim values; a per-head norm also accepts head_dim values. With
    `add_one`, the effective weight is 1 + w, as in Gemma.
    """

    epsilon: float
    weights: Any = None
    biases: Any = None
    kind: Literal["rms", "token_rms", "layer"] = "rms"
    add_one: bool = False
    after_rotation: bool = False


class Cache(NamedTuple):
    """Describes a key or value cache, for a store's `out`, a shift and attention.

    With `slots`, shaped [..., tokens], each token goes to the row that its slot names; -1 skips it.
    In attention, the tokens are all of a sequence's keys.
    `data` is then [pages, page_size, heads, head_dim], or [rows, heads, head_dim]. Without slots it
    is shaped like x. It may have any strides, so pass a head-major or transposed cache as a view.

    `data` is float32, float16, bfloat16, float8_e4m3fn or int8; or uint8, with the `type` that it
    holds. For "q8_0" and "q4_0" its last dimension is a head's bytes: 34 or 18 for every 32 values.
    In fp8 and int8, a value is `scale` times the stored element. `scale` defaults to 1 for fp8, and
    is required for a store into int8.

    `hadamard` is the group size of the stored heads' Hadamard transform, or 0 for none. A store
    applies it, and a shift and attention account for it. Both need it for a quantised cache.
    """

    data: Any
    slots: Any = None
    type: Literal["q8_0", "q4_0", "fp8", "int8"] | None = None
    scale: float | None = None
    hadamard: int | None = None


class Operand(NamedTuple):
    """One tensor of apply_all: x is normalised, scaled, rotated, transformed and stored in `out`.

    `out` is None for a new array, x itself, another array, or a Cache. `hadamard` is the group size
    of the Hadamard transform, or 0 for none. None means Cache.hadamard if set, and otherwise 0. If
    one rotated operand has a size above 0, the others must set `hadamard` or have the same size in
    their Cache.
    """

    x: Any
    out: Any = None
    norm: Norm | None = None
    scale: float = 1.0
    rotate: bool = True
    hadamard: int | None = None
