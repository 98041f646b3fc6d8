"""Estimates for Arm CPUs from the compiled code: scripts/dev/estimate-arm."""
