"""Calls simdrope_apply through ctypes. The argument is the path of the shared library."""

import ctypes
import sys
from ctypes import byref, c_double, c_int, c_int64, c_size_t, c_void_p

F32, HALF = 1001, 3001


class OpaqueStruct(ctypes.Structure):
    """Large structs are returned through memory, so one large buffer can hold any of them."""

    _fields_ = (("storage", c_int64 * 64),)


library = ctypes.CDLL(sys.argv[1])


def call_function(name, return_type, *arguments):
    function = getattr(library, name)
    function.restype = return_type
    return function(*arguments)


x = (ctypes.c_float * 8)(0, 0, 0, 0, 1, 2, 3, 4)
plan, error = c_void_p(), ctypes.create_string_buffer(512)
settings = call_function(
    "simdrope_settings_of", OpaqueStruct, c_int64(4), c_int(HALF), c_double(10000)
)
second_head = map(c_int64, (1, 1, 2, 4, 1, 1))
tensor = call_function("simdrope_packed", OpaqueStruct, x, c_int(F32), *second_head)
positions = call_function("simdrope_from", OpaqueStruct, c_int64(1), c_int64(1))
assert library.simdrope_plan_create(byref(settings), byref(plan), error) == 0, error.value
status = library.simdrope_apply(plan, byref(tensor), c_size_t(1), byref(positions), None, error)
assert status == 0, error.value
assert [round(value, 5) for value in x] == [0, 0, 0, 0, -1.98411, 1.9599, 2.46238, 4.0198], x[:]

# The error for an uninitialised struct names a constructor.
assert (
    library.simdrope_apply(plan, byref(OpaqueStruct()), c_size_t(1), byref(positions), None, error)
    != 0
)
assert b"constructor such as simdrope_dense" in error.value, error.value
call_function("simdrope_plan_destroy", None, plan)
