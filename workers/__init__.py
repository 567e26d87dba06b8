"""Executes one call. Knows nothing of workflows or settings files."""
