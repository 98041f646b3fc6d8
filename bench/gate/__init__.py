"""The speed regression gate: scripts/perf-gate."""
