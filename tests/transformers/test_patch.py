"""simdrope.patch on small models with random weights."""

import copy
import io
import pkgutil
import sys

import pytest
import torch
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM

import simdrope

SIZES = {
    "vocab_size": 128,
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": None,
    "initializer_range": 0.2,
}
GROUPED_QUERY = {"num_key_value_heads": 2}
# Each family's settings, its number of rotating layers, and whether its norms are fused.
FAMILIES = {
    "llama": (GROUPED_QUERY, 4, False),
    "mistral": (GROUPED_QUERY | {"sliding_window": 8}, 4, False),
    "qwen2": (GROUPED_QUERY, 4, False),
    "qwen3": (GROUPED_QUERY | {"head_dim": 32}, 4, True),
    "gemma3_text": (
        GROUPED_QUERY
        | {
            "head_dim": 32,
            "sliding_window": 8,
            "layer_types": ["sliding_attention", "full_attention"] * 2,
        },
        4,
        True,
    ),
    "phi3": (GROUPED_QUERY | {"partial_rotary_factor": 0.75}, 4, False),
    "olmo2": (GROUPED_QUERY, 4, True),
    "smollm3": (GROUPED_QUERY, 3, False),
    "modernbert": ({"local_attention": 8, "cls_token_id": 1, "sep_token_id": 2}, 4, False),
    "cohere": (GROUPED_QUERY | {"use_qk_norm": True}, 4, True),
    "glm": (GROUPED_QUERY | {"head_dim": 32}, 4, False),
    "gpt_neox": ({}, 4, False),
}
INPUT_IDS = torch.randint(3, 128, (2, 20), generator=torch.Generator().manual_seed(1))
LEFT_PADDED = torch.arange(20) >= torch.tensor([[0], [6]])


def make_model(family, dtype=torch.float32, **settings):
    torch.manual_seed(0)
    config = AutoConfig.for_model(family, **SIZES | FAMILIES.get(family, [{}])[0] | settings)
    model = (AutoModel if family == "modernbert" else AutoModelForCausalLM).from_config(config)
    for name, parameter in model.named_parameters():
        if "norm" in name:
            parameter.data += torch.rand_like(parameter) - 0.5
    return model.to(dtype).eval()


@torch.no_grad()
def run_model(model, input_ids=INPUT_IDS, mask=LEFT_PADDED):
    return model(input_ids=input_ids, attention_mask=mask.long())[0][mask].float()


def generate(model, **options):
    result = model.generate(
        input_ids=INPUT_IDS,
        attention_mask=LEFT_PADDED.long(),
        max_new_tokens=20,
        do_sample=False,
        output_logits=True,
        return_dict_in_generate=True,
        **options,
    )
    return result.sequences, torch.stack(result.logits)


def record_function_calls(function):
    names = []
    sys.setprofile(lambda frame, event, _: event == "call" and names.append(frame.f_code.co_name))
    try:
        function()
    finally:
        sys.setprofile(None)
    return names


def list_attribute_names(model):
    return [sorted(vars(module)) for module in model.modules()]


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=0, atol=2e-4)


@pytest.mark.parametrize("family", FAMILIES)
def test_patched_model_matches_original_and_unpatch_restores_it(family):
    _, layer_count, fuses_norms = FAMILIES[family]
    model, reference = make_model(family), make_model(family)
    expected, original_calls = run_model(model), record_function_calls(lambda: run_model(model))

    assert simdrope.patch(simdrope.patch(model)) is model
    assert_close(run_model(model), expected)
    calls = record_function_calls(lambda: run_model(model))
    assert (original_calls.count("apply_rotary_pos_emb"), calls.count("apply_rotary_pos_emb")) == (
        layer_count,
        0,
    )
    assert calls.count("identity") == 2 * layer_count * fuses_norms
    torch.testing.assert_close(model.state_dict(), reference.state_dict(), rtol=0, atol=0)
    assert (
        record_function_calls(lambda: run_model(reference)).count("apply_rotary_pos_emb")
        == layer_count
    )
    if family != "modernbert":
        for cache in "dynamic", "static":
            assert_close(
                *(generate(variant, cache_implementation=cache) for variant in (model, reference))
            )

    simdrope.unpatch(model)
    assert torch.equal(run_model(model), expected)
    assert list_attribute_names(model) == list_attribute_names(reference)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_16_bit_models_lose_no_accuracy(family, dtype):
    model = make_model(family, dtype)
    fp32_output = run_model(copy.deepcopy(model).float())
    original_error = (run_model(model) - fp32_output).norm()
    assert (run_model(simdrope.patch(model)) - fp32_output).norm() < 1.25 * original_error


LONGROPE = {"short_factor": [1.0] * 6, "long_factor": [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]}


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        (
            "llama",
            {
                "max_position_embeddings": 24,
                "rope_parameters": {"rope_type": "dynamic", "factor": 4.0, "rope_theta": 100.0},
            },
        ),
        (
            "phi3",
            {
                "max_position_embeddings": 96,
                "original_max_position_embeddings": 24,
                "rope_parameters": {"rope_type": "longrope", "rope_theta": 100.0, **LONGROPE},
            },
        ),
        (
            "qwen3",
            {
                "max_position_embeddings": 96,
                "rope_parameters": {
                    "rope_type": "yarn",
                    "factor": 4.0,
                    "original_max_position_embeddings": 24,
                    "rope_theta": 100.0,
                },
            },
        ),
    ],
)
def test_matches_original_across_scaling_threshold(family, settings):
    model, reference = make_model(family, **settings), make_model(family, **settings)
    long_inputs = INPUT_IDS.repeat(1, 3), LEFT_PADDED.repeat(1, 3) | True
    # A dynamic rule stores this length, and the validation run in `patch` must not reset it.
    for variant in model, reference:
        run_model(variant, *long_inputs)
    simdrope.patch(model)
    for length in 30, 60, 10, 24, 25:
        assert_close(
            *(
                run_model(variant, *(x[:, :length] for x in long_inputs))
                for variant in (model, reference)
            )
        )
    assert_close(generate(model), generate(reference))


def test_matches_original_after_modules_change():
    model, reference = simdrope.patch(make_model("qwen3")), make_model("qwen3")
    hook_outputs = []
    for variant in model, reference:
        layers = [layer.self_attn for layer in variant.model.layers]
        layers[0].q_norm.weight = torch.nn.Parameter(torch.linspace(0, 2, 32))
        layers[1].k_norm.register_forward_hook(lambda _module, _x, result: result * 2)
        layers[2].q_norm = torch.nn.Identity()
        layers[3].q_proj.register_forward_hook(
            lambda _module, _x, result: hook_outputs.append(result)
        )
    assert_close(run_model(model), run_model(reference))
    assert_close(*hook_outputs)
    with torch.autocast("cpu"):
        assert torch.equal(run_model(model), run_model(reference))
    assert torch.equal(run_model(model.double()), run_model(reference.double()))


def test_hook_in_wrapped_projection_receives_unrotated_output():
    model, reference = simdrope.patch(make_model("llama")), make_model("llama")
    hook_outputs = []
    for variant in model, reference:
        layer = variant.model.layers[0].self_attn
        layer.q_proj.register_forward_hook(lambda _module, _x, result: hook_outputs.append(result))
        layer.q_proj = torch.nn.Sequential(layer.q_proj)
        run_model(variant)
    assert torch.equal(*hook_outputs)


@pytest.mark.parametrize(
    "name",
    ["apply_rotary_pos_emb", "rotate_half", "Qwen3RMSNorm.forward", "Qwen3Attention.forward"],
)
def test_matches_original_after_function_is_replaced(name, monkeypatch):
    model, reference = simdrope.patch(make_model("qwen3")), make_model("qwen3")
    initial, path = run_model(reference), f"{type(model).__module__}.{name}"
    original = pkgutil.resolve_name(path)

    def call_and_halve(*arguments, **kwargs):
        result = original(*arguments, **kwargs)
        return (result[0] / 2, *result[1:]) if isinstance(result, tuple) else result / 2

    monkeypatch.setattr(path, call_and_halve)
    assert not torch.allclose(run_model(reference), initial, atol=0.01)
    assert_close(run_model(model), run_model(reference))


@pytest.mark.parametrize("family", ["llama", "qwen3", "olmo2", "cohere"])
def test_falls_back_for_unsupported_tables(family):
    model, reference = simdrope.patch(make_model(family)), make_model(family)
    with torch.no_grad():
        one_position = {"input_ids": INPUT_IDS, "position_ids": torch.tensor([[5]])}
        assert_close(model(**one_position)[0], reference(**one_position)[0])

    def perturb_one_sin_column(_module, _x, tables):
        tables[1][:, 10, 0] += 0.5

    for variant in model, reference:
        variant.model.rotary_emb.register_forward_hook(perturb_one_sin_column)
    assert_close(run_model(model), run_model(reference))


def test_patch_leaves_no_output_recording_hooks():
    models = [make_model("qwen3", output_hidden_states=True) for _ in range(2)]
    simdrope.patch(models[0])
    with torch.no_grad():
        assert_close(*(variant(input_ids=INPUT_IDS).hidden_states for variant in models))


def test_patched_model_can_be_trained_copied_and_compiled():
    model, reference = simdrope.patch(make_model("qwen3").train()), make_model("qwen3").train()
    assert all(module.training for module in model.modules())
    for variant in model, reference:
        variant(input_ids=INPUT_IDS, labels=INPUT_IDS).loss.backward()
    for parameter, reference_parameter in zip(
        model.parameters(), reference.parameters(), strict=True
    ):
        assert torch.equal(parameter.grad, reference_parameter.grad)

    file, expected = io.BytesIO(), run_model(reference)
    torch.save(simdrope.patch(make_model("qwen3")), file)
    copies = copy.deepcopy(model), torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    assert_close(run_model(torch.compile(model, fullgraph=True, backend="eager")), expected)
    for parameter in model.parameters():
        parameter.data.zero_()
    for variant in copies:
        assert_close(run_model(variant), expected)
        assert "identity" in record_function_calls(lambda variant=variant: run_model(variant))


def test_unknown_norm_is_not_fused():
    model = make_model("qwen3")

    class ClippedNorm(type(model.model.norm)):
        def forward(self, x):
            return super().forward(x).clamp(-1.5, 1.5)

    for layer in model.model.layers:
        layer.self_attn.q_norm.__class__ = ClippedNorm
    expected = run_model(model)
    assert_close(run_model(simdrope.patch(model)), expected)
    assert {"identity", "apply_rotary_pos_emb"}.isdisjoint(
        record_function_calls(lambda: run_model(model))
    )


def assert_patch_rejected(model, expected_message):
    initial = list_attribute_names(model), [module.training for module in model.modules()]
    with pytest.raises(ValueError, match=expected_message):
        simdrope.patch(model)
    assert (list_attribute_names(model), [module.training for module in model.modules()]) == initial


def test_unsupported_model_is_rejected_and_unchanged(monkeypatch):
    assert_patch_rejected(make_model("gpt2"), "none of its layers calls apply_rotary_pos_emb")
    assert_patch_rejected(make_model("llama").double(), "has dtype torch.float64")
    assert_patch_rejected(make_model("llama").to("meta"), "must be on the CPU")
    model = make_model("llama").train()
    last_attention = model.model.layers[3].self_attn
    last_attention.forward = last_attention.forward
    assert_patch_rejected(model, "replaced `model.layers.3.self_attn.forward`")
    del last_attention.forward
    modeling_module = sys.modules[type(model).__module__]
    rotate_half = modeling_module.rotate_half
    monkeypatch.setattr(modeling_module, "rotate_half", lambda x: -rotate_half(x))
    assert_patch_rejected(model, "layers.0.self_attn: no simdrope rotation matches")
