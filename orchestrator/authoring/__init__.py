"""Finding, reading, checking, drawing and loading workflows."""
