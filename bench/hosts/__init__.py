"""End-to-end times in llama.cpp and transformers."""
