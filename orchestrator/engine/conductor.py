"""One run on its event loop: takes over from the past, runs the workflow, and winds down."""

import asyncio
import errno
import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from evidence.documents import Caps, Failure, Status
from evidence.errors import BrokerAway, Damaged, Displaced, FanfoldError, Unwritable
from evidence.journal import RunEnded, RunStarted, Said
from evidence.project import Project
from evidence.run_folder import RunFolder
from orchestrator.engine import caps
from orchestrator.engine.admission import Admission
from orchestrator.engine.brief import Brief
from orchestrator.engine.budget import Budget
from orchestrator.engine.dispatcher import Dispatcher
from orchestrator.engine.ending import Return, failure_of_halt, judge, run_workflow
from orchestrator.engine.errors import Halt
from orchestrator.engine.gate import Gate
from orchestrator.engine.ledger import Ledger
from orchestrator.engine.live import LiveStage
from orchestrator.engine.rehearsal import Plan, PlannedCall, Rehearsal
from orchestrator.engine.roster import OnlyStrangers, Roster
from orchestrator.engine.session import Session
from orchestrator.engine.supervisor import Supervisor
from orchestrator.engine.sweeper import Sweeper
from orchestrator.engine.tracebacks import describe

SWEEP_SECONDS = 0.5
_QUEUE_SECONDS = 3.0
_UNWIND_SECONDS = 0.5
_CANCEL_SECONDS = 1.5

STOPPED = Halt("cancelled", "stop", "cancelled", "The run was stopped.")


def _no_worker_for(queues: list[str]) -> str:
    remedy = " ".join(f"--queue {name}" for name in queues)
    return f"No worker takes the queue {', '.join(queues)}. Waiting for one: fanfold worker {remedy}"


def _halt_for(run: RunFolder, fault: FanfoldError) -> Halt:
    if isinstance(fault, Displaced):
        return Halt("failed", "evidence", "displaced", str(fault), "See the run that took over: fanfold status last")
    if isinstance(fault, Unwritable):
        return Halt("failed", "evidence", "evidence-unwritable", str(fault))
    return Halt("failed", "evidence", "damaged-evidence", str(fault), f"Find the damage: fanfold verify {run.id}")


def failure_of_fault(run: RunFolder, fault: FanfoldError) -> Failure:
    return failure_of_halt(run, _halt_for(run, fault))


async def rehearse(brief: Brief, is_alive: Callable[[str], bool]) -> Plan:
    replay = brief.replay()
    rehearsal = Rehearsal(brief.past, replay, is_alive)
    for invalidation in brief.fresh:
        replay.add(invalidation)
    session = Session(rehearsal, replay, Gate(brief.concurrency), brief, None)
    ended = await run_workflow(session, brief.arguments)
    plan = rehearsal.plan
    for question in session.parked:
        plan.calls.append(PlannedCall(question.id, "operator", question.name, "stop", "it asks the operator"))
    plan.complete = ended.returned or ended.error is not None
    plan.error = describe(ended.error) if ended.error else ended.failure_message
    return plan


class Conductor:
    def __init__(self, project: Project, run: RunFolder, brief: Brief, ledger: Ledger, dispatcher: Dispatcher) -> None:
        self._run = run
        self._brief = brief
        self._ledger = ledger
        self._dispatcher = dispatcher
        self._replay = brief.replay()
        gate = Gate(brief.concurrency)
        address = project.relative(run.path)
        budget = Budget(brief.caps, brief.resolver.cost, ledger.record, self._reach) if brief.caps != Caps() else None
        admission = self.admission = Admission(project.home / "limits", run.id, budget, reserving=brief.caps.hard)
        self.supervisor = Supervisor(
            run, address, ledger, dispatcher, gate, self._replay, admission, brief.key_variables
        )
        stage = LiveStage(self.supervisor, ledger, gate, self._replay)
        session = self.session = Session(stage, self._replay, gate, brief, run)
        session.check_lease, session.on_fault = ledger.check_lease, self.fail
        inquiries = self.supervisor.inquiries
        inquiries.say, inquiries.on_fault = partial(session.say, "log"), self.fail
        admission.say, admission.halt, admission.on_fault = partial(session.say, "notice"), session.drain, self.fail
        admission.others_wait = lambda: gate.waiting > 0
        session.on_halt = self._start_nothing
        caps.watch_failures(session, brief.caps, run.id)
        self._unserved: str | None = None
        self.roster = Roster(project, run.id, lambda text: self.session.say("notice", text))
        self._sweeper = Sweeper(self.supervisor, dispatcher, self.roster)
        self._aborted = asyncio.Event()
        self._workflow: asyncio.Task[Return] | None = None
        self.session.on_abort = self._cut_off
        brief.items.record = ledger.item
        ledger.on_fault = self.supervisor.on_damage = self.fail

    def fail(self, fault: FanfoldError) -> None:
        """Evidence can't be written or trusted, so nothing more may be spent."""
        self.session.abort(_halt_for(self._run, fault))

    @property
    def trouble(self) -> str | None:
        """What the run is waiting for, other than answers."""
        return self.roster.trouble or self._unserved or next(iter(list(self.admission.outages.values())), None)

    def _start_nothing(self, halt: Halt) -> None:
        if not halt.spares_admitted:
            self.admission.shut()
            self.supervisor.recall_unstarted()

    def _reach(self, cap: str, needed: float) -> None:
        self.session.drain(caps.halt_at(cap, self._brief.caps, self._run.id, needed))

    async def conduct(self, opening: str, on_say: Callable[[Said], None]) -> tuple[Status, Any, Failure | None]:
        self.session.on_say = on_say
        self._ledger.journal(RunStarted(time.time(), self._run.id, opening))
        await self._dispatcher.open(self.supervisor.notice)
        self.supervisor.inherit(self._brief.past)
        for invalidation in self._brief.fresh:
            self._ledger.record(invalidation)
            self._replay.add(invalidation)
            self.supervisor.continuations.add(invalidation)
        self._brief.past.records.clear()
        self._ledger.commit()
        timing = caps.watch_time(self.session, self._brief.caps, self._run.id, self._brief.past.runs)
        duties = (self._keep_sweeping(), self._keep_reading(), self._watch_queues(), timing)
        keepers = [asyncio.create_task(duty) for duty in duties]
        for keeper in keepers:
            keeper.add_done_callback(self._keeper_ended)
        try:
            ended = await self._run_workflow()
            await self._wind_down()
            await self._tidy()
        finally:
            self.admission.close()
            self.supervisor.inquiries.close()
            for keeper in keepers:
                keeper.cancel()
            await asyncio.wait(keepers)
            await self._dispatcher.close()
        self.supervisor.read_all()
        self._ledger.commit()
        status, failure = self.verdict(ended)
        self._ledger.journal(RunEnded(time.time(), status))
        self._ledger.commit(sync_all=True)
        if self._ledger.fault:
            status, failure = self.verdict(ended)
        return status, ended.value, failure

    def verdict(self, ended: Return) -> tuple[Status, Failure | None]:
        return judge(self._run, self.session, ended, self.supervisor.uncertain())

    async def _run_workflow(self) -> Return:
        if self.session.halt:
            return Return()
        workflow = self._workflow = asyncio.create_task(run_workflow(self.session, self._brief.arguments))
        aborted = asyncio.create_task(self._aborted.wait())
        await asyncio.wait([workflow, aborted], return_when=asyncio.FIRST_COMPLETED)
        aborted.cancel()
        await asyncio.wait([workflow], timeout=_UNWIND_SECONDS)  # a workflow may catch its cancellation
        return workflow.result() if workflow.done() and not workflow.cancelled() else Return()

    def _cut_off(self) -> None:
        if not self._aborted.is_set():
            self._aborted.set()
            self.supervisor.stop_sending()
            if self._workflow:
                self._workflow.cancel()

    async def _wind_down(self) -> None:
        """Sees every effect to its end, and gives cancelled calls a moment to say what they did."""
        supervisor, loop = self.supervisor, asyncio.get_running_loop()
        if supervisor.has_awaited() and not self.session.halt:
            message = "The workflow returned while a call was in flight. Await each call, or use run.parallel."
            self.session.abort(Halt("failed", "workflow", "workflow-error", message))
        while not self._aborted.is_set() and any(execution.uncertain for execution in supervisor.open_executions()):
            await asyncio.sleep(0.05)
        # After a fault, calls in flight go on, and a resume adopts their answers.
        if self._ledger.fault or not (open_executions := supervisor.open_executions()):
            return
        stopped = self.session.halt is STOPPED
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
                    self.session.say("notice", self._unserved or "Every queue has a worker. The run goes on.")

    async def _keep_sweeping(self) -> None:
        while True:
            try:
                await self._sweeper.sweep()
            except OnlyStrangers as problem:
                self.session.abort(Halt("failed", "workers", "workers-cannot-see-project", str(problem)))
            await asyncio.sleep(SWEEP_SECONDS)

    async def _keep_reading(self) -> None:
        """Apart from the sweep, which may be waiting for a broker that hangs."""
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            self.supervisor.read_all()
            self._ledger.commit(sync_all=True)
            space = os.statvfs(self._run.runtime)
            if space.f_blocks and not space.f_bavail:  # workers would exit, and the run would wait for ever
                self.fail(Unwritable(self._run.runtime, OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))))

    def _keeper_ended(self, keeper: asyncio.Task[None]) -> None:
        if not keeper.cancelled() and (error := keeper.exception()):
            fault = error if isinstance(error, FanfoldError) else Damaged(self._run.runtime, describe(error))
            self.fail(fault)
