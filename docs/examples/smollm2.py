"""Runs SmolLM2 in transformers with simdrope, and compares the output with the original."""

from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import simdrope

MODEL_NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
model = AutoModelForCausalLM.from_pretrained(MODEL_NAME, dtype=torch.float32)
tokenizer = AutoTokenizer.from_pretrained(MODEL_NAME)


def generate_text() -> Any:
    prompt = tokenizer("Rotary position embedding works by", return_tensors="pt")
    return model.generate(
        **prompt,
        max_new_tokens=32,
        do_sample=False,
        output_logits=True,
        return_dict_in_generate=True,
    )


original = generate_text()
simdrope.patch(model)
patched = generate_text()

print(tokenizer.decode(patched.sequences[0]))
difference = float((torch.stack(patched.logits) - torch.stack(original.logits)).abs().max())
print(f"Largest difference in a logit: {difference:.1e}")
assert torch.equal(patched.sequences, original.sequences)
assert difference < 1e-3
