"""compute_attention on PyTorch tensors, against scaled_dot_product_attention."""

import pytest
from support import draw_normal_tensor

from simdrope import compute_attention

torch = pytest.importorskip("torch", reason="scripts/dev/test-python torch installs it")

# [batch, heads, tokens, head_dim], as PyTorch has them.
QUERY = draw_normal_tensor(2, 8, 70, 64)
KEY, VALUE = (draw_normal_tensor(2, 2, 300, 64, seed=seed) for seed in (1, 2))
MASK = draw_normal_tensor(2, 1, 70, 300, seed=3) > -1


def attend(query, key, value, **options):
    arrays = (tensor.transpose(1, 2) for tensor in (query, key, value))
    return compute_attention(*arrays, causal=False, **options).transpose(1, 2)


@pytest.mark.parametrize(
    ("dtype_name", "tolerance"), [("float32", 1e-5), ("float16", 2e-3), ("bfloat16", 1e-2)]
)
def test_matches_pytorch_with_any_thread_count(dtype_name, tolerance):
    tensors = [tensor.to(getattr(torch, dtype_name)) for tensor in (QUERY, KEY, VALUE)]
    expected = torch.nn.functional.scaled_dot_product_attention(
        *(tensor.double() for tensor in tensors), attn_mask=MASK, enable_gqa=True
    )
    actual = attend(*tensors, mask=MASK)
    assert actual.dtype == tensors[0].dtype
    assert (actual - expected).norm() < tolerance * expected.norm()
    assert torch.equal(actual, attend(*tensors, mask=MASK, threads=1))


@pytest.mark.parametrize("name", ["query", "key", "value", "mask", "sinks"])
def test_rejects_a_tensor_that_needs_a_gradient(name):
    arguments = {"query": QUERY, "key": KEY, "value": VALUE}
    arguments |= {"mask": MASK.float(), "sinks": torch.zeros(8)}
    arguments[name] = arguments[name].clone().requires_grad_()
    with pytest.raises(ValueError, match=f"`{name}` requires grad"):
        attend(**arguments)
    with torch.no_grad():
        assert attend(**arguments).isfinite().all()


def test_writing_out_invalidates_a_saved_tensor():
    out = torch.zeros(2, 70, 8, 64)
    loss = (torch.ones(1, requires_grad=True) * out).sum()
    attend(QUERY, KEY, VALUE, out=out)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


@pytest.mark.filterwarnings("ignore")
def test_runs_between_compiled_graphs():
    def run_layer(query):
        return attend(query * 2, KEY, VALUE) + 1

    assert torch.equal(torch.compile(run_layer, backend="aot_eager")(QUERY), run_layer(QUERY))
