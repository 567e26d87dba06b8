"""Carries messages between a run and its workers, and holds no policy."""
