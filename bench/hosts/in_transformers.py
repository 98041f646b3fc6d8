"""Times models with random weights in real models' shapes, alternately patched and unpatched."""

import time
from collections.abc import Iterator
from typing import Any

import torch
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM

import simdrope
from report.hosts import Speedup, TimePairs, compute_speedup

MODELS: dict[str, dict[str, Any]] = {
    "Qwen3 0.6B": {
        "model_type": "qwen3",
        "hidden_size": 1024,
        "intermediate_size": 3072,
        "num_hidden_layers": 28,
        "num_attention_heads": 16,
        "num_key_value_heads": 8,
        "tie_word_embeddings": True,
    },
    "Gemma 3 270M": {
        "model_type": "gemma3_text",
        "hidden_size": 640,
        "intermediate_size": 2048,
        "num_hidden_layers": 18,
        "num_attention_heads": 4,
        "num_key_value_heads": 1,
        "sliding_window": 512,
    },
    "ModernBERT base": {"model_type": "modernbert"},
}
TYPES = {"bf16": torch.bfloat16, "fp32": torch.float32, "fp16": torch.float16}
TOKEN_COUNTS = 1, 16, 128, 512
MIN_SECONDS_PER_CASE = 10
MIN_PAIR_COUNT = 7


def time_pairs(
    model: Any, patched_forwards: dict[Any, Any], arguments: dict[str, Any]
) -> TimePairs:
    """Patches and unpatches one model, so that both variants read the same weights in memory."""

    def time_forward(patched: bool) -> float:
        for layer, forward in patched_forwards.items():
            vars(layer).pop("forward", None)
            vars(layer).update({"forward": forward} if patched else {})
        start = time.perf_counter()
        model(**arguments)
        return time.perf_counter() - start

    time_forward(True)
    pairs: TimePairs = []
    while len(pairs) < MIN_PAIR_COUNT or sum(map(sum, pairs)) < MIN_SECONDS_PER_CASE:
        times = {
            patched: time_forward(patched)
            for patched in ([False, True], [True, False])[len(pairs) % 2]
        }
        pairs.append((times[False], times[True]))
    return pairs


@torch.inference_mode()
def measure_speedups(type_names: list[str]) -> Iterator[Speedup]:
    for name, settings in MODELS.items():
        is_encoder = settings["model_type"] == "modernbert"
        model_class = AutoModel if is_encoder else AutoModelForCausalLM
        for type_name in type_names:
            model = model_class.from_config(
                AutoConfig.for_model(**settings), dtype=TYPES[type_name]
            )
            simdrope.patch(model.eval())
            patched_forwards = {
                layer: layer.forward for layer in model.modules() if "forward" in vars(layer)
            }
            for token_count in TOKEN_COUNTS:
                arguments = {"input_ids": torch.randint(10, 1000, (1, token_count))}
                arguments |= {} if is_encoder else {"logits_to_keep": 1}
                case = f"{name}, {token_count} token{'s' * (token_count > 1)}"
                pairs = time_pairs(model, patched_forwards, arguments)
                yield compute_speedup("transformers", case, type_name, pairs)
