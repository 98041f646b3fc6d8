"""Pickling of a Rope."""

import inspect
import pickle

import numpy as np
import pytest
from support import DYNAMIC_NTK_CONFIG, draw_uniform

import simdrope


@pytest.mark.parametrize(
    "rope",
    [
        simdrope.Rope(12, pairing="interleaved", rotary_dim=8, rotary_offset=2, amplitude=1.5),
        simdrope.Rope(12, pairing="half", layout="blocks", sections=[3, 3, 0], isa="scalar"),
        simdrope.Rope.from_config(DYNAMIC_NTK_CONFIG, seq_len=32),
    ],
)
@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_pickling_keeps_every_property(rope, protocol):
    loaded = pickle.loads(pickle.dumps(rope, protocol))
    for name, member in inspect.getmembers(simdrope.Rope):
        if isinstance(member, property):
            assert np.array_equal(getattr(loaded, name), getattr(rope, name)), name
    x, ids = draw_uniform(2, 1, 12), [[1, 2], [3, 4], [5, 6]] if rope.axes.any() else [1, 2]
    assert np.array_equal(loaded.apply(x, positions=ids), rope.apply(x, positions=ids))


def test_state_keys_are_unchanged_since_0_2():
    assert set(simdrope.Rope(2, pairing="half").__getstate__()) == {
        *("pairing", "frequencies", "axes", "axis_count", "amplitude", "max_length", "isa"),
        *("head_dim", "rotary_offset", "heads", "kv_heads", "softmax_multiplier", "layer_types"),
        *("query_scale_beta", "query_scale_period", "query_scale_offset"),
    }
