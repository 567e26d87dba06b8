"""What a saved child leaves in its own folder: its launch, its journal and its result."""

import asyncio
import time
from typing import Any

from evidence import children
from evidence.documents import Failure, ReplayCounts, Result, Status
from evidence.errors import Unwritable
from evidence.journal import CallEnded, JournalRecord, RunEnded, RunStarted
from evidence.logs import LogWriter
from evidence.outputs import write_result, write_result_copy
from evidence.records import Spend
from orchestrator.engine.branch import Branch
from orchestrator.engine.errors import Halted
from orchestrator.engine.scope import Scope
from orchestrator.engine.session import Session
from orchestrator.engine.tracebacks import describe


class ChildEvidence:
    """In a dry run it writes nothing."""

    def __init__(self, session: Session, scope: Scope, key: str, text: str | None, checkpoint: str) -> None:
        self.key = key
        self._session = session
        self._scope = scope
        self._text = text
        self._checkpoint = checkpoint
        self._log: LogWriter | None = None
        self._spend = Spend()
        self._counts = ReplayCounts()
        self._failed = 0

    async def open(self) -> None:
        scope = self._scope
        root, parent = scope.chain[0].run, scope.chain[-2].run
        if root and parent:
            given = (self.key, scope.loaded.name, scope.loaded.sources, self._text, scope.items.stored.encode())
            async with self._session.gate.opening():
                scope.run = await asyncio.to_thread(children.open_child, root, parent.id, *given)
            self._log, scope.journal = LogWriter(scope.run.journal), self._note
            text = f"The saved child {self.key} is run {scope.run.id}: {scope.loaded.name}."
            self._session.recorder.journal(RunStarted(time.time(), scope.run.id, text))
            self._note(RunStarted(time.time(), scope.run.id, text))

    async def close(self, value: Any, error: BaseException | None, branch: Branch) -> None:
        run, session = self._scope.run, self._session
        if run is None or self._log is None:
            return
        status: Status = "completed" if error is None else "failed"
        failure = None
        if isinstance(error, Halted | asyncio.CancelledError):
            status = "awaiting_operator" if branch.parked else "cancelled"
        elif error is None and (session.halting.halt or session.held or branch.blocked_by):
            status = "cancelled"  # it may have caught what cut it short, so its value is no checkpoint
        elif error:
            cause, message = (
                getattr(error, "cause", None) or "workflow-error",
                session.brief.redactor.text(describe(error)),
            )
            advice = f"Resume the run that it belongs to: fanfold run --resume {run.first.id}"
            failure = Failure(branch.phase or self._scope.loaded.name, cause, message, str(run.journal), advice)
        self._note(RunEnded(time.time(), status))
        log, self._log = self._log, None
        result = Result(
            run_id=run.id,
            status=status,
            result=value,
            error=failure.message if failure else None,
            failure=failure,
            failed_calls=self._failed,
            usage=self._spend,
            budget={},
            replay=self._counts,
            started_at=run.launch.started_at,
            ended_at=time.time(),
            artifacts=self._scope.artifacts,
            primary_artifact=self._scope.primary,
        )
        await asyncio.to_thread(self._write_ending, log, result)

    def _write_ending(self, log: LogWriter, result: Result) -> None:
        run, session = self._scope.run, self._session
        assert run
        try:
            log.flush()
        finally:
            log.close()
        session.recorder.check_lease()
        write_result_copy(run, result)
        write_result(run, result)
        if result.status == "completed" and self._scope.basis.lasts:
            checkpoint = self._scope.basis.checkpoint(run.id, session.lineage, result.result)
            children.write_checkpoint(session.brief.project, session.brief.workspace, self._checkpoint, checkpoint)

    def _note(self, event: JournalRecord) -> None:
        if isinstance(event, CallEnded):
            self._spend.add(event.usage)
            self._failed += event.cause not in (None, "cancelled")
            self._counts.replayed_calls += event.replayed
            self._counts.fresh_calls += not event.replayed
        if self._log:
            self._log.append(event)
            try:
                self._log.flush(sync=False)
            except Unwritable as fault:
                self._session.halting.fail(fault)
