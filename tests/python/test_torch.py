import io
import subprocess
import sys

import pytest
from oracle import assert_close, random, rotated

import simdrope

torch = pytest.importorskip("torch", reason="scripts/dev/test-python torch installs it")
ROPE = simdrope.Rope(64, pairing="interleaved")


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_strided_tensors_keep_their_kind_and_memory(dtype):
    x = torch.from_numpy(random(2, 4, 3, 64)).to(dtype).transpose(1, 2)
    wanted = rotated(x.double().numpy(), [5, 1, 9], ROPE.frequencies, "interleaved")
    y = ROPE.apply(x, positions=torch.tensor([5, 1, 9]))
    assert (type(y), y.dtype) == (torch.Tensor, dtype)
    assert_close(y.double(), wanted, 1e-6 + torch.finfo(dtype).eps / 2)
    assert ROPE.apply(x, positions=[5, 1, 9], out=x) is x
    assert torch.equal(x, y)


def test_tables_and_shift_under_inference_mode():
    with torch.inference_mode():
        cos, _ = ROPE.table(torch.arange(4), dtype="bfloat16")
        k = torch.ones(4, 1, 64)
        assert (cos.dtype, cos.shape) == (torch.bfloat16, (4, 32))
        assert torch.equal(ROPE.apply(k, positions=[3] * 4), ROPE.shift(k, torch.tensor(3), out=k))


def test_autograd_learns_of_a_write():
    x, weight = torch.ones(1, 1, 64), torch.ones(64, requires_grad=True)
    loss = (x * weight).sum()
    ROPE.apply(x, 1, out=x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_bad_tensors():
    x = torch.ones(2, 1, 64)
    with pytest.raises(ValueError, match="device meta"):
        ROPE.apply(x.to("meta"))
    with pytest.raises(ValueError, match="overlaps itself"):
        ROPE.apply(x, out=torch.ones(64).expand(2, 1, 64))
    with pytest.raises(TypeError, match="int8"):
        ROPE.apply(x.to(torch.int8))


def rotate(x):
    return ROPE.apply(x, 3)


@pytest.mark.filterwarnings("ignore")
def test_modes_that_record_no_graph_still_work():
    from torch.utils.flop_counter import FlopCounterMode

    x = torch.ones(2, 1, 64)
    wanted = rotate(x)
    with torch.device("cpu"), FlopCounterMode(display=False):
        assert torch.equal(rotate(torch.nn.Parameter(x, requires_grad=False)), wanted)
    assert torch.equal(torch.compile(lambda x: rotate(x * 1), backend="aot_eager")(x), wanted)


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
def test_large_calls_follow_pytorchs_thread_count_and_keep_their_threads():
    program = """import os, numpy, simdrope, torch
rope, x = simdrope.Rope(64, pairing="half"), numpy.ones((2048, 16, 64), "f")
wanted = rope.apply(x)
for count, started in (1, 0), (3, 2), (3, 0):
    torch.set_num_threads(count)
    before = set(os.listdir("/proc/self/task"))
    assert numpy.array_equal(rope.apply(torch.from_numpy(x)).numpy(), wanted)
    assert len(set(os.listdir("/proc/self/task")) - before) == started"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_module_that_holds_a_rope_can_be_saved():
    module, file = torch.nn.Identity(), io.BytesIO()
    module.rope = ROPE
    torch.save(module, file)
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    x = torch.ones(2, 1, 64)
    assert torch.equal(loaded.rope.apply(x, 3), rotate(x))
