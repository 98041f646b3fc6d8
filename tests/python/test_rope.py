"""Rope's methods and apply_table, on NumPy arrays."""

import numpy as np
import pytest
from oracle import rotate_reference
from support import assert_close, draw_uniform

import simdrope

ROPE = simdrope.Rope(16, pairing="half", base=100.0)


def compute_expected(x, positions):
    return rotate_reference(x, positions, 100.0 ** -(np.arange(8) / 8), "half")


@pytest.mark.parametrize("isa", simdrope.available_isas())
@pytest.mark.parametrize("pairing", ["half", "interleaved"])
@pytest.mark.parametrize(("dtype", "atol"), [(np.float32, 1e-6), (np.float16, 1e-3)])
def test_apply_matches_oracle(isa, pairing, dtype, atol):
    rope = simdrope.Rope(
        80, pairing=pairing, base=5e5, rotary_dim=32, rotary_offset=8, amplitude=1.1, isa=isa
    )
    x = draw_uniform(2, 3, 4, 80, dtype=dtype)
    y = rope.apply(x, offset=1000)
    assert (type(y), y.dtype, rope.isa, rope.pairing, rope.amplitude) == (
        np.ndarray,
        dtype,
        isa,
        pairing,
        1.1,
    )
    assert_close(
        y, rotate_reference(x, 1000 + np.arange(3), rope.frequencies, pairing, 8, 1.1), atol
    )


def test_multiple_axes_match_oracle():
    rope = simdrope.Rope(8, pairing="interleaved", base=100.0, layout="axial", sections=[2, 2])
    grid = np.array([[0.5, 1.0], [-3.0, 2.0]])
    x = draw_uniform(2, 1, 8)
    halves = [
        rotate_reference(x[..., 4 * i : 4 * i + 4], grid[i], [1, 0.1], "interleaved")
        for i in (0, 1)
    ]
    assert_close(rope.apply(x, positions=grid), np.concatenate(halves, -1))
    equivalent_rope = simdrope.Rope(
        8, pairing="interleaved", frequencies=rope.frequencies, axes=rope.axes.tolist()
    )
    assert np.array_equal(equivalent_rope.table(grid), rope.table(grid))


def test_apply_table_matches_computed_angles():
    cos, sin = ROPE.table(range(10))
    assert_close(sin, np.sin(np.outer(range(10), ROPE.frequencies)), 1.5e-7)
    assert ROPE.table([[1, 2, 3]], dtype="float16")[0].shape == (1, 3, 8)
    x, ids = draw_uniform(2, 3, 2, 16), np.array([[9, 0, 4], [1, 1, 2]])
    assert np.array_equal(simdrope.apply_table(x, cos, sin, pairing="half"), ROPE.apply(x))
    assert np.array_equal(
        simdrope.apply_table(x, cos, sin, ids, pairing="half"), ROPE.apply(x, positions=ids)
    )
    assert np.array_equal(
        simdrope.apply_table(x, cos[ids], sin[ids], pairing="half"), ROPE.apply(x, positions=ids)
    )


def test_shift_of_paged_cache_matches_oracle():
    rope = simdrope.Rope(16, pairing="half", base=100.0, amplitude=2.0)
    cache = draw_uniform(3, 2, 4, 16).swapaxes(1, 2)
    deltas = np.arange(12).reshape(3, 4) - 5
    assert_close(rope.shift(cache, -9), compute_expected(cache, [-9]))
    assert_close(rope.shift(cache, np.int64(-9)), compute_expected(cache, [-9]))
    expected = compute_expected(cache, deltas)
    assert_close(rope.shift(cache, deltas, out=cache), expected)


def test_shift_accepts_one_delta_per_sequence():
    x = draw_uniform(2, 3, 2, 16)
    assert_close(ROPE.shift(x, [[1], [5]]), compute_expected(x, np.array([[1] * 3, [5] * 3])), 1e-6)


def test_inverse_undoes_rotation_and_transpose_is_adjoint():
    rope, x, y = (
        simdrope.Rope(64, pairing="half", amplitude=2),
        draw_uniform(3, 2, 64),
        draw_uniform(3, 2, 64),
    )
    assert_close(rope.apply(rope.apply(x, 5), 5, direction="inverse"), x, 1e-6)
    transposed = rope.apply(y[::-1], 5, direction="transpose")
    assert np.vdot(rope.apply(x, 5), y[::-1]) == pytest.approx(np.vdot(x, transposed), abs=1e-4)
    table = rope.table(range(5, 8))
    by_table = simdrope.apply_table(y[::-1], *table, pairing="half", direction="transpose")
    assert np.array_equal(by_table, transposed)


def make_overlapping_view(x):
    """Returns a view of four sequences that occupy the memory of three."""
    return np.lib.stride_tricks.as_strided(x, strides=x.strides[1:2] + x.strides[1:])


X = draw_uniform(2, 2, 3, 2, 16)
TABLE = np.ones((3, 8), np.float32)
INVALID_CALLS = [
    (TypeError, "pairing", lambda x: simdrope.Rope(16)),
    (
        ValueError,
        '`pairing` must be .*, but is "neox"',
        lambda x: simdrope.Rope(16, pairing="neox"),
    ),
    (ValueError, "rotary_dim is 15", lambda x: simdrope.Rope(15, pairing="half")),
    (
        ValueError,
        "`rotary_dim` is 32 and `head_dim` is 16",
        lambda x: simdrope.Rope(16, pairing="half", rotary_dim=32),
    ),
    (ValueError, "available: ", lambda x: simdrope.Rope(16, pairing="half", isa="avx9")),
    (
        ValueError,
        "one value for each pair",
        lambda x: simdrope.Rope(8, pairing="half", rotary_dim=8, frequencies=[1]),
    ),
    (ValueError, r"must have shape \[..., tokens, heads, 16\]", lambda x: ROPE.apply(x[..., :8])),
    (ValueError, "tokens, heads", lambda x: ROPE.apply(x[0, 0, 0])),
    (TypeError, "float32", lambda x: ROPE.apply(x.astype(np.float64))),
    (TypeError, ">f4", lambda x: ROPE.apply(x.astype(">f4"))),
    (TypeError, "must be a NumPy array", lambda x: ROPE.apply(x.tolist())),
    (ValueError, "`x` must be contiguous", lambda x: ROPE.apply(x[..., ::-1])),
    (ValueError, "`out` must have the shape of `x`", lambda x: ROPE.apply(x, out=x[0])),
    (ValueError, "read-only", lambda x: ROPE.apply(x, out=np.broadcast_to(x, x.shape))),
    (ValueError, "overlap", lambda x: ROPE.apply(x, out=x[::-1])),
    (ValueError, "overlap", lambda x: ROPE.apply(x[0, 0, :2], out=x[0, 0, 1:])),
    (
        ValueError,
        "overlap",
        lambda x: ROPE.apply(make_overlapping_view(x), out=make_overlapping_view(x)),
    ),
    (
        ValueError,
        "`offset` must be 0 if `positions` is set",
        lambda x: ROPE.apply(x, 1, positions=[0, 1, 2]),
    ),
    (ValueError, "`positions` must have shape", lambda x: ROPE.apply(x, positions=[0, 1])),
    (ValueError, "`positions` must broadcast", lambda x: ROPE.apply(x, positions=np.zeros((5, 3)))),
    (
        ValueError,
        "int32's range",
        lambda x: ROPE.apply(x, positions=[[[1, 2, 3]], [[1, 2, 2**40]]], out=x),
    ),
    (ValueError, "`threads` must be at least 1, but is 0", lambda x: ROPE.apply(x, threads=0)),
    (
        ValueError,
        "table's rows",
        lambda x: simdrope.apply_table(x, TABLE, TABLE, [0, 1, 3], pairing="half", out=x),
    ),
    (
        ValueError,
        "`sin` must have the shape of `cos`",
        lambda x: simdrope.apply_table(x, TABLE, TABLE[:2], pairing="half"),
    ),
]


@pytest.mark.parametrize(("exception_type", "expected_message", "call"), INVALID_CALLS)
def test_invalid_call_raises_and_writes_nothing(exception_type, expected_message, call):
    x = X.copy()
    with pytest.raises(exception_type, match=expected_message):
        call(x)
    assert np.array_equal(x, X)
