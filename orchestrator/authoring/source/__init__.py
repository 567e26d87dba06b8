"""Understanding a workflow from its text alone. Nothing here imports or executes it."""
