"""Derivatives in both modes, with torch.func and with dual tensors, compiled or not."""

import pytest

import simdrope
from simdrope import Cache, Norm, Operand

torch = pytest.importorskip("torch", reason="scripts/dev/test-python torch installs it")
pytestmark = pytest.mark.filterwarnings("ignore")
forward_ad = torch.autograd.forward_ad

ROPE = simdrope.Rope(32, pairing="half", rotary_dim=16, rotary_offset=8, amplitude=1.5)
POSITIONS = torch.tensor([5, 900])
COS, SIN = ROPE.table(torch.arange(1000))
X, VECTOR = (
    torch.randn(2, 1, 32, generator=torch.Generator().manual_seed(seed)) for seed in (0, 1)
)

LINEAR_CALLS = {
    "apply": lambda x: ROPE.apply(x, 7),
    "inverse": lambda x: ROPE.apply(x, positions=POSITIONS, direction="inverse"),
    "in_place": lambda x: ROPE.apply(y := x * 2, 7, out=y),
    "apply_table": lambda x: simdrope.apply_table(x, COS, SIN, POSITIONS, pairing="half"),
    "shift": lambda x: ROPE.shift(x, POSITIONS),
    "shift_hadamard": lambda x: ROPE.shift(x, -7, hadamard=32),
}


def compute_dual_tangent(function, x, tangent):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(function(forward_ad.make_dual(x, tangent))).tangent


def compute_jvp(function, x, tangent):
    return torch.func.jvp(function, (x,), (tangent,))[1]


def compute_jacobian(function):
    """[output, input], from calls that do not go through an op."""
    return torch.stack([function(unit.view_as(X)).flatten() for unit in torch.eye(X.numel())], 1)


def compile_function(function, backend):
    torch._dynamo.reset()
    return torch.compile(function, fullgraph=True, backend=backend) if backend else function


# Each transform of `f` at `x` with the vector `v`, and its expected value from the Jacobian.
TRANSFORMS = {
    "jvp": (compute_jvp, lambda jacobian, v: jacobian @ v),
    "dual": (compute_dual_tangent, lambda jacobian, v: jacobian @ v),
    "jacfwd": (lambda f, x, v: torch.func.jacfwd(f)(x), lambda jacobian, v: jacobian),
    "jacrev": (lambda f, x, v: torch.func.jacrev(f)(x), lambda jacobian, v: jacobian),
    "vjp": (lambda f, x, v: torch.func.vjp(f, x)[1](v)[0], lambda jacobian, v: v @ jacobian),
    "grad": (
        lambda f, x, v: torch.func.grad(lambda x: (f(x) * v).sum())(x),
        lambda jacobian, v: v @ jacobian,
    ),
    "vmap": (
        lambda f, x, v: torch.func.vmap(f, in_dims=-1)(torch.stack([x, v], -1))[1],
        lambda jacobian, v: jacobian @ v,
    ),
}


@pytest.mark.parametrize("backend", [None, "aot_eager"])
@pytest.mark.parametrize("transform_name", TRANSFORMS)
@pytest.mark.parametrize("call_name", LINEAR_CALLS)
def test_transform_matches_jacobian(call_name, transform_name, backend):
    call, (transform, compute_expected) = LINEAR_CALLS[call_name], TRANSFORMS[transform_name]
    actual = compile_function(lambda x, v: transform(call, x, v), backend)(X, VECTOR)
    expected = compute_expected(compute_jacobian(call), VECTOR.flatten())
    torch.testing.assert_close(actual.flatten(), expected.flatten())


@pytest.mark.parametrize("backend", ["eager", "inductor"])
def test_jvp_on_other_backends(backend):
    def compute_tangents(x, v):
        return [compute_jvp(call, x, v) for call in LINEAR_CALLS.values()]

    actual = compile_function(compute_tangents, backend)(X, VECTOR)
    torch.testing.assert_close(actual, [call(VECTOR) for call in LINEAR_CALLS.values()])


@pytest.mark.parametrize("backend", [None, "aot_eager"])
@pytest.mark.parametrize("call_name", LINEAR_CALLS)
def test_linearize(call_name, backend):
    call = LINEAR_CALLS[call_name]
    _, compute_tangent = torch.func.linearize(call, X)
    torch._dynamo.reset()
    if backend:
        compute_tangent = torch.compile(compute_tangent, backend=backend)
    torch.testing.assert_close(compute_tangent(VECTOR), call(VECTOR))


@pytest.mark.parametrize("transform", [compute_jvp, compute_dual_tangent])
@pytest.mark.parametrize("backend", ["aot_eager", "inductor"])
def test_tangent_passes_through_compiled_function(transform, backend):
    torch._dynamo.reset()
    call = LINEAR_CALLS["apply"]
    compiled = torch.compile(call, backend=backend)
    compiled(X)
    torch.testing.assert_close(transform(compiled, X, VECTOR), call(VECTOR))


@pytest.mark.parametrize("outer", ["jacfwd", "jacrev"])
@pytest.mark.parametrize("inner", ["jacfwd", "jacrev"])
def test_second_derivatives(outer, inner):
    call = LINEAR_CALLS["inverse"]
    jacobian = compute_jacobian(call)

    def compute_hessian(linear):
        first = getattr(torch.func, inner)(lambda x: linear(x.sin()).pow(3).sum())
        return getattr(torch.func, outer)(first)(X)

    expected = compute_hessian(lambda x: jacobian @ x.flatten())
    torch.testing.assert_close(compute_hessian(call), expected)


@pytest.mark.parametrize("backend", [None, "aot_eager"])
def test_tangent_into_narrower_output(backend):
    def call(x):
        return ROPE.apply(x, 7, out=torch.empty(x.shape, dtype=torch.float16))

    actual = compile_function(lambda x, v: compute_jvp(call, x, v), backend)(X, VECTOR)
    torch.testing.assert_close(actual, call(VECTOR), rtol=0, atol=0)


def test_constant_input_inside_transform():
    gradient = torch.func.grad(lambda v: (ROPE.apply(X, 7) * v).sum())(VECTOR)
    assert torch.equal(gradient, ROPE.apply(X, 7))


def test_overwriting_dual_tensor_clears_its_tangent():
    tangent = compute_dual_tangent(lambda out: ROPE.apply(X, out=out), X.clone(), VECTOR.clone())
    assert not tangent.any()


CALLS_WITHOUT_DERIVATIVE = {
    "apply_all": lambda x: ROPE.apply_all(x, offset=7)[0],
    "second_operand": lambda x: ROPE.apply_all(X, x)[1],
    "no_rotation": lambda x: simdrope.apply_all(Operand(x, rotate=False))[0],
    "norm_weights": lambda x: ROPE.apply_all(Operand(X, norm=Norm(1e-6, x[0, 0])))[0],
    "store": lambda x: ROPE.apply(x, out=Cache(torch.zeros(2, 1, 32))),
    "cache_shift": lambda x: ROPE.shift(Cache(x * 2), 7),
    "table": lambda x: simdrope.apply_table(X, x[:, 0, :8], x[:, 0, 8:16], pairing="half"),
    "positions": lambda x: ROPE.apply(X, positions=x[:, 0, 0]),
    "delta": lambda x: ROPE.shift(X, x[0, 0, 0]),
}


@pytest.mark.parametrize("backend", [None, "aot_eager"])
@pytest.mark.parametrize("transform_name", ["jvp", "dual", "grad"])
@pytest.mark.parametrize("call_name", CALLS_WITHOUT_DERIVATIVE)
def test_missing_derivative_is_an_error(call_name, transform_name, backend):
    call, (transform, _) = CALLS_WITHOUT_DERIVATIVE[call_name], TRANSFORMS[transform_name]
    function = compile_function(lambda x, v: transform(call, x, v), backend)
    # torch.compile wraps the ValueError.
    with pytest.raises(RuntimeError if backend else ValueError, match=r"dual tensor|requires grad"):
        function(X, VECTOR)
