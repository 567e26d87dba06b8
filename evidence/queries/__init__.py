"""Reading evidence for people. Every surface shares these, and none of them writes to it."""
