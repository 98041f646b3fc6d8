"""compute_attention on NumPy arrays and Caches, against a float64 oracle."""

import numpy as np
import pytest
from oracle import compute_attention_exactly, measure_relative_error

import simdrope
from simdrope import Cache, Operand, compute_attention


def draw_normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


QUERY, KEY, VALUE = draw_normal(2, 3, 4, 32), draw_normal(2, 9, 2, 32), draw_normal(2, 9, 2, 16)


@pytest.mark.parametrize("seed", range(150))
def test_random_call_matches_oracle(seed):
    random = np.random.default_rng(seed)
    batch = [(), (2,), (1,), (2, 3), (2, 1, 2)][seed % 5]
    token_count, key_count = random.integers(0, 20), random.integers(0, 200)
    kv_head_count, group_size, head_dim, value_head_dim = random.integers(1, [4, 5, 70, 70])
    head_count = kv_head_count * group_size

    def draw_broadcast_shape(shape):
        return [size if random.random() < 0.7 else 1 for size in shape]

    def draw_array(batch_shape, *shape):
        """In a random order of its outer dimensions."""
        order = [*random.permutation(len(batch_shape) + 2), len(batch_shape) + 2]
        sizes = np.array([*batch_shape, *shape])[order]
        return random.standard_normal(sizes, np.float32).transpose(np.argsort(order))

    query = draw_array(batch, token_count, head_count, head_dim)
    key, value = (
        draw_array(draw_broadcast_shape(batch), key_count, kv_head_count, size)
        for size in (head_dim, value_head_dim)
    )
    mask_shape = draw_broadcast_shape([*batch, head_count, token_count])
    mask = random.standard_normal([*mask_shape, key_count])
    choices = {
        "scale": 0.2,
        "mask": mask > -0.5 if seed % 2 else np.where(mask > -1, mask, -np.inf),
        "window": int(random.integers(1, 50)),
        "softcap": 2.0,
        "sinks": random.standard_normal(head_count).tolist(),
        "alibi_slopes": random.random(head_count) / 10,
    }
    options = {name: choice for name, choice in choices.items() if random.random() < 0.4}
    options["causal"] = bool(random.integers(2))
    expected, expected_log_sum_exp = compute_attention_exactly(query, key, value, **options)
    if "mask" in options and mask_shape[-2] == 1:
        options["mask"] = options["mask"][..., 0, :, :]
    for isa in simdrope.available_isas():
        actual, log_sum_exp = compute_attention(
            query, key, value, return_log_sum_exp=True, isa=isa, **options
        )
        assert actual.dtype == np.float32
        assert measure_relative_error(actual, expected) <= 1e-5
        np.testing.assert_allclose(log_sum_exp, expected_log_sum_exp, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("cache_type", "head_bytes", "scale", "tolerance"),
    [
        ("q8_0", 68, None, 0.02),
        ("q4_0", 36, None, 0.2),
        ("fp8", 64, 0.5, 0.08),
        ("int8", 64, 0.04, 0.04),
    ],
)
def test_reads_what_the_store_wrote(cache_type, head_bytes, scale, tolerance):
    """The tolerance is that of the quantisation, as the oracle gets the original values."""
    query = draw_normal(5, 4, 64)
    key, value = (draw_normal(40, 2, 64, seed=seed) for seed in (0, 1))
    slots = np.random.default_rng(0).permutation(48)[:40]
    keys, values = (
        Cache(np.full((3, 16, 2, head_bytes), 255, np.uint8), slots, cache_type, scale, hadamard)
        for hadamard in (64, 32)
    )
    simdrope.apply_all(Operand(key, keys, rotate=False), Operand(value, values, rotate=False))
    keys.data.flags.writeable = False
    expected, _ = compute_attention_exactly(query, key, value, causal=True)
    actual = compute_attention(query, keys, values, causal=True)
    assert measure_relative_error(actual, expected) < tolerance


def test_ragged_paged_batch_matches_separate_calls():
    keys, values = (draw_normal(6, 4, 2, 32, seed=seed) for seed in (0, 1))
    page_table, key_counts, query_counts = [[5, 0, 3], [2, -1, -1]], [10, 3], [1, 3]
    options = {"page_table": page_table, "key_counts": key_counts, "query_counts": query_counts}
    padded = compute_attention(QUERY, keys, values, causal=True, **options)
    packed_query = np.concatenate([QUERY[0, :1], QUERY[1]])
    packed = compute_attention(packed_query, keys, values, causal=True, **options)
    np.testing.assert_array_equal(packed, np.concatenate([padded[0, :1], padded[1]]))
    assert not padded[0, 1:].any()
    for sequence, query_count in enumerate(query_counts):
        key, value = (
            cache[page_table[sequence]].reshape(-1, 2, 32)[: key_counts[sequence]]
            for cache in (keys, values)
        )
        query = QUERY[sequence, :query_count]
        expected, _ = compute_attention_exactly(query, key, value, causal=True)
        assert measure_relative_error(padded[sequence, :query_count], expected) <= 1e-5


def test_one_padded_sequence_may_have_fewer_queries_than_its_row():
    actual = compute_attention(QUERY[:1], KEY[:1], VALUE[:1], causal=True, query_counts=[2])
    expected = compute_attention(QUERY[:1, :2], KEY[:1], VALUE[:1], causal=True)
    np.testing.assert_array_equal(actual[:, :2], expected)


def test_out_may_be_the_query_or_have_another_type():
    expected = compute_attention(QUERY, KEY, KEY, causal=True)
    query, half = QUERY.copy(), np.empty(QUERY.shape, np.float16)
    assert compute_attention(query, KEY, KEY, causal=True, out=half) is half
    assert compute_attention(query, KEY, KEY, causal=True, out=query) is query
    np.testing.assert_array_equal(query, expected)
    np.testing.assert_array_equal(half, expected.astype(np.float16))


def test_thread_count_does_not_change_the_bits():
    query, key = draw_normal(1, 16, 128), draw_normal(4000, 1, 128)
    single, multiple = (
        compute_attention(query, key, key[..., :64], causal=True, threads=count) for count in (1, 4)
    )
    np.testing.assert_array_equal(single, multiple)


PAGED_KEY, PAGED_VALUE = (Cache(array, slots=[0, 1, 2]) for array in (KEY, VALUE))


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"query": QUERY[0, 0]}, r"`query` must be \[..., tokens"),
        ({"query": QUERY.astype(np.float64)}, "`query` must be float32"),
        ({"query": QUERY[..., ::-1]}, "`query` must be contiguous"),
        ({"key": None}, "`key` must be a NumPy array"),
        ({"key": KEY[..., :16]}, "head_dim of 32"),
        ({"key": KEY.swapaxes(1, 2)}, "head count that divides"),
        ({"value": VALUE[:, :8]}, "`value` must have the same keys"),
        ({"key": draw_normal(3, 9, 2, 32)}, "`key` must have batch dimensions"),
        ({"key": PAGED_KEY}, "the same `slots`"),
        ({"key": PAGED_KEY, "value": PAGED_VALUE._replace(slots=[0, 2, 1])}, "the same `slots`"),
        ({"key": Cache(KEY, [18]), "value": Cache(VALUE, [18])}, r"slots\[0\]\[0\] is 18"),
        ({"key": Cache(np.zeros((2, 9, 2, 34), np.uint8), type="q8_0")}, "hadamard is not stated"),
        ({"page_table": [[0], [1]]}, "needs `key_counts`"),
        ({"page_table": [[0], [2]], "key_counts": [9, 9]}, r"page_table\[1\]\[0\] is 2"),
        ({"key_counts": [9]}, "`key_counts` has 1 entries"),
        ({"key_counts": [9, 10]}, "page_size is 9"),
        ({"query_counts": [1.0, 2.0]}, "`query_counts` must be int32"),
        ({"mask": np.ones((3, 10), bool)}, r"`mask` must be \[..., tokens, keys\]"),
        ({"mask": np.ones((4, 3, 9), bool)}, "`mask` must have batch dimensions"),
        ({"mask": np.ones((3, 9), np.int64)}, "`mask` must be .* dtype int64"),
        ({"mask": np.ones((3, 9), np.uint8)}, "`mask` must be .* dtype uint8"),
        ({"window": 0}, "`window` must be at least 1"),
        ({"sinks": [0.0, 0.0]}, "query's 4 heads"),
        ({"softcap": -1}, "softcap is -1"),
        ({"scale": np.nan}, "scale is nan"),
        ({"threads": 0}, "`threads` must be at least 1"),
        ({"isa": "avx9"}, "avx9"),
        ({"value": KEY}, r"`out` must have shape \[2, 3, 4, 32\]"),
    ],
)
def test_rejects_invalid_arguments_and_writes_nothing(changes, expected_message):
    out = np.zeros((2, 3, 4, 16), np.float32)
    arguments = {"query": QUERY, "key": KEY, "value": VALUE, "causal": True, "out": out}
    with pytest.raises((ValueError, TypeError), match=expected_message):
        compute_attention(**(arguments | changes))
    assert not out.any()


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"query_counts": [3]}, "the sum of `query_counts`"),
        ({"key": KEY[0], "value": VALUE[0], "key_counts": [4, 5]}, "several sequences"),
        ({"mask": np.ones((5, 9), bool)}, "the total of all sequences"),
    ],
)
def test_rejects_arguments_that_do_not_fit_a_packed_query(changes, expected_message):
    arguments = {"query": draw_normal(5, 4, 32), "key": KEY, "value": VALUE, "query_counts": [2, 3]}
    with pytest.raises(ValueError, match=expected_message):
        compute_attention(**(arguments | changes), causal=True)


def test_accepts_a_broadcast_float64_mask():
    biases = draw_normal(9)
    mask = np.broadcast_to(biases.astype(np.float64), (2, 3, 9))
    actual, expected = (
        compute_attention(QUERY, KEY, VALUE, causal=False, mask=each_mask)
        for each_mask in (mask, biases)
    )
    np.testing.assert_array_equal(actual, expected)


def test_checks_every_outer_index_before_writing():
    query = draw_normal(2, 1, 1, 2, 32)
    out = np.zeros_like(query)
    cache = Cache(KEY, slots=[[[0]], [[18]]])
    with pytest.raises(ValueError, match="is 18"):
        compute_attention(query, cache, cache, causal=True, out=out)
    assert not out.any()
    with pytest.raises(ValueError, match="overlap itself or `query`"):
        compute_attention(query, KEY[0], KEY[0], causal=True, out=query[::-1])


@pytest.mark.parametrize("seed", range(20))
def test_segments_equal_keys_rotated_afresh(seed):
    random = np.random.default_rng(seed)
    rope = simdrope.Rope(
        32, pairing=["half", "interleaved"][seed % 2], rotary_dim=16, rotary_offset=seed % 3 * 8
    )
    positions = np.tile(np.arange(9), (2, 1))
    stored = rope.apply(KEY, positions=positions)
    segments = []
    for row in positions:
        middle = int(random.integers(1, 9))
        deltas = random.integers(-(10**9), 10**9, 2)
        segments.append([(middle, 9 - middle, deltas[0]), (1, middle - 1, deltas[1])])
        row[middle:] += deltas[0]
        row[1:middle] += deltas[1]
    if seed % 4 == 0:  # one list for both sequences
        segments, positions = segments[0], positions[0]
    expected, _ = compute_attention_exactly(
        QUERY, rope.apply(KEY, positions=positions), VALUE, causal=True
    )
    actual = compute_attention(QUERY, stored, VALUE, causal=True, rope=rope, segments=segments)
    assert measure_relative_error(actual, expected) <= 1e-5


def test_segments_move_each_axis():
    rope = simdrope.Rope(32, pairing="half", sections=[4, 6, 6], layout="blocks")
    positions = np.arange(27).reshape(3, 1, 9)
    stored = rope.apply(KEY, positions=positions)
    for delta in (7, [7, -20, 300]):
        moved = rope.apply(KEY, positions=positions + np.reshape(delta, (-1, 1, 1)))
        expected, _ = compute_attention_exactly(QUERY, moved, VALUE, causal=False)
        actual = compute_attention(
            QUERY, stored, VALUE, causal=False, rope=rope, segments=[(0, 9, delta)]
        )
        assert measure_relative_error(actual, expected) <= 1e-5


@pytest.mark.parametrize(
    ("options", "error", "expected_message"),
    [
        ({"rope": None}, ValueError, "`segments` needs `rope`"),
        ({"rope": 32}, TypeError, "`rope` must be a simdrope.Rope"),
        ({"rope": simdrope.Rope(16, pairing="half")}, ValueError, "head_dim of 16"),
        ({"segments": [(4, 3, 1), (0, 5, 2)]}, ValueError, "overlaps the segment"),
        ({"segments": [(4, 6, 1)]}, ValueError, "outside the 9 keys"),
        ({"segments": [(0, 1, 2**31)]}, ValueError, "outside int32"),
        ({"segments": [(0, 1, 2**70)]}, ValueError, "outside int32"),
        ({"segments": [(0, 1, 0.5)]}, TypeError, "must hold integers"),
        ({"segments": [(0, 1)]}, TypeError, "must hold integers"),
        ({"segments": (0, 1, 2)}, TypeError, "must hold integers"),
        ({"segments": [(0, 1, [1, 2])]}, ValueError, "2 position deltas"),
        ({"segments": [[], [], []]}, ValueError, "has 3 lists"),
    ],
)
def test_invalid_segments_are_rejected(options, error, expected_message):
    options = {"rope": simdrope.Rope(32, pairing="half"), "segments": [(0, 2, 1)], **options}
    out = np.zeros((2, 3, 4, 16), np.float32)
    with pytest.raises(error, match=expected_message):
        compute_attention(QUERY, KEY, VALUE, causal=True, out=out, **options)
    assert not out.any()
