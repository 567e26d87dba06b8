"""Sorts the open executions from the logs, so that a run never depends on a message arriving."""

import asyncio
from functools import cache

from evidence.errors import BrokerAway
from evidence.executions import Execution
from orchestrator.engine import recovery
from orchestrator.engine.dispatcher import Dispatcher
from orchestrator.engine.roster import Roster
from orchestrator.engine.supervisor import Supervisor

# An execution that is neither queued nor marked is usually just between the two.
_UNSEEN_SECONDS = 1.0
_MISSING_SECONDS = 1.0


class Sweeper:
    def __init__(self, supervisor: Supervisor, dispatcher: Dispatcher, roster: Roster) -> None:
        self._supervisor = supervisor
        self._dispatcher = dispatcher
        self._roster = roster
        self._clock = asyncio.get_running_loop().time
        self._seen_at: dict[str, float] = {}  # when each unmarked execution was sent, or last seen queued
        self._missing_since: dict[str, float] = {}

    async def sweep(self) -> None:
        self._supervisor.read_all()
        # An earlier run's claims were shut by the takeover, so its executions don't wait for the broker.
        self._give_up({e: lost for e, lost in self._stranded().items() if e.run.id != self._supervisor.run.id})
        try:
            self._roster.surveyed(await self._dispatcher.survey(), self._clock())
            if self._roster.trouble:
                for worker in self._roster.strangers:
                    self._dispatcher.nudge(worker, stranger=True)
            await self._look_for_missing()
            if stranded := self._stranded():
                await self._dispatcher.withdraw([execution.id for execution in stranded])
                self._give_up(stranded)
        except BrokerAway as away:
            self._roster.broker_away(str(away), self._clock())

    def give_up_unclaimable(self) -> None:
        """For a run that is stopping: it is shut, so nothing can be claimed."""
        self._give_up({e: [] for e in self._supervisor.open_executions() if not e.workers})

    def _give_up(self, stranded: dict[Execution, list[str]]) -> None:
        """Nothing can claim these now, and a claim follows its start mark. So the logs, read again, are final."""
        if stranded:
            self._supervisor.read_all()
        for execution, lost_workers in stranded.items():
            still_open = execution.id in self._supervisor.executions and execution.state == "open"
            if still_open and set(execution.workers) <= set(lost_workers):
                self._supervisor.give_up(execution)

    def _stranded(self) -> dict[Execution, list[str]]:
        """Each with the lost workers that had it."""
        now = self._clock()
        silence = cache(lambda worker: self._roster.silence(worker, now))
        others_listen = bool(self._roster.listening)
        return {
            execution: execution.workers
            for execution in self._supervisor.open_executions()
            if (
                recovery.is_on_lost_workers(execution, silence, others_listen=others_listen)
                if execution.workers
                else self._will_not_start(execution, now)
            )
        }

    def _will_not_start(self, execution: Execution, now: float) -> bool:
        return (
            bool(execution.starts)
            or execution.run.id != self._supervisor.run.id
            or execution.id in self._supervisor.unwanted
            or now - self._missing_since.get(execution.id, now) >= _MISSING_SECONDS
        )

    async def _look_for_missing(self) -> None:
        now = self._clock()
        unmarked = [execution.id for execution in self._supervisor.open_executions() if not execution.starts]
        self._seen_at = {name: self._seen_at.get(name, now) for name in unmarked}
        overdue = [name for name, seen_at in self._seen_at.items() if now - seen_at >= _UNSEEN_SECONDS]
        queued = await self._dispatcher.queued() if overdue else set()
        self._seen_at.update((name, now) for name in unmarked if name in queued)
        self._missing_since = {name: self._missing_since.get(name, now) for name in overdue if name not in queued}
