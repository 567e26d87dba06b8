"""Finds the completed effects that an edit has moved to another branch, by renaming or renumbering it. No I/O."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from itertools import accumulate

from evidence.records import Call, Settled

# By a branch's path: the effects in it or below it, each with the path of the member of its group that leads there.
_Below = dict[str, deque[tuple[str | None, Settled]]]


class Moves:
    def __init__(self, effects_of: Callable[[str], list[Settled]]) -> None:
        """`effects_of` gives the completed effects of a request."""
        self._effects_of = effects_of
        self._by_request: dict[str, _Below] = {}
        self._expected: set[str] = set()  # paths
        self._claimed: set[str] = set()  # calls

    def expect(self, paths: Iterable[str]) -> None:
        """These branches are in this run, and known by a key or by content, so they will claim their own effects."""
        self._expected.update(paths)

    def claim(self, call: Call) -> None:
        self._claimed.add(call.id)

    def find(self, call: Call) -> Settled | None:
        """The nearest effect with this call's very request that no branch of this run is going to claim."""
        assert call.causes
        request = call.causes.request
        if request not in self._by_request:
            self._by_request[request] = _arrange(self._effects_of(request))
        for path in reversed(_ancestry(call)):
            effects = self._by_request[request].get(path)
            while effects:
                member, effect = effects[0]
                if member not in self._expected and effect.call.id not in self._claimed:
                    return effect
                effects.popleft()
        return None


def _arrange(effects: list[Settled]) -> _Below:
    # A request that only one branch made is that branch's mark: met anywhere else, it has moved, as when keys swap.
    shared = len({(_ancestry(effect.call)[-1], effect.call.keys) for effect in effects}) > 1
    below: _Below = defaultdict(deque)
    for effect in sorted(effects, key=_in_order):
        paths = _ancestry(effect.call)
        for path, member in zip(paths, [*paths[1:], None], strict=True):
            below[path].append((member if shared else None, effect))
    return below


def _ancestry(call: Call) -> list[str]:
    """The paths of its branch and that branch's ancestors, outermost first."""
    assert call.causes
    return list(accumulate(call.causes.branch.split("/"), "{}/{}".format))


def _in_order(effect: Settled) -> tuple[str, int]:
    run, _, number = effect.execution.rpartition(".")
    return run, int(number)
