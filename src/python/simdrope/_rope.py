"""The public calls. Each goes straight to the library, unless PyTorch must see it as an op."""

import sys
from typing import Any, Literal, SupportsIndex, TypeVar, cast

from numpy import ndarray

from . import _native
from ._operands import Cache, Operand

Array = TypeVar("Array")  # a NumPy array or a PyTorch tensor
RotaryWidth = Literal["config", "transformers"]
Direction = Literal["forward", "inverse", "transpose"]
TableLayout = Literal["concatenated", "interleaved"]


def needs_op(*arguments: object) -> bool:
    """Whether a call on these is being compiled or traced, or needs a gradient."""
    if "torch" not in sys.modules:
        return False
    import simdrope._torch as helpers

    return helpers.needs_op(arguments)


class Rope(_native.RopeBase):
    """An immutable RoPE for heads of one size. Threads may share it.

    `threads` splits a large call. By default that is PyTorch's count for its tensors, and else 1.
    `direction="inverse"` undoes a rotation, and "transpose" is its backward pass.
    """

    _plan: str  # as JSON, for simdrope.ops; set by the native constructors

    @classmethod
    def from_config(
        cls,
        path_or_dict: object,
        layer_type: str | None = None,
        seq_len: int | None = None,
        *,
        layer: int | None = None,
        pairing: str | None = None,
        rotary_width: RotaryWidth | None = None,
        isa: str | None = None,
    ) -> "Rope":
        """The RoPE of a Hugging Face config: a config.json, its folder, a dict or a config object.

        `layer` is a layer's index. Raises NoRope if that layer, or the model, has no RoPE. Raises
        ValueError where it would have to guess, as for a missing `layer` or `seq_len` that matters.
        `rotary_width` chooses the width if the config states one that transformers ignores.
        """
        return cast(
            Rope,
            _native.from_config(
                cls, path_or_dict, layer_type, seq_len, layer, pairing, rotary_width, isa
            ),
        )

    def apply(
        self,
        x: Array,
        offset: SupportsIndex = 0,
        *,
        positions: object = None,
        out: Array | None = None,
        threads: int | None = None,
        direction: Direction = "forward",
    ) -> Array:
        """Rotates x, shaped [..., tokens, heads, head_dim], into `out` or a new array of x's kind.

        Token t is at offset + t, or at positions[..., t]. With several axes, they are the first
        dimension of `positions`: [axes, batch, tokens]. `out=x` works in place.
        """
        result: Any
        if type(x) is not ndarray and needs_op(x, out):
            from . import _tracing

            result = _tracing.traced_rotation(
                self._plan, x, offset, positions, out, threads, direction
            )
        else:
            result = self._apply(x, offset, positions, out, threads, direction)
        return result  # type: ignore[no-any-return]  # a call of cast would add a tenth to the time

    def apply_all(
        self,
        *operands: Any,
        offset: SupportsIndex = 0,
        positions: object = None,
        table: tuple[Any, Any] | None = None,
        table_layout: TableLayout | None = None,
        threads: int | None = None,
        direction: Direction = "forward",
        keep_in_cache: bool = False,
    ) -> list[Any]:
        """Does the whole stage in one pass, on up to 16 Operands or arrays, and returns their outs.

        They have the same sequences and tokens, placed as for `apply`. `table` is (cos, sin), each
        [..., rows, pairs] or doubled, to use in place of computed angles; apply_table explains
        `table_layout`. `keep_in_cache` stops a very large call from writing past the CPU's caches.
        It has no derivative, and refuses a tensor that needs one.
        """
        given = [each if type(each) is Operand else Operand(each) for each in operands]
        cos, sin = (None, None) if table is None else table
        if given and type(given[0].x) is not ndarray and needs_op(*[each.x for each in given]):
            from . import _tracing

            return _tracing.traced_stage(
                self._plan,
                given,
                offset=offset,
                positions=positions,
                cos=cos,
                sin=sin,
                table_layout=table_layout,
                threads=threads,
                direction=direction,
                keep_in_cache=keep_in_cache,
            )
        return self._apply_all(
            given, offset, positions, cos, sin, table_layout, threads, direction, keep_in_cache
        )

    def shift(
        self,
        k: Any,
        delta: object,
        *,
        out: Any = None,
        threads: int | None = None,
        hadamard: int | None = None,
    ) -> Any:
        """Moves keys that are already rotated by `delta` positions, and returns them.

        `delta` is one integer, or an array that broadcasts to [..., tokens]. The amplitude is not
        applied again. k may be a Cache, which is shifted in place: only the rows of its slots, if
        it has those. `hadamard` is for transformed keys that no Cache.hadamard describes.
        """
        if type(k) is not ndarray and needs_op(k.data if isinstance(k, Cache) else k, out):
            from . import _tracing

            return _tracing.traced_shift(self._plan, k, delta, out, threads, hadamard)
        return self._shift(k, delta, out, threads, hadamard)


def apply_all(
    *operands: Operand,
    threads: int | None = None,
    isa: str | None = None,
    keep_in_cache: bool = False,
) -> list[Any]:
    """Rope.apply_all for Operands with rotate=False, which need no Rope and no positions.

    It normalises, scales, transforms, converts and stores, and returns the operands' outs.
    """
    given = [each if type(each) is Operand else Operand(each) for each in operands]
    if given and type(given[0].x) is not ndarray and needs_op(*[each.x for each in given]):
        from . import _tracing

        return _tracing.traced_stage(
            None, given, threads=threads, keep_in_cache=keep_in_cache, isa=isa
        )
    return _native.apply_all(given, threads, isa, keep_in_cache)


def layers(
    path_or_dict: object,
    seq_len: int | None = None,
    *,
    pairing: str | None = None,
    rotary_width: RotaryWidth | None = None,
    isa: str | None = None,
) -> list[_native.Layer]:
    """Each layer of a config, as for Rope.from_config. Layers that are alike share one Rope."""
    return _native.layers(Rope, path_or_dict, seq_len, pairing, rotary_width, isa)


def apply_table(
    x: Array,
    cos: Any,
    sin: Any,
    positions: object = None,
    *,
    pairing: str,
    rotary_dim: int | None = None,
    table_layout: TableLayout | None = None,
    rotary_offset: int = 0,
    out: Array | None = None,
    threads: int | None = None,
    isa: str | None = None,
    direction: Literal["forward", "transpose"] = "forward",
) -> Array:
    """Rotates x, shaped [..., tokens, heads, head_dim], by tables shaped [..., rows, pairs].

    Token t takes row t, or row positions[..., t]. For tables that hold each value twice, as Hugging
    Face's do, pass `rotary_dim`: it is their number of columns. Their `table_layout` is
    "concatenated" (a b c a b c) or "interleaved" (a a b b c c). It defaults to the first for the
    pairing "half", and to the second for "interleaved". Values that do not fit it are refused.
    """
    result: Any
    if type(x) is not ndarray and needs_op(x, out):
        from . import _tracing

        result = _tracing.traced_table_rotation(
            x,
            cos,
            sin,
            positions,
            out,
            pairing=pairing,
            rotary_dim=rotary_dim,
            table_layout=table_layout,
            rotary_offset=rotary_offset,
            threads=threads,
            isa=isa,
            direction=direction,
        )
    else:
        result = _native.apply_table(
            x,
            cos,
            sin,
            positions,
            pairing,
            rotary_dim,
            table_layout,
            rotary_offset,
            out,
            threads,
            isa,
            direction,
        )
    return result  # type: ignore[no-any-return]
