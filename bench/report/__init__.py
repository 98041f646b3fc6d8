"""Reports from saved benchmark results: scripts/report."""
