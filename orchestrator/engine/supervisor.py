"""Sees each execution through: sends it, answers its worker, records how it ended."""

import asyncio
import itertools
import time
from functools import partial
from typing import NamedTuple

from evidence.errors import Damaged
from evidence.executions import Execution, WorkerLogs
from evidence.lineage import Past
from evidence.records import (
    Abandoned,
    Asked,
    Cancel,
    Check,
    Inquiry,
    Permit,
    Reference,
    Reply,
    Request,
    Settled,
    Spend,
    Surplus,
    Turn,
    Usage,
)
from evidence.run_folder import RunFolder
from orchestrator.engine import recovery
from orchestrator.engine.admission import Admission
from orchestrator.engine.brief import Brief
from orchestrator.engine.dispatcher import Dispatcher, Route
from orchestrator.engine.gate import Gate
from orchestrator.engine.halting import Halting
from orchestrator.engine.inherited import Inherited
from orchestrator.engine.inquiries import Inquiries
from orchestrator.engine.ledger import Ledger
from orchestrator.engine.performing import OpenCall
from orchestrator.engine.replay import Replay
from orchestrator.engine.spec import CallSpec
from orchestrator.engine.stopped_conversations import StoppedConversations

Ending = Settled | Abandoned


class _Awaited(NamedTuple):
    execution: Execution
    ending: asyncio.Future[Ending]
    spec: CallSpec


class Supervisor:
    def __init__(
        self,
        run: RunFolder,
        brief: Brief,
        ledger: Ledger,
        dispatcher: Dispatcher,
        gate: Gate,
        replay: Replay,
        admission: Admission,
        inquiries: Inquiries,
        halting: Halting,
    ) -> None:
        self.run = run
        self.executions: dict[str, Execution] = {}  # not closed; this run's, and those that it inherited
        self.unwanted: set[str] = set()  # open executions whose branch was cancelled, or that were recalled
        self.inherited = Inherited(gate)
        self._admission = admission
        self.conversations = StoppedConversations()
        self._inquiries = inquiries
        self.spend = Spend()
        self._halting = halting
        self._address = brief.project.relative(run.path)
        self._ledger = ledger
        self._dispatcher = dispatcher
        self._replay = replay
        self._key_variables = brief.key_variables
        self._loop = asyncio.get_running_loop()
        self._numbers = itertools.count(1)
        self._logs = {run.id: WorkerLogs(run)}
        self._awaited: dict[str, _Awaited] = {}  # by call id
        self._answered_again: set[str] = set()  # ids of calls that have an abandoned execution and an answer
        self._abandoned_calls: set[str] = set()
        self._to_send: list[tuple[Reference, Route]] = []
        self._to_tell: list[tuple[asyncio.Future[Ending], Ending]] = []
        self._to_nudge: set[str] = set()
        ledger.on_commit = self._act_on_commit

    def inherit(self, past: Past) -> None:
        """Adopts the outcomes that earlier runs never recorded, and follows what they left running."""
        self.conversations = StoppedConversations(past.records)
        if self._admission.budget:
            self._admission.budget.inherit(past)
        self._logs.update(past.worker_logs)
        self.executions.update(past.executions)
        for execution in past.executions.values():
            if execution.state == "abandoned":
                self._abandoned_calls.add(execution.call.id)
            elif execution.state == "open":
                self.inherited.add(execution)
        for execution in past.executions.values():
            if execution.outcome:
                self._conclude(execution)

    async def send(self, wanted: OpenCall) -> Ending:
        """One execution. Returns once its ending is on disk."""
        call, spec = wanted.call, wanted.spec
        execution = Execution(f"{self.run.id}.{next(self._numbers)}", call, self.run)
        try:
            allowance = await self._admission.admit(execution.id, wanted) if call.is_agent else None
            wanted.on_start()
        except BaseException:
            self._admission.closed(execution)
            raise
        request = Request(execution.id, call, spec.work, spec.limits, self._key_variables, allowance, wanted.continues)
        request.capped = self._admission.budget is not None
        reference = Reference(execution.id, self._address, *self._ledger.request(request))
        self._to_send.append((reference, Route(call.label, spec.queue, spec.work.needs_process)))
        self.executions[execution.id] = execution
        ending: asyncio.Future[Ending] = self._loop.create_future()
        self._awaited[call.id] = _Awaited(execution, ending, spec)
        try:
            return await ending
        except asyncio.CancelledError:
            if self._awaited.pop(call.id, None):
                self._cancel(execution)
            raise

    async def fail(self, record: Settled) -> None:
        """Ends a call without another execution."""
        ending = self._loop.create_future()
        self._ledger.record(record)
        self._to_tell.append((ending, record))
        await ending

    def read(self, worker: str, run_id: str | None = None) -> None:
        try:
            for record in self._logs[run_id or self.run.id].read(worker):
                execution = self.executions.get(record.execution)
                if isinstance(record, Asked):
                    self._answer(execution, worker, record)
                elif execution and execution.outcome is None:
                    execution.observe(worker, record)
                    if execution.outcome:
                        self._conclude(execution)
        except Damaged as damage:
            self._halting.fail(damage)

    def notice(self, worker: str) -> None:
        """A hint from the broker, which may name anything."""
        logs = self._logs[self.run.id]
        if logs.follows(worker) or worker in logs.workers():
            self.read(worker)

    def read_all(self) -> None:
        for run_id, logs in self._logs.items():
            for worker in logs.workers():
                self.read(worker, run_id)

    def stop_sending(self) -> None:
        self._to_send.clear()

    def recall_unstarted(self) -> None:
        """The sweep withdraws them. One that starts first gets no permit."""
        self.unwanted.update(execution.id for execution, _, _ in self._awaited.values() if not execution.starts)

    def has_awaited(self) -> bool:
        return bool(self._awaited)

    def waiting_queues(self) -> list[str]:
        """Those in which a call is waiting for a worker."""
        return sorted({spec.queue for execution, _, spec in self._awaited.values() if not execution.starts})

    def open_executions(self) -> list[Execution]:
        return [execution for execution in self.executions.values() if execution.state == "open"]

    def uncertain(self) -> list[Execution]:
        return [e for e in self.executions.values() if e.state in ("open", "unconfirmed") and e.uncertain]

    def give_up(self, execution: Execution) -> None:
        record = recovery.give_up(execution)
        if execution.workers:
            self._order_cancel(execution)
            self._abandoned_calls.add(execution.call.id)
            self.spend.add(Usage(cost=None) if execution.call.is_agent else None)
        self._close(execution, record)

    def _answer(self, execution: Execution | None, worker: str, asked: Asked) -> None:
        if execution and execution.run.id != self.run.id:
            return  # its worker reads an earlier run's orders, and stops waiting when it sees that run's owner gone
        reply = partial(self._reply, worker, asked.ask)
        awaited = execution and self._awaited.get(execution.call.id)
        if isinstance(asked.about, Check):
            problem = awaited.spec.check(asked.about.value) if awaited and awaited.spec.check else None
            reply(problem is None, problem or "")
        elif execution is None or execution.id in self.unwanted:
            reply(False, "the run no longer waits for it")
        elif isinstance(asked.about, Turn):
            self._admission.turn(execution.id, asked.about, reply)
        elif isinstance(asked.about, Inquiry):
            self._inquiries.ask(execution.id, execution.call, asked.about, reply)
        elif recovery.may_permit(execution, worker):
            execution.permit = worker
            self._ledger.record(Permit(execution.id, execution.call, worker, time.time()))
            reply(True, "")
        else:
            reply(False, "")

    def _reply(self, worker: str, ask: int, granted: bool, text: str) -> None:
        self._ledger.order(Reply(worker, ask, granted, text))
        self._to_nudge.add(worker)

    def _conclude(self, execution: Execution) -> None:
        call = execution.call
        awaited = self._awaited.get(call.id)
        answered = execution.state == "abandoned" and (
            call.id in self._answered_again or self._replay.has_answer(call.id)
        )
        record = recovery.conclude(execution, awaited=awaited is not None, answered=answered)
        if record is None:
            return
        assert execution.outcome
        self.spend.add(execution.outcome.usage)
        if isinstance(record, Settled) and awaited and awaited.execution is not execution:
            self._cancel(awaited.execution)  # the try that was given up has overtaken its replacement
            self._awaited[call.id] = awaited._replace(execution=execution)
        elif isinstance(record, Settled) and execution.id in self.unwanted and call.id in self._answered_again:
            record = Surplus(execution.id, record.outcome.usage)
        self._close(execution, record)

    def _close(self, execution: Execution, record: Ending | Surplus) -> None:
        call, was_open = execution.call, execution.state == "open"
        only_try = was_open and call.id not in self._abandoned_calls and execution.id not in self.unwanted
        self._ledger.record(record, recoverable=only_try and recovery.is_plain_answer(execution))
        self._admission.closed(execution)
        budget = self._admission.budget
        if (
            budget
            and budget.soft_cap_reached()
            and any(e.call.is_agent and not e.starts for e in self.open_executions())
        ):
            budget.require_room_for(0)  # which ends the run, so that those still queued are recalled
        self._inquiries.withdraw(execution.id)
        self.unwanted.discard(execution.id)
        if isinstance(record, Abandoned) and record.worker_lost:
            execution.state = "abandoned"
        elif isinstance(record, Settled) and record.outcome.cause == "unconfirmed":
            execution.state = "unconfirmed"
        else:
            del self.executions[execution.id]
            if isinstance(record, Settled) and not record.outcome.cause and call.id in self._abandoned_calls:
                self._answered_again.add(call.id)
        awaited = self._awaited.get(call.id)
        if awaited and awaited.execution is execution and not isinstance(record, Surplus):
            del self._awaited[call.id]
            self._to_tell.append((awaited.ending, record))
        else:
            self._replay.add(record)
            self.conversations.add(record)
        if was_open and execution.run.id != self.run.id:
            self.inherited.remove(execution)

    def _cancel(self, execution: Execution) -> None:
        self.unwanted.add(execution.id)
        self._order_cancel(execution)

    def _order_cancel(self, execution: Execution) -> None:
        if execution.run.id == self.run.id:
            self._ledger.order(Cancel(execution.id))
            self._to_nudge.update(execution.workers)

    def _act_on_commit(self) -> None:
        if self._to_send:
            references, self._to_send = self._to_send, []
            if self.unwanted:
                references = [pair for pair in references if pair[0].execution not in self.unwanted]
            self._dispatcher.send(references)
        for future, ending in self._to_tell:
            if not future.done():
                future.set_result(ending)
        self._to_tell.clear()
        self.inherited.wake()
        while self._to_nudge:
            self._dispatcher.nudge(self._to_nudge.pop())
