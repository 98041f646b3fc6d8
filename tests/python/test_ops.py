"""Autograd, torch.compile and torch.export."""

import io
import subprocess
import sys

import pytest

import simdrope
from simdrope import Cache, Norm, Operand

torch = pytest.importorskip("torch", reason="scripts/dev/test-python torch installs it")
pytestmark = pytest.mark.filterwarnings("ignore")
ROPE = simdrope.Rope(64, pairing="half", rotary_dim=32, rotary_offset=16, amplitude=1.5)
OTHER = simdrope.Rope(64, pairing="interleaved", base=500.0)
POSITIONS = torch.tensor([[5, 1, 900], [2, 3, 4]])
COS, SIN = OTHER.table(torch.arange(1000))

ROTATIONS = {
    "offset": lambda x: ROPE.apply(x, 7),
    "positions": lambda x: OTHER.apply(x, positions=POSITIONS),
    "list": lambda x: OTHER.apply(x, positions=[4, 9, 2]),
    "inverse": lambda x: ROPE.apply(x, 7, direction="inverse"),
    "transpose": lambda x: ROPE.apply(x, 7, direction="transpose"),
    "shift": lambda x: ROPE.shift(x, -7),
    "deltas": lambda x: ROPE.shift(x, POSITIONS),
    "table": lambda x: simdrope.apply_table(x, COS, SIN, POSITIONS, pairing="interleaved"),
    "in place": lambda x: ROPE.apply(y := x * 2, 7, out=y),
}


def random(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


@pytest.mark.parametrize("name", ROTATIONS)
@pytest.mark.parametrize("compiled", [False, True])
def test_the_gradient_is_the_transpose(name, compiled):
    plain, x = ROTATIONS[name], random(2, 3, 1, 64)
    torch._dynamo.reset()
    rotate = torch.compile(plain, fullgraph=True, backend="aot_eager") if compiled else plain
    matrix = torch.stack([plain(unit.view_as(x)).flatten() for unit in torch.eye(x.numel())])
    gradient = random(64, 1, 3, 2).permute(3, 2, 1, 0)
    result = rotate(x.requires_grad_())
    result.backward(gradient)
    assert torch.equal(result, plain(x.detach()))
    torch.testing.assert_close(x.grad.flatten(), matrix @ gradient.flatten())


class Stage(torch.nn.Module):
    """Packed QKV: Q in place, K into a q8_0 cache and V into an fp16 one; then a shift."""

    def __init__(self):
        super().__init__()
        self.weights = torch.nn.Parameter(random(64), requires_grad=False)
        self.keys = torch.nn.Buffer(torch.zeros(4, 4, 1, 68, dtype=torch.uint8))
        self.values = torch.nn.Buffer(torch.zeros(16, 1, 64, dtype=torch.float16))

    def forward(self, x, slots):
        q, k, v = (x * 2).split([2, 1, 1], dim=1)
        norm, keys = Norm(1e-6, self.weights), Cache(self.keys, slots, "q8_0", hadamard=64)
        *_, copy = OTHER.apply_all(
            Operand(q, q, norm, scale=0.125, hadamard=64),
            Operand(k, keys, norm),
            Operand(k, hadamard=0),
            offset=x.shape[0],
        )
        simdrope.apply_all(Operand(v, Cache(self.values, slots), rotate=False))
        OTHER.shift(keys, -2)
        return ROPE.apply(q, 1), copy


def exported(module, *arguments):
    tokens, file = torch.export.Dim("tokens", max=16), io.BytesIO()
    program = torch.export.export(module, arguments, dynamic_shapes=({0: tokens}, {0: tokens}))
    torch.export.save(program, file)
    return torch.export.load(io.BytesIO(file.getvalue())).module()


@pytest.mark.parametrize("way", ["compile", "export"])
def test_the_whole_stage_in_a_graph(way):
    eager, owner = Stage(), Stage()
    if way == "compile":
        graph = torch.compile(owner, fullgraph=True)
    else:
        owner = graph = exported(owner, random(3, 4, 64), torch.arange(3))
    for slots in torch.tensor([7, 2, 11]), torch.tensor([0, 1, -1, 3, 4]):
        x = random(len(slots), 4, 64)
        torch.testing.assert_close(graph(x, slots), eager(x, slots), rtol=0, atol=0)
    torch.testing.assert_close(
        dict(owner.named_buffers()), dict(eager.named_buffers()), rtol=0, atol=0
    )
    assert eager.keys.any()


def test_a_compiled_function_follows_the_rope_that_it_is_given():
    rotate = torch.compile(lambda rope, x, at: rope.apply(x, at), fullgraph=True, backend="eager")
    x = random(3, 2, 64)
    for offset in range(1, 5):
        rope = simdrope.Rope(64, pairing="half", base=10.0**offset)
        assert torch.equal(rotate(rope, x, offset), rope.apply(x, offset))


def test_a_compiled_function_follows_the_numbers_that_it_is_given():
    def stage(x, number, group):
        cache = Cache(torch.zeros(3, 2, 64, dtype=torch.int8), scale=number)
        return OTHER.apply_all(Operand(x, cache, Norm(number), scale=2 + number, hadamard=group))

    compiled, x = torch.compile(stage, fullgraph=True, backend="aot_eager"), random(3, 2, 64)
    for number, group in (0.1, 32), (0.2, 64), (0.3, 32):
        assert torch.equal(compiled(x, number, group)[0], stage(x, number, group)[0])


def test_an_op_takes_only_the_types_that_a_plain_call_does():
    x = random(3, 2, 64).requires_grad_()
    for given, out in (x, x.int()), (x.double(), x.detach().clone()):
        with pytest.raises(TypeError, match="must be float32"):
            OTHER.apply(given, out=out)


def test_compiling_may_be_the_first_use():
    program = """import simdrope, torch
rope, x = simdrope.Rope(8, pairing="half"), torch.ones(1, 1, 8)
y = torch.compile(lambda x: rope.apply(x, 3), fullgraph=True, backend="eager")(x)
assert torch.equal(y, rope.apply(x, 3))"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_trace_replays_the_rotation():
    from torch.fx.experimental.proxy_tensor import make_fx

    rotate, x, y = ROTATIONS["offset"], random(2, 1, 64), -random(2, 1, 64)
    for options in {}, {"pre_dispatch": True}, {"tracing_mode": "fake"}:
        assert torch.equal(make_fx(rotate, **options)(x)(y), rotate(y))
    assert torch.equal(torch.func.functionalize(rotate)(y), rotate(y))
    assert torch.equal(torch.func.vmap(rotate)(y[None])[0], rotate(y))


def test_opcheck():
    from simdrope import ops

    x, plan = random(2, 3, 2, 64).requires_grad_(), ROPE._plan
    for direction in "forward", "inverse", "transpose", "shift":
        torch.library.opcheck(ops.rotate, (x, POSITIONS, 0, plan, direction))
    torch.library.opcheck(
        ops.rotate, (x.detach().bfloat16().transpose(1, 2), None, 4, plan, "forward")
    )
    torch.library.opcheck(
        ops.rotate_by_table, (x, COS, SIN, POSITIONS, "half", None, 0, None, "forward")
    )
    outs = [x.detach().clone(), torch.zeros(8, 2, 64, dtype=torch.int8)]
    lists = (
        outs,
        [None, x.detach()],
        [random(64), None],
        [None, None],
        [None, torch.arange(6).view(2, 3)],
    )
    settings = (
        '[[[1, true, 0], [1e-6, "rms", false, false], null], [[1, true, 64], null, [null, 0.1]]]'
    )
    torch.library.opcheck(ops.stage, (*lists, None, 3, None, None, plan, "forward", settings))


def test_a_gradient_is_never_dropped():
    x, weights = random(3, 1, 64), torch.ones(64, requires_grad=True)
    cos = COS.clone().requires_grad_()
    for call in (
        lambda: ROPE.apply_all(x.clone().requires_grad_()),
        lambda: ROPE.apply_all(Operand(x, norm=Norm(1e-6, weights))),
        lambda: simdrope.apply_table(x, cos, SIN, pairing="half"),
        lambda: simdrope.apply_table(x * weights, cos, SIN, pairing="half").sum().backward(),
    ):
        with pytest.raises(ValueError, match="requires grad"):
            call()
    with torch.no_grad():
        (result,) = ROPE.apply_all(Operand(x, norm=Norm(0.0, weights), rotate=False))
    torch.testing.assert_close(result, torch.rms_norm(x, (64,), eps=0.0))
