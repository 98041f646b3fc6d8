"""Batch dimensions: strided views, broadcast positions, and overlap between sequences."""

import numpy as np
import pytest
from oracle import rotate_reference
from support import assert_close, draw_uniform

import simdrope

ROPE = simdrope.Rope(16, pairing="half", base=100.0)
MROPE = simdrope.Rope(12, pairing="half", base=100.0, layout="blocks", sections=[2, 2, 2])


def compute_expected(x, positions):
    return rotate_reference(x, positions, 100.0 ** -(np.arange(8) / 8), "half")


VIEWS = {
    "head-major": lambda x: x.swapaxes(-2, -3),
    "reversed": lambda x: x[::-1, :, ::-1, ::-1],
    "gaps in both leading dimensions": lambda x: x[::2, 1:, :, 1:],
    "three dimensions": lambda x: x[0, 0],
    "no tokens": lambda x: x[:, :, :0],
    "no sequences": lambda x: x[:0],
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_strided_views_match_oracle_in_place_and_out_of_place(view):
    buffer = draw_uniform(3, 3, 4, 5, 20)
    expected = buffer.astype(np.float64)
    x = view(buffer)[..., 2:18]
    view(expected)[..., 2:18] = compute_expected(x, 7 + np.arange(x.shape[-3]))
    assert_close(ROPE.apply(x, 7), view(expected)[..., 2:18])
    assert ROPE.apply(x, 7, out=x) is x
    assert_close(buffer, expected)


@pytest.mark.parametrize("shape", [(4,), (3, 4), (2, 1, 4), (2, 3, 4)])
@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32, np.float64])
def test_positions_broadcast(shape, dtype):
    x, positions = draw_uniform(2, 3, 4, 2, 16), (100 * draw_uniform(*shape)).astype(dtype)
    assert_close(ROPE.apply(x, positions=positions), compute_expected(x, positions))
    assert_close(ROPE.apply(x, positions=positions.tolist()), compute_expected(x, positions))


@pytest.mark.parametrize("method", ["apply", "shift"])
def test_rejects_ambiguous_positions_if_batch_size_equals_axis_count(method):
    def call(x, ids):
        return MROPE.apply(x, positions=ids) if method == "apply" else MROPE.shift(x, ids)

    x, ids = draw_uniform(3, 5, 2, 12), np.arange(15).reshape(3, 5)
    with pytest.raises(ValueError, match=r"ambiguous.*sequences.*\[1, 3, 5\].*axes, \[3, 1, 5\]"):
        call(x, ids)
    assert_close(call(x, ids[None]), rotate_reference(x, ids, MROPE.frequencies, "half"))
    assert np.array_equal(call(x, ids[:, None]), [call(sequence, ids) for sequence in x])
    assert np.array_equal(call(x[:2], ids), call(x, ids[:, None])[:2])
    with pytest.raises(ValueError, match=r"ambiguous.*\[1, 3, 2, 5\].*\[3, 1, 2, 5\]"):
        call(draw_uniform(3, 2, 5, 2, 12), np.zeros((3, 2, 5)))


def test_accepts_interleaved_disjoint_views_of_high_rank():
    buffer = draw_uniform(3, 3, 3, 4, 2, 2, 16)[::2, ::2, ::2]
    x, out = buffer[..., 0, :], buffer[..., 1, :]
    assert np.array_equal(ROPE.apply(x, 5, out=out), ROPE.apply(x.copy(), 5))


def test_rejects_positions_that_overlap_another_output_sequence():
    x = np.zeros((3, 3, 4, 1, 16), np.float32)[::2, ::2]
    with pytest.raises(ValueError, match=r"`out` and `positions`.*overlaps"):
        ROPE.apply(x, positions=x[::-1, :, :, 0, 0], out=x)
