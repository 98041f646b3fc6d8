"""What reaches an op under torch.compile and autograd, and how many graphs that takes."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

import simdrope
from simdrope import Cache, Norm, Operand

torch = pytest.importorskip("torch", reason="scripts/dev/test-python torch installs it")
pytestmark = pytest.mark.filterwarnings("ignore")

ROPE = simdrope.Rope(64, pairing="half")
COS, SIN = ROPE.table(torch.arange(8))
X = torch.randn(3, 2, 64, generator=torch.Generator().manual_seed(0))


@pytest.fixture(autouse=True)
def reset_compiler():
    torch._dynamo.reset()


def compile_function(function):
    return torch.compile(function, fullgraph=True, backend="aot_eager")


class Block(torch.nn.Module):
    def __init__(self, rope):
        super().__init__()
        self.rope = rope

    def forward(self, x):
        return self.rope.shift(self.rope.apply_all(self.rope.apply(x, 3))[0], 2)


def test_equal_ropes_share_one_graph():
    config = {"model_type": "llama", "head_dim": 64, "rope_theta": 10000}
    factories = [
        lambda: simdrope.Rope(64, pairing="half"),
        lambda: simdrope.Rope.from_config(config),
        lambda: simdrope.layers(config)[1].rope,
        lambda: pickle.loads(pickle.dumps(ROPE)),
        lambda: copy.copy(ROPE),
        lambda: copy.deepcopy(ROPE),
    ]
    graphs = []

    def record_graph(graph, _inputs):
        graphs.append(graph)
        return graph.forward

    def check_block(rope):
        block = Block(rope)
        expected = block(X)
        block.compile(fullgraph=True, backend=record_graph)
        assert torch.equal(block(X), expected)

    for make_rope in factories * 2:
        check_block(make_rope())
    assert len(graphs) == 1
    check_block(simdrope.Rope(64, pairing="half", base=500.0))
    assert len(graphs) == 2


POSITION_CALLS = {
    "apply": lambda x, value: ROPE.apply(x, value),
    "apply_all": lambda x, value: ROPE.apply_all(x, offset=value)[0],
    "store": lambda x, value: ROPE.apply(x, value, out=Cache(torch.zeros(3, 2, 64))),
    "shift": lambda x, value: ROPE.shift(x, value),
    "cache_shift": lambda x, value: ROPE.shift(Cache(x.clone()), value),
}
INTEGER_TYPES = {
    "tensor": torch.tensor,
    "uint8_tensor": lambda value: torch.tensor(value, dtype=torch.uint8),
    "numpy_int64": np.int64,
    "numpy_int32": np.int32,
    "numpy_array": np.array,
}


@pytest.mark.parametrize("make_integer", INTEGER_TYPES.values(), ids=INTEGER_TYPES)
@pytest.mark.parametrize("call", POSITION_CALLS.values(), ids=POSITION_CALLS)
def test_scalar_offset_or_delta(call, make_integer):
    compiled = compile_function(call)
    for value in range(12):  # more than the recompile limit
        expected = call(X, value)
        assert torch.equal(call(X, make_integer(value)), expected)
        assert torch.equal(compiled(X, make_integer(value)), expected)


@pytest.mark.parametrize("is_compiled", [False, True])
@pytest.mark.parametrize("make_integer", INTEGER_TYPES.values(), ids=INTEGER_TYPES)
@pytest.mark.parametrize("name", ["apply", "shift"])
def test_gradient_with_scalar_offset_or_delta(name, make_integer, is_compiled):
    call, x = POSITION_CALLS[name], X.clone().requires_grad_()
    result = (compile_function(call) if is_compiled else call)(x, make_integer(5))
    assert torch.equal(*(torch.autograd.grad(y, x, X)[0] for y in (result, call(x, 5))))


def test_offset_may_change_before_backward_pass():
    x, offset = X.clone().requires_grad_(), torch.tensor(5)
    result = ROPE.apply(x, offset)
    offset += 3
    assert torch.equal(
        torch.autograd.grad(result, x, X)[0], ROPE.apply(X, 5, direction="transpose")
    )


@pytest.mark.parametrize("is_compiled", [False, True])
def test_fraction_is_never_truncated(is_compiled):
    apply, shift = (
        compile_function(POSITION_CALLS[name]) if is_compiled else POSITION_CALLS[name]
        for name in ("apply", "shift")
    )
    for value in torch.tensor(2.5), np.float32(2.5):
        assert torch.equal(shift(X, value), ROPE.apply(X, positions=[2.5] * 3))
        with pytest.raises(TypeError, match=r"offset is .*2\.5.* not an integer"):
            apply(X, value)


THREAD_CALLS = {
    "apply": lambda x, n: ROPE.apply(x, threads=n),
    "apply_table": lambda x, n: simdrope.apply_table(x, COS, SIN, pairing="half", threads=n),
    "apply_all": lambda x, n: ROPE.apply_all(x, threads=n),
    "no_rotation": lambda x, n: simdrope.apply_all(Operand(x, rotate=False), threads=n),
    "store": lambda x, n: ROPE.apply(x, out=Cache(torch.zeros(3, 2, 64)), threads=n),
    "shift": lambda x, n: ROPE.shift(x, 1, threads=n),
    "cache_shift": lambda x, n: ROPE.shift(Cache(x.clone()), 1, threads=n),
}


@pytest.mark.parametrize("call", THREAD_CALLS.values(), ids=THREAD_CALLS)
def test_threads_reaches_compiled_call(call):
    compiled = compile_function(call)
    for thread_count in 2, 3:  # the second makes it symbolic
        torch.testing.assert_close(compiled(X, thread_count), call(X, 1), rtol=0, atol=0)
    with pytest.raises(ValueError, match="threads is 0"):
        compiled(X, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_threads_limits_forward_and_backward_passes():
    program = """import os, numpy, simdrope, torch
rope = simdrope.Rope(64, pairing="half")
table = rope.table(torch.arange(256))
x = torch.from_numpy(numpy.ones((256, 16, 64), "f")).requires_grad_()
torch.set_num_threads(4)
def count_started_threads(call):
    result = call(x)
    torch.autograd.grad(result, x, x.detach())
    return len(set(os.listdir("/proc/self/task")) - initial_threads)
calls = (
    lambda x: rope.apply(x, threads=1),
    lambda x: rope.shift(x, 1, threads=1),
    lambda x: simdrope.apply_table(x, *table, pairing="half", threads=1),
)
import simdrope.ops
initial_threads = set(os.listdir("/proc/self/task"))
for call in calls:
    assert count_started_threads(call) == 0
assert count_started_threads(rope.apply) >= 3"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("keep_in_cache", [False, True])
def test_keep_in_cache_reaches_compiled_call(keep_in_cache, monkeypatch):
    from simdrope import _native

    apply_all, received = _native.RopeBase._apply_all, []

    def record_last_argument(*arguments):
        received.append(arguments[-1])
        return apply_all(*arguments)

    monkeypatch.setattr(_native.RopeBase, "_apply_all", record_last_argument)
    compile_function(lambda x: ROPE.apply_all(x, keep_in_cache=keep_in_cache))(X)
    assert received == [keep_in_cache]


def test_table_layout_reaches_op():
    cos, sin = (each.repeat_interleave(2, -1) for each in (COS, SIN))

    def apply_table(x):
        return simdrope.apply_table(x, cos, sin, pairing="half", table_layout="interleaved")

    def apply_all(x):
        return ROPE.apply_all(x, table=(cos, sin), table_layout="interleaved")[0]

    for call in apply_table, apply_all:
        assert torch.equal(compile_function(call)(X), ROPE.apply(X))
    x = X.clone().requires_grad_()
    (gradient,) = torch.autograd.grad(apply_table(x), x, X)
    assert torch.equal(gradient, ROPE.apply(X, direction="transpose"))


def test_op_refuses_internal_direction():
    with pytest.raises(ValueError, match='direction is "shift"'):
        ROPE.apply(X.clone().requires_grad_(), direction="shift")


STORE_CALLS = {
    "apply": lambda x, cache: ROPE.apply(x, out=cache),
    "apply_all": lambda x, cache: ROPE.apply_all(Operand(x, cache, Norm(1e-6))),
    "apply_table": lambda x, cache: simdrope.apply_table(x, COS, SIN, pairing="half", out=cache),
    "no_rotation": lambda x, cache: simdrope.apply_all(Operand(x, cache, rotate=False)),
}


@pytest.mark.parametrize("store", STORE_CALLS.values(), ids=STORE_CALLS)
def test_compiled_store_and_shift_follow_cache(store):
    def store_and_shift(x, cache):
        store(x, cache)
        return ROPE.shift(cache, 9)

    def make_cache(hadamard):
        data = torch.zeros(2, 4, 2, 64, dtype=torch.int8)
        return Cache(data, torch.tensor([6, 0, 3]), scale=0.05, hadamard=hadamard)

    compiled = compile_function(store_and_shift)
    for hadamard in 0, 32, 64:
        x = X.bfloat16()
        assert torch.equal(
            compiled(x, make_cache(hadamard)), store_and_shift(x, make_cache(hadamard))
        )
    for cache, message in (
        (make_cache(None), r"Cache\(\.\.\., hadamard=128\)"),
        (make_cache(-1), "Cache.hadamard is -1"),
        (make_cache(0)._replace(scale=None), r"Cache\(\.\.\., scale=\.\.\.\)"),
    ):
        with pytest.raises(ValueError, match=message):
            compiled(X, cache)


def test_compiled_apply_all_without_rope_checks_its_arguments():
    with pytest.raises(ValueError, match=r"operands\[0\] rotates"):
        compile_function(lambda x: simdrope.apply_all(Operand(x)))(X)
    with pytest.raises(ValueError, match="avx9"):
        compile_function(lambda x: simdrope.apply_all(Operand(x, rotate=False), isa="avx9"))(X)
