"""Small programs that take the coding agents' arguments, and print events of the same shapes.

The shapes are those of the versions that `make test-live` installs, without the fields that nothing reads.
They enforce no permissions: only the real agents can show that.
"""
