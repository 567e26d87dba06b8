"""From a wish to a written task, and from a task to a checked workflow."""
