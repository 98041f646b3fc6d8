"""simdrope against other CPU implementations of RoPE: scripts/bench-peers."""
