"""Times simdrope and its peers on causal attention: scripts/bench-peers --attention."""
