"""simdrope.Scaling."""

import numpy as np
import pytest
from support import draw_uniform

import simdrope

ROPE = simdrope.Rope(64, pairing="half")


FACTORS = [1 + i / 8 for i in range(32)]


RULES = [
    ("linear", {"factor": 4}, {"rope_type": "linear"}),
    (
        "dynamic_ntk",
        {"factor": 2, "original_length": 4096, "length": 9000},
        {"rope_type": "dynamic"},
    ),
    (
        "yarn",
        {
            "factor": 4,
            "original_length": 1024,
            "beta_fast": 16,
            "beta_slow": 2,
            "truncate": False,
            "mscale": 1.5,
            "mscale_all_dim": 0.5,
        },
        {"rope_type": "yarn", "original_max_position_embeddings": 1024},
    ),
    (
        "longrope",
        {
            "factor": 4,
            "original_length": 1024,
            "length": 9000,
            "attention_factor": 1.25,
            "short_factors": [1] * 32,
            "long_factors": FACTORS,
        },
        {
            "rope_type": "longrope",
            "original_max_position_embeddings": 1024,
            "short_factor": [1] * 32,
            "long_factor": FACTORS,
        },
    ),
    (
        "llama3",
        {"factor": 8, "original_length": 1024, "low_freq_factor": 2, "high_freq_factor": 8},
        {"rope_type": "llama3", "original_max_position_embeddings": 1024},
    ),
]


@pytest.mark.parametrize(("rule", "fields", "config_fields"), RULES)
def test_scaling_matches_equivalent_config(rule, fields, config_fields):
    python_only_names = {"original_length", "length", "short_factors", "long_factors"}
    scaling = config_fields | {
        key: value for key, value in fields.items() if key not in python_only_names
    }
    config = {"model_type": "llama", "head_dim": 64, "max_position_embeddings": 4096}
    expected = simdrope.Rope.from_config(config | {"rope_scaling": scaling}, seq_len=9000)
    rope = simdrope.Rope(64, pairing="half", scaling=simdrope.Scaling(rule, **fields))
    assert not np.array_equal(rope.frequencies, ROPE.frequencies)
    assert np.array_equal(rope.frequencies, expected.frequencies)
    assert (rope.amplitude, rope.max_length) == (
        expected.amplitude,
        expected.max_length,
    )


def test_ntk_proportional_and_max_length_follow_arguments():
    def compute_frequencies(*rule, **fields):
        return simdrope.Rope(
            64, pairing="half", scaling=simdrope.Scaling(*rule, **fields)
        ).frequencies

    assert compute_frequencies("ntk", 8)[-1] == pytest.approx(ROPE.frequencies[-1] / 8)
    assert np.count_nonzero(compute_frequencies("proportional", proportion=0.25)) == 8
    with pytest.raises(ValueError, match="one value for each of 32 pairs"):
        compute_frequencies("longrope", original_length=8, length=8, short_factors=[1])
    with pytest.raises(ValueError, match="position"):
        simdrope.Rope(64, pairing="half", max_length=4).apply(draw_uniform(2, 1, 64), 3)
