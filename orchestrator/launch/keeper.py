"""The caller's thread during a run. The engine has a thread of its own, so this one can always stop it."""

import asyncio
import queue
import threading
import time
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import TYPE_CHECKING

import msgspec
import uvloop

from evidence.documents import ReplayCounts, Result
from evidence.errors import FanfoldError, Unwritable
from evidence.journal import Said
from evidence.records import Spend
from evidence.run_folder import RunFolder
from orchestrator.engine.brief import Brief
from orchestrator.engine.conductor import Conclusion, Conductor
from orchestrator.engine.dispatcher import Dispatcher
from orchestrator.engine.ending import Return, failure_of_fault
from orchestrator.engine.errors import Halt
from orchestrator.engine.halting import STOPPED, Halting
from orchestrator.engine.ledger import Ledger
from orchestrator.engine.voice import Voice
from orchestrator.launch.options import Observer, Progress
from orchestrator.launch.preparation import Prepared

if TYPE_CHECKING:
    from orchestrator.fleet.local import LocalFleet

_TICK_SECONDS = 0.1
_STOP_SECONDS = 3.0


class Keeper:
    def __init__(
        self,
        prepared: Prepared,
        run: RunFolder,
        brief: Brief,
        ledger: Ledger,
        halting: Halting,
        observer: Observer,
        fleet: "LocalFleet | None",
    ) -> None:
        self.interrupted = False
        self._prepared = prepared
        self._run = run
        self._brief = brief
        self._ledger = ledger
        self._halting = halting
        self._observer = observer
        self._fleet = fleet
        self._loop = uvloop.new_event_loop()
        self._conductor: Conductor | None = None
        self._conclusion: Future[Conclusion] = Future()
        self._said: queue.SimpleQueue[Said] = queue.SimpleQueue()
        self._stopping_since: float | None = None

    def keep(self, opening: str) -> Result:
        self._observer.started(self._run, opening)
        engine = threading.Thread(target=self._run_engine, args=(opening,), name="workflow", daemon=True)
        engine.start()
        while not self._conclusion.done():
            try:
                if self._stopping_since and time.monotonic() - self._stopping_since > _STOP_SECONDS and self._conductor:
                    return self._result(self._conclusion_without_the_engine(self._conductor))
                wait([self._conclusion], _TICK_SECONDS)
                self._tick()
            except KeyboardInterrupt:
                self.interrupted = True
        engine.join(0.5)
        self._tick()
        return self._result(self._conclusion.result())

    def _tick(self) -> None:
        while not self._said.empty():
            self._observer.said(self._said.get())
        conductor = self._conductor
        if conductor is None:
            return
        self._observer.progressed(_progress(conductor))
        if self._conclusion.done() or self._stopping_since:
            return
        if self.interrupted or self._observer.stop.is_set() or self._run.stop_requested():
            self._stopping_since = time.monotonic()
            self._tell_engine(STOPPED)
        elif self._fleet:
            self._fleet.tend()
            if self._fleet.failing:
                message = f"The private workers keep exiting. Their output is in {self._fleet.log_path}."
                self._tell_engine(Halt("failed", "workers", "workers-failed", message))

    def _tell_engine(self, halt: Halt) -> None:
        with suppress(RuntimeError):  # it has just ended
            self._loop.call_soon_threadsafe(self._halting.abort, halt)

    def _conclusion_without_the_engine(self, conductor: Conductor) -> Conclusion:
        """The workflow is blocking its loop. Once the lease is released, it can commit nothing more."""
        with suppress(Unwritable):
            self._run.request_stop()
        self._halting.halt = STOPPED
        status, failure = conductor.verdict(Return())
        return Conclusion(status, None, failure)

    def _run_engine(self, opening: str) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            try:
                self._conclusion.set_result(runner.run(self._conduct(opening)))
            except FanfoldError as fault:
                self._conclusion.set_result(Conclusion("failed", None, failure_of_fault(self._run, fault)))
            except BaseException as error:
                self._conclusion.set_exception(error)

    async def _conduct(self, opening: str) -> Conclusion:
        voice = Voice(self._brief, self._ledger, self._said.put)
        try:
            self._conductor = Conductor(self._run, self._brief, self._ledger, self._halting, voice, self._dispatcher())
            return await self._conductor.conduct(opening)
        finally:
            self._ledger.close()

    def _dispatcher(self) -> Dispatcher:
        project = self._prepared.project
        if broker := (self._fleet.url if self._fleet else self._prepared.place.broker):
            from orchestrator.dispatch.cluster import ClusterDispatcher

            return ClusterDispatcher(broker, project.id, self._run.id, one_queue=self._fleet is not None)
        from orchestrator.dispatch.embedded import EmbeddedDispatcher

        return EmbeddedDispatcher(
            project,
            self._run.id,
            self._prepared.process_slots,
            self._halting.fail,
            self._observer.drain,
            self._prepared.given.get("stand_in"),
        )

    def _result(self, conclusion: Conclusion) -> Result:
        status, value, failure = conclusion
        conductor = self._conductor
        return Result(
            run_id=self._run.id,
            status=status,
            result=value,
            error=failure.message if failure else None,
            failure=failure,
            failed_calls=conductor.session.tally.failed if conductor else 0,
            usage=conductor.supervisor.spend if conductor else Spend(),
            budget=self._budget(),
            replay=conductor.session.tally.replay if conductor else ReplayCounts(),
            started_at=self._run.launch.started_at,
            ended_at=time.time(),
            questions=conductor.session.parked if conductor else [],
            artifacts=conductor.session.scope.artifacts if conductor else [],
            primary_artifact=conductor.session.scope.primary if conductor else None,
        )

    def _budget(self) -> dict[str, float | None]:
        """The caps and limits in force, and what counts against the caps in all of the lineage."""
        caps, budget = self._brief.caps, self._conductor and self._conductor.admission.budget
        stated = {
            "concurrency": self._brief.concurrency,
            **msgspec.structs.asdict(caps),
            **msgspec.structs.asdict(self._brief.limits),
        }
        if budget:
            priced = caps.max_cost or caps.soft_max_cost
            stated.update(
                spent_agents=budget.agents,
                spent_tokens=budget.spent.tokens,
                spent_cost=budget.spent.cost if priced else None,
            )
        return stated


def _progress(conductor: Conductor) -> Progress:
    tally, spend = conductor.session.tally, conductor.supervisor.spend
    sent = [execution for execution in list(conductor.supervisor.executions.values()) if execution.state == "open"]
    running = sum(bool(execution.starts) for execution in sent)
    queued = len(sent) - running + conductor.session.gate.waiting + tally.unstarted_branches
    tokens = spend.input_tokens + spend.output_tokens
    asked = list(conductor.inquiries.pending.values())
    replayed = tally.replay.replayed_calls
    costly = any(e.starts and (e.call.is_agent or not e.call.idempotent) for e in sent)
    counts = (tally.done, tally.failed, running, queued, replayed, tokens)
    return Progress(*counts, tally.phase, conductor.trouble, asked, costly)
