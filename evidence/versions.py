"""Which versions of Fanfold may work together."""

from functools import cache


@cache
def own_version() -> str:
    from importlib.metadata import version

    return version("fanfold")


def are_compatible(one: str, other: str) -> bool:
    """A minor release may add fields to a request, which an older worker would ignore without a word."""
    return one.split(".")[:2] == other.split(".")[:2]
