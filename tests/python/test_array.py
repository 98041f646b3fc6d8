"""The kinds of array that a call accepts."""

import ctypes

import ml_dtypes
import numpy as np
import pytest
from oracle import rotate_reference
from support import assert_close, draw_uniform, run_python

import simdrope

ROPE = simdrope.Rope(16, pairing="half", base=100.0)


def test_accepts_empty_list_of_slots_or_positions():
    rope, x = simdrope.Rope(8, pairing="half"), np.ones((0, 1, 8), np.float32)
    cache = simdrope.Cache(np.zeros((4, 1, 8), np.float32), [])
    assert not rope.apply_all(simdrope.Operand(x, cache), positions=[])[0].any()


def test_accepts_arrays_over_ctypes_memory():
    x = np.ctypeslib.as_array((ctypes.c_float * 32)(*range(32))).reshape(2, 1, 16)
    for integer in ctypes.c_int32, ctypes.c_int64:
        ids = np.ctypeslib.as_array((integer * 2)(7, 3))
        assert memoryview(x).format[0] == memoryview(ids).format[0] == "<"
        assert np.array_equal(ROPE.apply(x, positions=ids), ROPE.apply(x + 0, positions=[7, 3]))


def test_accepts_ml_dtypes_bfloat16():
    x = draw_uniform(2, 3, 2, 16).astype(ml_dtypes.bfloat16).swapaxes(1, 2)
    expected = rotate_reference(x, [4, 5], ROPE.frequencies, "half")
    y = ROPE.apply(x, 4)
    assert y.dtype == x.dtype
    assert_close(y, expected, 2**-8)
    assert np.array_equal(ROPE.apply(x, 4, out=x), y)
    assert ROPE.table([1], dtype="bfloat16")[0].dtype == x.dtype
    with pytest.raises(ValueError, match="read-only"):
        ROPE.apply(x, out=np.broadcast_to(x, x.shape))
    for dtype in ml_dtypes.float8_e4m3fn, x.dtype.newbyteorder(), "datetime64[s]":
        with pytest.raises(TypeError, match="`x` has the unsupported dtype"):
            ROPE.apply(np.zeros(x.shape, dtype))


def test_bfloat16_table_error_names_ml_dtypes():
    program = """import simdrope
try: simdrope.Rope(4, pairing="half").table([1], dtype="bfloat16")
except TypeError as error: print(error)"""
    assert "NumPy has no bfloat16: import ml_dtypes" in run_python(program)
