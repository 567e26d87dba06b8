"""The back ends that answer a call."""
