"""One run on its event loop: takes over from the past, runs the workflow, and winds down."""

import asyncio
import errno
import os
import time
from contextlib import suppress
from typing import Any, NamedTuple

from evidence.documents import Caps, Failure, Status
from evidence.errors import BrokerAway, Damaged, FanfoldError, Unwritable
from evidence.journal import RunEnded, RunStarted
from evidence.run_folder import RunFolder
from orchestrator.engine import caps
from orchestrator.engine.admission import Admission
from orchestrator.engine.brief import Brief
from orchestrator.engine.budget import Budget
from orchestrator.engine.dispatcher import Dispatcher
from orchestrator.engine.ending import Return, judge, run_workflow
from orchestrator.engine.errors import Halt
from orchestrator.engine.gate import Gate
from orchestrator.engine.halting import STOPPED, Halting
from orchestrator.engine.inquiries import Inquiries
from orchestrator.engine.ledger import Ledger
from orchestrator.engine.live import LivePerformer
from orchestrator.engine.roster import OnlyStrangers, Roster
from orchestrator.engine.session import Session
from orchestrator.engine.supervisor import Supervisor
from orchestrator.engine.sweeper import Sweeper
from orchestrator.engine.tracebacks import describe
from orchestrator.engine.voice import Voice

SWEEP_SECONDS = 0.5
_QUEUE_SECONDS = 3.0
_UNWIND_SECONDS = 0.5
_CANCEL_SECONDS = 1.5


class Conclusion(NamedTuple):
    status: Status
    value: Any
    failure: Failure | None


def _no_worker_for(queues: list[str]) -> str:
    remedy = " ".join(f"--queue {name}" for name in queues)
    return f"No worker takes the queue {', '.join(queues)}. Waiting for one: fanfold worker {remedy}"


class Conductor:
    def __init__(
        self, run: RunFolder, brief: Brief, ledger: Ledger, halting: Halting, voice: Voice, dispatcher: Dispatcher
    ) -> None:
        self._run = run
        self._brief = brief
        self._ledger = ledger
        self._halting = halting
        self._voice = voice
        self._dispatcher = dispatcher
        replay = self._replay = brief.replay()
        gate, boards = Gate(brief.concurrency), brief.project.home / "limits"
        budget = Budget(brief.caps, brief.resolver.cost, ledger.record, self._reach) if brief.caps != Caps() else None
        self.admission = Admission(boards, run.id, budget, gate, halting, voice, reserving=brief.caps.hard)
        self.inquiries = Inquiries(run, halting, voice)
        self.supervisor = Supervisor(
            run, brief, ledger, dispatcher, gate, replay, self.admission, self.inquiries, halting
        )
        performer = LivePerformer(self.supervisor, self.admission, gate, replay)
        self.session = Session(brief, run, replay, gate, performer, ledger, halting, voice)
        self.roster = Roster(brief.project, run.id, voice.notice)
        self._sweeper = Sweeper(self.supervisor, dispatcher, self.roster)
        self._unserved: str | None = None
        self._aborted = asyncio.Event()
        self._workflow: asyncio.Task[Return] | None = None
        brief.items.record = ledger.item
        halting.tell(self._on_halt)

    @property
    def trouble(self) -> str | None:
        """What the run is waiting for, other than answers."""
        return self.roster.trouble or self._unserved or next(iter(list(self.admission.outages.values())), None)

    def _on_halt(self, halt: Halt) -> None:
        if self._halting.aborted and not self._aborted.is_set():
            self._aborted.set()
            self.supervisor.stop_sending()
            if self._workflow:
                self._workflow.cancel()
        if not halt.spares_admitted:
            self.admission.shut()
            self.supervisor.recall_unstarted()

    def _reach(self, cap: str, needed: float) -> None:
        self._halting.drain(caps.halt_at(cap, self._brief.caps, self._run.id, needed))

    async def conduct(self, opening: str) -> Conclusion:
        self._ledger.journal(RunStarted(time.time(), self._run.id, opening))
        await self._dispatcher.open(self.supervisor.notice)
        self.supervisor.inherit(self._brief.past)
        for invalidation in self._brief.fresh:
            self._ledger.record(invalidation)
            self._replay.add(invalidation)
            self.supervisor.conversations.add(invalidation)
        self._brief.past.records.clear()
        self._ledger.commit()
        timing = caps.watch_time(self._halting, self._brief.caps, self._run.id, self._brief.past.runs)
        work = (self._keep_sweeping(), self._keep_reading(), self._watch_queues(), timing)
        duties = [asyncio.create_task(duty) for duty in work]
        for duty in duties:
            duty.add_done_callback(self._duty_ended)
        try:
            ended = await self._run_workflow()
            await self._wind_down()
            await self._tidy()
        finally:
            self.admission.close()
            self.inquiries.close()
            for duty in duties:
                duty.cancel()
            await asyncio.wait(duties)
            await self._dispatcher.close()
        self.supervisor.read_all()
        self._ledger.commit()
        status, failure = self.verdict(ended)
        self._ledger.journal(RunEnded(time.time(), status))
        self._ledger.commit(sync_all=True)
        if self._ledger.fault:
            status, failure = self.verdict(ended)
        return Conclusion(status, ended.value, failure)

    def verdict(self, ended: Return) -> tuple[Status, Failure | None]:
        return judge(self._run, self.session, ended, self.supervisor.uncertain())

    async def _run_workflow(self) -> Return:
        if self._halting.halt:
            return Return()
        workflow = self._workflow = asyncio.create_task(run_workflow(self.session))
        aborted = asyncio.create_task(self._aborted.wait())
        await asyncio.wait([workflow, aborted], return_when=asyncio.FIRST_COMPLETED)
        aborted.cancel()
        await asyncio.wait([workflow], timeout=_UNWIND_SECONDS)  # a workflow may catch its cancellation
        return workflow.result() if workflow.done() and not workflow.cancelled() else Return()

    async def _wind_down(self) -> None:
        """Sees every effect to its end, and gives cancelled calls a moment to say what they did."""
        supervisor, loop = self.supervisor, asyncio.get_running_loop()
        if supervisor.has_awaited() and not self._halting.halt:
            message = "The workflow returned while a call was in flight. Await each call, or use run.parallel."
            self._halting.abort(Halt("failed", "workflow", "workflow-error", message))
        while not self._aborted.is_set() and any(execution.uncertain for execution in supervisor.open_executions()):
            await asyncio.sleep(0.05)
        # After a fault, calls in flight go on, and a resume adopts their answers.
        if self._ledger.fault or not (open_executions := supervisor.open_executions()):
            return
        stopped = self._halting.halt is STOPPED
        with suppress(Unwritable):
            for run in {self._run.id: self._run, **{e.run.id: e.run for e in open_executions if stopped}}.values():
                run.request_stop() if stopped else run.shut()
        for worker in {worker for execution in open_executions for worker in execution.workers}:
            self._dispatcher.nudge(worker)
        deadline = loop.time() + _CANCEL_SECONDS
        while loop.time() < deadline:
            self._sweeper.give_up_unclaimable()
            if not any(stopped or e.run.id == self._run.id for e in supervisor.open_executions()):
                return
            await asyncio.sleep(0.02)
            supervisor.read_all()

    async def _tidy(self) -> None:
        """Not after a stop, which must be quick, nor while a call may still be at work or need looking into."""
        while self.session.tidy_at_end and not (
            self._aborted.is_set() or self.supervisor.open_executions() or self.supervisor.uncertain()
        ):
            with suppress(FanfoldError, OSError):
                await self.session.tidy_at_end.pop()()

    async def _watch_queues(self) -> None:
        while True:
            await asyncio.sleep(_QUEUE_SECONDS)
            with suppress(BrokerAway):
                waiting = self.supervisor.waiting_queues() if self.roster.listening else []
                unserved = await self._dispatcher.unserved(waiting) if waiting else []
                notice = _no_worker_for(unserved) if unserved else None
                if notice != self._unserved:
                    self._unserved = notice
                    self._voice.notice(self._unserved or "Every queue has a worker. The run goes on.")

    async def _keep_sweeping(self) -> None:
        while True:
            try:
                await self._sweeper.sweep()
            except OnlyStrangers as problem:
                self._halting.abort(Halt("failed", "workers", "workers-cannot-see-project", str(problem)))
            await asyncio.sleep(SWEEP_SECONDS)

    async def _keep_reading(self) -> None:
        """Apart from the sweep, which may be waiting for a broker that hangs."""
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            self.supervisor.read_all()
            self._ledger.commit(sync_all=True)
            space = os.statvfs(self._run.runtime)
            if space.f_blocks and not space.f_bavail:  # workers would exit, and the run would wait for ever
                self._halting.fail(Unwritable(self._run.runtime, OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))))

    def _duty_ended(self, duty: asyncio.Task[None]) -> None:
        if not duty.cancelled() and (error := duty.exception()):
            fault = error if isinstance(error, FanfoldError) else Damaged(self._run.runtime, describe(error))
            self._halting.fail(fault)
