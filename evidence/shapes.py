"""The bases of every stored record. Stored runs must keep opening: add fields with defaults, and rename nothing."""

from typing import Annotated

from msgspec import Meta, Struct

Time = Annotated[float, Meta(ge=0, le=1e11)]  # seconds since 1970, and within the calendar


class Shape(Struct, omit_defaults=True, gc=False):
    """Records hold no cycles, and a run has millions, so the garbage collector skips them."""


class Line(Shape, tag_field="kind"):
    pass
