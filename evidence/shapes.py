"""The bases of every stored record. Stored runs must keep opening: add fields with defaults, and rename nothing."""

from msgspec import Struct


class Shape(Struct, omit_defaults=True, gc=False):
    """Records hold no cycles, and a run has millions, so the garbage collector skips them."""


class Line(Shape, tag_field="kind"):
    pass
