"""What a call can do to the world."""
