"""Finding and loading workflows."""
