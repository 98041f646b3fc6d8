"""Rope.apply_all with Operands, Norms and Caches."""

import collections

import ml_dtypes
import numpy as np
import pytest
from oracle import apply_hadamard, dequantise_cache, rotate_reference
from support import assert_close, draw_uniform

import simdrope
from simdrope import Cache, Norm, Operand

ROPE = simdrope.Rope(64, pairing="half")


def normalise(x, norm):
    if norm.kind == "layer":
        x = x - x.mean(-1, keepdims=True)
    axes = (-1, -2) if norm.kind == "token_rms" else -1
    x = x / np.sqrt((x**2).mean(axes, keepdims=True) + norm.epsilon)
    if norm.weights is not None:
        x = x * (norm.weights.astype(float) + norm.add_one)
    return x if norm.biases is None else x + norm.biases


def compute_expected(operand, positions):
    x, norm = operand.x.astype(float), operand.norm
    if norm and not norm.after_rotation:
        x = normalise(x, norm)
    if operand.rotate:
        x = rotate_reference(x, positions, ROPE.frequencies, "half")
    if norm and norm.after_rotation:
        x = normalise(x, norm)
    return apply_hadamard(x * operand.scale, operand.hadamard)


# The dtype, the last dimension's size, the other Cache fields, and the relative tolerance.
FORMATS = [
    (np.float32, 64, {}, 1e-5),
    (np.float16, 64, {}, 1e-3),
    (ml_dtypes.bfloat16, 64, {}, 5e-3),
    (ml_dtypes.float8_e4m3fn, 64, {"scale": 0.5}, 0.07),
    (np.int8, 64, {"scale": 0.25}, 0.13),
    (np.uint8, 68, {"type": "q8_0"}, 5e-3),
    (np.uint8, 36, {"type": "q4_0"}, 0.13),
]


def draw_cache(rng, head_count, slots):
    dtype, width, cache_fields, tolerance = FORMATS[rng.integers(len(FORMATS))]
    # Rows, head-major, or transposed.
    order = [(0, 1, 2, 3), (0, 2, 1, 3), (0, 2, 3, 1)][
        rng.integers(2 if "type" in cache_fields else 3)
    ]
    shape = np.array([6, 4, head_count, width])
    data = np.zeros(shape[list(order)], dtype).transpose(np.argsort(order))
    return Cache(data, slots, **cache_fields), tolerance


def draw_norm(rng, head_count):
    kind = rng.choice(["rms", "token_rms", "layer"])
    shape = (head_count, 64) if kind == "token_rms" or rng.integers(2) else (64,)
    weights, biases = (
        rng.uniform(-1, 1, shape).astype(np.float32) if rng.integers(2) else None for _ in range(2)
    )
    add_one = weights is not None and bool(rng.integers(2))
    return Norm(
        1e-2, weights, biases, str(kind), add_one, kind != "token_rms" and rng.random() < 0.3
    )


@pytest.mark.parametrize("seed", range(300))
def test_random_stages_and_cache_shifts_match_oracle(seed):
    rng = np.random.default_rng(seed)
    batch_shape = [(), (2,), (2, 2)][rng.integers(3)]
    shape = (*batch_shape, int(rng.integers(1, 6)))
    positions = rng.integers(-50, 5000, shape)
    slots = rng.permutation(24)[: positions.size].reshape(shape)
    operands, tolerances = [], []
    for _ in range(rng.integers(1, 4)):
        head_count = int(rng.integers(1, 4))
        x = rng.uniform(-1, 1, (*shape, head_count + 1, 64)).astype(np.float32)[..., 1:, :]
        out, tolerance = [(None, 1e-5), (x, 1e-5), draw_cache(rng, head_count, slots)][
            rng.integers(3)
        ]
        norm = draw_norm(rng, head_count) if rng.integers(2) else None
        stages = float(rng.choice([1, 0.5])), rng.random() < 0.8, int(rng.choice([0, 32, 64]))
        operands.append(Operand(x, out, norm, *stages))
        tolerances.append(tolerance)
    expected_results = [compute_expected(operand, positions) for operand in operands]

    results = ROPE.apply_all(*operands, positions=positions)

    for operand, result, expected, tolerance in zip(
        operands, results, expected_results, tolerances, strict=True
    ):
        absolute_tolerance, out = tolerance * max(1, np.abs(expected).max()), operand.out
        if not isinstance(out, Cache):
            assert out is None or result is out
            assert_close(result, expected, absolute_tolerance)
            continue
        assert result is out.data
        rows = dequantise_cache(out).reshape(24, -1, 64)
        assert_close(rows[slots], expected, absolute_tolerance)
        assert not np.delete(rows, slots.ravel(), 0).any()

        ROPE.shift(out, -positions, hadamard=operand.hadamard)
        untransformed = apply_hadamard(rows[slots], operand.hadamard)
        expected_shifted = apply_hadamard(
            rotate_reference(untransformed, -positions, ROPE.frequencies, "half"), operand.hadamard
        )
        actual = dequantise_cache(out).reshape(24, -1, 64)[slots]
        assert_close(actual, expected_shifted, tolerance * max(1, np.abs(expected_shifted).max()))


def test_apply_all_matches_apply_with_unmergeable_batch_dimensions():
    q, k = draw_uniform(3, 2, 5, 4, 64).swapaxes(0, 1), draw_uniform(2, 3, 5, 1, 64)
    cos, sin = (np.tile(table, 2) for table in ROPE.table(range(7, 12)))
    for results in ROPE.apply_all(q, k, offset=7), ROPE.apply_all(q, k, table=(cos, sin)):
        for x, result in zip((q, k), results, strict=True):
            assert np.array_equal(result, ROPE.apply(x, 7))


def make_zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


INVALID_OPERANDS = [
    (
        ValueError,
        "must match the call's batch and token dimensions",
        lambda x: make_zeros(4, 2, 64),
    ),
    (
        ValueError,
        "must match the call's batch and token dimensions",
        lambda x: make_zeros(2, 3, 2, 64),
    ),
    (ValueError, "heads, 64", lambda x: make_zeros(3, 2, 32)),
    (ValueError, "overlap", lambda x: Operand(make_zeros(3, 2, 64), x)),
    (TypeError, "simdrope.Norm", lambda x: Operand(x.copy(), norm=make_zeros(64))),
    (TypeError, "`Operand.scale` has the wrong type.*'a'", lambda x: Operand(x.copy(), scale="a")),
    (ValueError, "count", lambda x: Operand(x.copy(), norm=Norm(1e-6, make_zeros(63)))),
    (ValueError, "contiguous", lambda x: Operand(x.copy(), norm=Norm(1e-6, make_zeros(128)[::2]))),
    (
        ValueError,
        "same size and dtype",
        lambda x: Operand(x.copy(), norm=Norm(1e-6, make_zeros(128), make_zeros(64))),
    ),
    (ValueError, '"rms", "token_rms" or', lambda x: Operand(x.copy(), norm=Norm(1, kind="l2"))),
    (ValueError, "hadamard", lambda x: Operand(x.copy(), hadamard=48)),
    (TypeError, "simdrope.Cache", lambda x: Operand(x.copy(), make_zeros(3, 2, 64, dtype=np.int8))),
    *(
        (exception_type, expected_message, lambda x, cache=cache: Operand(x.copy(), cache))
        for exception_type, expected_message, cache in [
            (TypeError, "must name the stored type", Cache(make_zeros(3, 2, 68, dtype=np.uint8))),
            (TypeError, "must be uint8", Cache(make_zeros(3, 2, 64), type="fp8")),
            (ValueError, "whole blocks", Cache(make_zeros(3, 2, 64, dtype=np.uint8), type="q8_0")),
            (
                ValueError,
                "whole blocks",
                Cache(make_zeros(3, 2, 70, dtype=np.uint8)[..., :68], type="q8_0"),
            ),
            (
                ValueError,
                "`out` must have the shape of `x`",
                Cache(make_zeros(3, 2, 34, dtype=np.uint8), type="q8_0"),
            ),
            (ValueError, "page_size, 2, 64", Cache(make_zeros(4, 2, 8, 64), [0, 1, 2])),
            (ValueError, "`slots` must match", Cache(make_zeros(8, 2, 64), [0, 1])),
            (ValueError, "slots", Cache(make_zeros(8, 2, 64), [0, 1, 8])),
            (ValueError, "slots", Cache(make_zeros(8, 2, 64), [0.0, 1.0, 2.0])),
            (ValueError, "Cache.scale", Cache(make_zeros(8, 2, 64), [0, 1, 2], scale=2)),
        ]
    ),
]


@pytest.mark.parametrize(
    ("exception_type", "expected_message", "make_second_operand"), INVALID_OPERANDS
)
def test_invalid_operand_leaves_other_operands_unwritten(
    exception_type, expected_message, make_second_operand
):
    x = draw_uniform(3, 2, 64)
    original = x.copy()
    with pytest.raises(exception_type, match=expected_message):
        ROPE.apply_all(Operand(x, x), make_second_operand(x), offset=1)
    assert np.array_equal(x, original)


def test_rejects_invalid_operand_combinations():
    x = draw_uniform(2, 3, 4, 1, 64).swapaxes(0, 1)
    cache = Cache(make_zeros(24, 1, 64), np.arange(24).reshape(3, 2, 4))
    for expected_message, call in [
        ("1 to 16", ROPE.apply_all),
        ("1 to 16", lambda: ROPE.apply_all(*[x] * 17)),
        ("with `slots`", lambda: ROPE.apply(x, out=cache)),
        ("`out` and `x`", lambda: ROPE.apply_all(Operand(x, x), x)),
        ("`out` must be None", lambda: ROPE.shift(cache, 1, out=x)),
        ("pass it as `k`", lambda: ROPE.shift(x, 1, out=cache)),
        ("must be unique", lambda: ROPE.shift(cache._replace(slots=[[1], [1]]), 1)),
        ('"forward", "inverse" or "transpose"', lambda: ROPE.apply(x, direction="back")),
    ]:
        with pytest.raises(ValueError, match=expected_message):
            call()


def test_rejects_foreign_class_named_cache_or_norm():
    rope, x = simdrope.Rope(8, pairing="half"), np.ones((5, 1, 8), np.float32)
    cache, norm = (collections.namedtuple(name, "data")(x) for name in ("Cache", "Norm"))
    for operand in simdrope.Operand(x, cache), simdrope.Operand(x, norm=norm):
        with pytest.raises(TypeError):
            rope.apply_all(operand)
