"""Each norm and conversion against the Q and K that a model's own attention module computes."""

import itertools
from dataclasses import dataclass, field

import pytest
import torch
from transformers import AttentionInterface, AutoConfig, AutoModel

import simdrope

TYPES = torch.float32, torch.float16, torch.bfloat16
RMS, TOKEN_RMS, LAYER = "rms", "token_rms", "layer"
TOKEN_COUNT, HEAD_DIM, HEAD_COUNTS = 21, 64, {"q": 6, "k": 2}
EPSILON = 0.01  # large enough that omitting it fails the test


@dataclass(frozen=True)
class ModelSpec:
    kind: str
    norms: tuple[str, str] = ("q_norm", "k_norm")  # the attention module's attributes
    options: dict = field(default_factory=dict)
    pairing: str = "half"
    add_one: bool = False
    after_rotation: bool = False


MODELS = {
    "qwen3": ModelSpec(RMS),
    "gemma3_text": ModelSpec(RMS, options={"layer_types": ["full_attention"]}, add_one=True),
    "olmo2": ModelSpec(TOKEN_RMS),
    "olmo3": ModelSpec(TOKEN_RMS, options={"layer_types": ["full_attention"]}),
    "minimax_m2": ModelSpec(TOKEN_RMS, options={"num_local_experts": 2, "num_experts_per_tok": 1}),
    "cohere": ModelSpec(LAYER, options={"use_qk_norm": True}, pairing="interleaved"),
    "stablelm": ModelSpec(LAYER, ("q_layernorm", "k_layernorm"), {"qk_layernorm": True}),
    "phi": ModelSpec(LAYER, ("q_layernorm", "k_layernorm"), {"qk_layernorm": True}),
    "hunyuan_v1_dense": ModelSpec(RMS, ("query_layernorm", "key_layernorm"), after_rotation=True),
    "llama4_text": ModelSpec(
        RMS,
        ("qk_norm", "qk_norm"),
        {"use_qk_norm": True, "moe_layers": [], "intermediate_size_mlp": 8},
        "interleaved",
        after_rotation=True,
    ),
}


def record_query_and_key(module, query, key, *_, **__):
    module.attended = {"q": query[0].transpose(0, 1), "k": key[0].transpose(0, 1)}
    return query.transpose(1, 2), None


AttentionInterface.register("record_query_and_key", record_query_and_key)


def run_one_layer(model_type, src_type):
    """Returns the attention module, its projections rounded to `src_type`, and the frequencies."""
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        model_type,
        **{"vocab_size": 8, "pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 2},
        **{
            "num_hidden_layers": 1,
            "hidden_size": HEAD_COUNTS["q"] * HEAD_DIM,
            "intermediate_size": 8,
        },
        **{"num_attention_heads": HEAD_COUNTS["q"], "num_key_value_heads": HEAD_COUNTS["k"]},
        **{"head_dim": HEAD_DIM, "rms_norm_eps": EPSILON, "layer_norm_eps": EPSILON},
        **MODELS[model_type].options,
    )
    model = AutoModel.from_config(config, attn_implementation="record_query_and_key").eval()
    attention = model.layers[0].self_attn
    for name, parameter in attention.named_parameters():
        if "norm" in name:
            parameter.data.uniform_(-2, 2)
    projected = {}
    for name, head_count in HEAD_COUNTS.items():
        projected[name] = (torch.randn(TOKEN_COUNT, head_count, HEAD_DIM) + 0.5).to(src_type)
        getattr(attention, f"{name}_proj").register_forward_hook(
            lambda *_, name=name: projected[name].float().view(1, TOKEN_COUNT, -1).clone()
        )
    with torch.no_grad():
        model(torch.ones(1, TOKEN_COUNT, dtype=torch.long), use_cache=False)
    frequencies = next(
        tensor for name, tensor in model.named_buffers() if name.endswith("inv_freq")
    )
    return attention, projected, frequencies.double()


def concatenate_parameters(norm, name):
    parameters = [tensor.flatten() for key, tensor in norm.named_parameters() if key.endswith(name)]
    return torch.cat(parameters).detach() if parameters else None


@pytest.mark.parametrize("src_type", TYPES, ids=str)
@pytest.mark.parametrize("model_type", MODELS)
def test_query_and_key_match_attention_inputs(model_type, src_type):
    model = MODELS[model_type]
    attention, projected, frequencies = run_one_layer(model_type, src_type)
    rope = simdrope.Rope(HEAD_DIM, pairing=model.pairing, frequencies=frequencies)
    for (name, norm_name), dst_type in itertools.product(
        zip(HEAD_COUNTS, model.norms, strict=True), TYPES
    ):
        norm = getattr(attention, norm_name)
        weights, biases = (concatenate_parameters(norm, suffix) for suffix in ("weight", "bias"))
        actual = torch.empty_like(projected[name], dtype=dst_type)
        fields = EPSILON, weights, biases, model.kind, model.add_one, model.after_rotation
        rope.apply_all(simdrope.Operand(projected[name], actual, simdrope.Norm(*fields)))
        # `atol` allows for the model's angles, which it computes in fp32.
        torch.testing.assert_close(
            actual.float(), attention.attended[name], rtol=torch.finfo(dst_type).eps / 2, atol=2e-5
        )
