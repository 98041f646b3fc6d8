"""Cache as the descriptor of a store and a shift, and apply_all without a Rope."""

import itertools
import re

import ml_dtypes
import numpy as np
import pytest
from oracle import assert_close, hadamard, random, rotated, values_of

import simdrope
from simdrope import Cache, Norm, Operand

ROPE = simdrope.Rope(64, pairing="half")

# Name: dtype, Cache.type, Cache.scale, and one rounding's error over the largest magnitude.
CACHE_TYPES = {
    "fp32": (np.float32, None, None, 1e-6),
    "fp16": (np.float16, None, None, 2**-11),
    "bf16": (ml_dtypes.bfloat16, None, None, 2**-8),
    "fp8": (ml_dtypes.float8_e4m3fn, None, None, 2**-4),
    "fp8_scaled": (ml_dtypes.float8_e4m3fn, None, 0.25, 2**-4),
    "int8": (np.int8, None, 2**-5, 2**-6),
    "q8_0": (np.uint8, "q8_0", None, 1 / 254 + 2**-11),
    "q4_0": (np.uint8, "q4_0", None, 1 / 8 + 2**-11),
}
BLOCK_BYTES = {"q8_0": 34, "q4_0": 18}
# The order in memory of [pages, page_size, heads, head_dim].
LAYOUTS = {"rows": (0, 1, 2, 3), "head_major": (0, 2, 1, 3), "transposed": (0, 2, 3, 1)}
TYPES_AND_LAYOUTS = [
    (type_name, layout)
    for type_name, layout in itertools.product(CACHE_TYPES, LAYOUTS)
    if type_name not in BLOCK_BYTES or layout != "transposed"
]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("has_slots", [False, True])
@pytest.mark.parametrize("group_size", [0, 32, 64, 128, 256, 512])
@pytest.mark.parametrize(("type_name", "layout"), TYPES_AND_LAYOUTS)
def test_store_then_shift_matches_oracle(type_name, layout, group_size, has_slots, seed):
    rng = np.random.default_rng([seed, group_size, TYPES_AND_LAYOUTS.index((type_name, layout))])
    dtype, cache_type, scale, relative_error = CACHE_TYPES[type_name]
    sequence_count, token_count, head_count = rng.integers(1, [4, 6, 4])
    head_dim = max(group_size, 32) * int(rng.integers(1, 3))
    rope = simdrope.Rope(
        head_dim,
        pairing=str(rng.choice(["half", "interleaved"])),
        rotary_dim=head_dim // int(rng.integers(1, 3)),
        isa=str(rng.choice(simdrope.available_isas())),
    )
    token_shape = sequence_count, token_count
    x = rng.uniform(-1, 1, (*token_shape, head_count, head_dim)).astype(np.float32)
    positions, deltas = rng.integers(-5000, 5000, (2, *token_shape))
    page_shape = (5, 4) if has_slots else token_shape
    row_count = np.prod(page_shape)
    rows = rng.permutation(row_count) if has_slots else np.arange(row_count)
    rows = rows[: positions.size].reshape(token_shape)
    width = head_dim // 32 * BLOCK_BYTES.get(type_name, 32)
    order = LAYOUTS[layout]
    memory = np.zeros(np.take([*page_shape, head_count, width], order), dtype)
    data = memory.transpose(np.argsort(order))
    cache = Cache(data, rows if has_slots else None, cache_type, scale, group_size)

    def check_rows(keys, key_positions):
        """Returns the stored keys without their transform."""
        keys = rotated(keys, key_positions, rope.frequencies, rope.pairing)
        expected = hadamard(keys, group_size)
        actual = values_of(cache).reshape(row_count, head_count, head_dim)
        assert_close(actual[rows], expected, relative_error * max(1, np.abs(expected).max()) + 1e-6)
        assert not np.delete(actual, rows.ravel(), 0).any()
        return hadamard(actual[rows], group_size)

    if rng.integers(2):
        rope.apply(x, positions=positions, out=cache)
    else:
        rope.apply_all(Operand(x, cache), positions=positions)
    stored_keys = check_rows(x, positions)
    assert rope.shift(cache, deltas) is data
    check_rows(stored_keys, deltas)


def test_vllm_combined_key_value_tensor():
    block_count, head_count, block_size, head_dim = 3, 2, 16, 64
    combined = np.zeros((block_count, head_count, 2 * block_size, head_dim), np.float32)
    halves = combined.reshape(block_count, head_count, 2, -1)
    key_view = halves[:, :, 0].reshape(block_count, head_count, head_dim, block_size)
    slots = np.array([0, 15, 16, 47, 21])
    keys = Cache(key_view.transpose(0, 3, 1, 2), slots)
    values = Cache(combined[:, :, block_size:].swapaxes(1, 2), slots)
    k, v = random(2, len(slots), head_count, head_dim)

    def check_memory(first_position):
        expected = np.zeros((block_count, head_count, 2 * block_size * head_dim))
        expected_keys = rotated(k, first_position + np.arange(5), ROPE.frequencies, "half")
        elements = np.arange(head_dim)
        for token, slot in enumerate(slots):
            block, row = divmod(slot, block_size)
            expected[block][:, elements * block_size + row] = expected_keys[token]
            expected[block][:, (block_size + row) * head_dim + elements] = v[token]
        assert_close(combined, expected.reshape(combined.shape))

    ROPE.apply_all(Operand(k, keys), Operand(v, values, rotate=False), offset=100)
    check_memory(100)
    ROPE.shift(keys, -93)
    check_memory(7)


def make_int8_cache(**fields):
    return Cache(np.ones((3, 2, 64), np.int8), **fields)


def test_hadamard_may_be_stated_in_call_instead():
    x = random(3, 2, 64)
    described, bare, both = (make_int8_cache(scale=0.03, hadamard=size) for size in (64, None, 64))
    for cache, size in (described, None), (bare, 64), (both, 64):
        ROPE.apply_all(Operand(x.copy(), hadamard=64), Operand(x, cache, hadamard=size))
        ROPE.shift(cache, 5, hadamard=size)
        assert np.array_equal(cache.data, described.data)


def store(x, cache):
    ROPE.apply(x, out=cache)


def shift(_x, cache):
    ROPE.shift(cache, 1)


def store_with_query(x, cache):
    ROPE.apply_all(Operand(x, x, hadamard=64), Operand(x.copy(), cache))


FORMAT_ERRORS = [
    ({}, store, "Cache(..., scale=...)"),
    ({}, lambda x, cache: simdrope.apply_all(Operand(x, cache, rotate=False)), "scale=..."),
    ({"scale": -1}, store, "Cache.scale is -1; it cannot be negative"),
    ({"scale": 1}, shift, "Cache(..., hadamard=128), or write Cache(..., hadamard=0)"),
    ({"scale": 1, "hadamard": -1}, store, "Cache.hadamard is -1; it cannot be negative"),
    ({"hadamard": -1}, shift, "Cache.hadamard is -1; it cannot be negative"),
    ({"hadamard": 0}, lambda x, cache: ROPE.shift(cache, 1, hadamard=-1), "hadamard is -1"),
    ({}, lambda x, cache: ROPE.apply_all(Operand(x, x, hadamard=-1)), "Operand.hadamard is -1"),
    (
        {"hadamard": 64},
        lambda x, cache: ROPE.shift(cache, 1, hadamard=0),
        "shift's hadamard is 0, but Cache.hadamard is 64",
    ),
    (
        {"scale": 1, "hadamard": 0},
        lambda x, cache: ROPE.apply_all(Operand(x, cache, hadamard=64)),
        "Operand.hadamard is 64, but Cache.hadamard is 0",
    ),
    ({"scale": 1}, store_with_query, "For operands[1], write Cache(..., hadamard=64)"),
    ({"scale": 1, "hadamard": 32}, store_with_query, "unrelated, Operand(..., hadamard=32)"),
    (
        {"scale": 1},
        lambda x, cache: ROPE.apply_all(Operand(x, x), Operand(x.copy(), cache, hadamard=64)),
        "For operands[0], write Operand(..., hadamard=64)",
    ),
    (
        {"scale": 1, "hadamard": 64},
        lambda x, cache: ROPE.apply(x, out=cache, direction="inverse"),
        'needs direction="forward"',
    ),
    (
        {"scale": 1},
        lambda x, cache: simdrope.apply_all(Operand(x, cache, rotate=False), Operand(x)),
        "operands[1] rotates, but simdrope.apply_all has no Rope",
    ),
]


@pytest.mark.parametrize("token_count", [3, 5000])  # the larger call releases the GIL
@pytest.mark.parametrize(("fields", "call", "message"), FORMAT_ERRORS)
def test_format_error_has_python_advice_and_writes_nothing(fields, call, message, token_count):
    x = random(token_count, 2, 64)
    cache = Cache(np.ones(x.shape, np.int8), **fields)
    with pytest.raises(ValueError, match=re.escape(message)):
        call(x, cache)
    assert np.array_equal(x, random(token_count, 2, 64))
    assert (cache.data == 1).all()


@pytest.mark.parametrize("type_name", ["fp8", "int8", "q8_0", "q4_0"])
def test_shift_of_quantised_cache_needs_hadamard(type_name):
    data = np.zeros((3, 2, 2 * BLOCK_BYTES.get(type_name, 32)), np.uint8)
    with pytest.raises(ValueError, match="hadamard is None"):
        ROPE.shift(Cache(data, type=type_name), 1)


@pytest.mark.parametrize("isa", simdrope.available_isas())
@pytest.mark.parametrize("leading_shape", [(), (2,), (3, 2)])
def test_apply_all_without_rope(isa, leading_shape):
    x = random(*leading_shape, 4, 2, 64)
    if len(leading_shape) == 2:
        x = x.swapaxes(0, 1)  # so that the dimensions cannot be merged
    cache = Cache(np.zeros(x.shape, np.float16), hadamard=32)
    normed, stored = simdrope.apply_all(
        Operand(x, norm=Norm(1e-6), scale=0.5, rotate=False),
        Operand(x, cache, rotate=False),
        isa=isa,
    )
    assert_close(normed, 0.5 * x / np.sqrt((x.astype(float) ** 2).mean(-1, keepdims=True) + 1e-6))
    assert stored is cache.data
    assert_close(stored, hadamard(x, 32), 2**-10)


def test_apply_all_without_rope_checks_its_arguments():
    operand = Operand(random(3, 2, 64), rotate=False)
    for operands, arguments, message in (
        ([], {}, "1 to 16"),
        ([operand.x], {}, "rotate=False"),
        ([operand, operand._replace(x=random(4, 2, 64))], {}, "does not match"),
        ([operand], {"isa": "avx9"}, "available: "),
        ([operand], {"threads": 0}, "threads is 0"),
    ):
        with pytest.raises(ValueError, match=message):
            simdrope.apply_all(*operands, **arguments)
