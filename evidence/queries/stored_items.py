"""A run's items, for a reader that wants them one at a time."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from typing import Any

import msgspec

from evidence.items import ItemList
from evidence.run_folder import RunFolder


class StoredItems(ItemList):
    values: list[msgspec.Raw]

    @classmethod
    def of(cls, run: RunFolder) -> "StoredItems":
        stored: list[msgspec.Raw] | StoredItems
        stored = msgspec.json.decode(run.items_json(), type=list[msgspec.Raw] | StoredItems)
        return cls(stored) if isinstance(stored, list) else stored

    def decoded(self) -> Iterator[Any]:
        return map(msgspec.json.Decoder().decode, self.values)

    def rows(self) -> Iterator[dict[str, Any]]:
        return map(self.row, self.decoded())

    def places_in(self, other: "StoredItems") -> Iterator[int | None]:
        """Of each item, by its content and occurrence."""
        return map({identity: place for place, identity in enumerate(other._identities())}.get, self._identities())

    def _identities(self) -> Iterator[bytes]:
        encode = msgspec.json.Encoder(order="deterministic").encode
        seen: Counter[bytes] = Counter()
        for index, value in enumerate(self.decoded()):
            content = hashlib.blake2b(encode((value, self.digests and self.digests[index])), digest_size=14).digest()
            seen[content] += 1
            yield content if seen[content] == 1 else b"%s%d" % (content, seen[content])
