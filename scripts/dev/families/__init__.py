"""Generates the table of model families from transformers. Run scripts/dev/derive-families."""
