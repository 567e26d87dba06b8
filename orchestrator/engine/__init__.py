"""What a workflow sees, and what follows from it."""
