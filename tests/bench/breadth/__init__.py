"""Every feature through each interface, on a small input and on one ten times its size."""
