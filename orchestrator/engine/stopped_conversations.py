"""Conversations that stopped between two steps, and that a resume takes up where they were. No I/O."""

from collections.abc import Iterable

from evidence.records import Call, Conversation, Invalidated, Permit, Released, ReplayRecord, Settled


class StoppedConversations:
    def __init__(self, records: Iterable[ReplayRecord] = ()) -> None:
        self._stopped: dict[str, Settled] = {}  # by place
        for record in records:
            self.add(record)

    def add(self, record: ReplayRecord) -> None:
        if isinstance(record, Settled) and record.outcome.conversation:
            self._stopped[record.call.place] = record
        elif not self._stopped:
            return
        elif isinstance(record, Invalidated):
            self._stopped = {place: old for place, old in self._stopped.items() if not record.covers(old.call)}
        elif isinstance(record, Released | Permit) or (isinstance(record, Settled) and not record.outcome.cause):
            self._stopped.pop(record.call.place, None)

    def of(self, call: Call) -> Conversation | None:
        record = self._stopped.get(call.place)
        if record is None or record.call.id != call.id or record.outcome.conversation is None:
            return None
        conversation = record.outcome.conversation
        # What it has read may be stale once its history has changed, but starting over would repeat an effect.
        may_not_start_over = conversation.effect and not call.idempotent
        return conversation if may_not_start_over or record.call.causes == call.causes else None
