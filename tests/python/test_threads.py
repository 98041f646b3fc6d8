"""Threads and the GIL, on NumPy arrays."""

import sys
import threading

import numpy as np
from support import draw_uniform, run_python

import simdrope

ROPE = simdrope.Rope(16, pairing="half", base=100.0)


def test_threaded_call_with_float16_output_matches_single_thread():
    x = draw_uniform(3000, 40, 16)
    out = np.empty(x.shape, np.float16)
    assert np.array_equal(ROPE.apply(x, out=out, threads=3), ROPE.apply(x).astype(np.float16))


def test_large_call_releases_gil():
    x, start_event, has_run = draw_uniform(3000, 40, 16), threading.Event(), []
    other_thread = threading.Thread(target=lambda: (start_event.wait(), has_run.append(True)))
    other_thread.start()
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so that only a release lets the other thread run
    try:
        start_event.set()
        for _ in range(10000):
            if not has_run:
                ROPE.apply(x, out=x)
        assert has_run
    finally:
        sys.setswitchinterval(interval)
        other_thread.join()


def test_concurrent_first_calls_do_not_deadlock():
    program = """from concurrent.futures import ThreadPoolExecutor
import simdrope
rope = simdrope.Rope(4, pairing="half")
print(len(list(ThreadPoolExecutor(4).map(rope.table, [range(4)] * 4))))"""
    assert run_python(program) == "4"


def test_all_parts_run_if_threads_cannot_start():
    program = """import resource, threading, numpy as np, simdrope
rope = simdrope.Rope(128, pairing="half")
x = np.ones((4096, 16, 128), np.float32)
expected = rope.apply(x, 1)
used_bytes = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
limits = resource.getrlimit(resource.RLIMIT_AS)
resource.setrlimit(resource.RLIMIT_AS, (used_bytes + (20 << 20), limits[1]))
rope.apply(x, 1, out=x, threads=16)
resource.setrlimit(resource.RLIMIT_AS, limits)
print(np.array_equal(x, expected))"""
    assert run_python(program) == "True"
