"""The routes that the page calls. Each reads or acts on a thread, so that a slow one holds up no other."""

import asyncio
from collections.abc import Callable
from typing import Literal, TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler
from msgspec import Struct

from evidence import artifacts
from evidence.errors import Refused
from evidence.presentation import result_text
from evidence.queries.call_index import CallQuery
from evidence.queries.calls import detail_of
from evidence.queries.export import export_table
from evidence.queries.paging import page_of
from evidence.queries.project_index import ProjectIndex, RunState
from evidence.queries.table_files import table_file
from evidence.queries.transcripts import describe_work
from orchestrator.launch import continuing, controls
from orchestrator.launch.starting import start
from orchestrator.web import run_list, run_view

T = TypeVar("T")

_RESULT_CHARACTERS = 100_000
_QUESTIONS_A_PAGE = 10


class _Export(Struct, forbid_unknown_fields=True):
    format: Literal["csv", "jsonl", "xlsx"] = "csv"


class _Page(Struct, forbid_unknown_fields=True):
    page: int = 0


class _Answers(Struct, forbid_unknown_fields=True):
    answers: dict[str, str | None]  # by question; None declines


def as_json(value: object, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, content_type="application/json")


def _query(request: web.Request, shape: type[T]) -> T:
    return msgspec.convert(dict(request.query), shape, strict=False)


class Api:
    def __init__(self, index: ProjectIndex) -> None:
        self._index = index
        self._project = index.project

    def routes(self) -> list[web.RouteDef]:
        reads = {
            "": self._run,
            "/calls": self._calls,
            "/calls/{call}": self._call,
            "/questions": self._questions,
            "/aftermath": self._aftermath,
            "/result": self._result,
            "/artifacts/{digest}": self._artifact,
            "/export": self._export,
        }
        return [
            web.get("/api/runs", self._runs),
            *(web.get(f"/api/runs/{{run}}{path}", self._about_a_run(read)) for path, read in reads.items()),
            web.post("/api/runs/{run}/stop", self._about_a_run(self._stop)),
            web.post("/api/runs/{run}/answers", self._answers),
        ]

    def _about_a_run(self, work: Callable[[RunState, web.Request], object]) -> Handler:
        def respond(request: web.Request) -> web.Response:
            found = work(self._index.find(request.match_info["run"]), request)
            return found if isinstance(found, web.Response) else as_json(found)

        async def handle(request: web.Request) -> web.Response:
            return await asyncio.to_thread(respond, request)

        return handle

    async def _runs(self, request: web.Request) -> web.Response:
        return as_json(await asyncio.to_thread(run_list.list_runs, self._index, _query(request, run_list.RunQuery)))

    def _run(self, run_state: RunState, request: web.Request) -> object:
        return run_view.view_run(self._index, run_state)

    def _calls(self, run_state: RunState, request: web.Request) -> object:
        return self._index.calls(run_state.run).page(_query(request, CallQuery), live=run_state.live)

    def _call(self, run_state: RunState, request: web.Request) -> object:
        row = self._index.calls(run_state.run).row(request.match_info["call"], live=run_state.live)
        detail = detail_of(run_state.run, row)
        answer = result_text(detail.outcome.value) if detail.outcome and not row.cause else None
        return {
            "row": row,
            "request": detail.request,
            "asked": detail.request and describe_work(detail.request),
            "executions": detail.executions,
            "answer": answer,
            "fallback": bool(detail.outcome and detail.outcome.fallback),
        }

    def _questions(self, run_state: RunState, request: web.Request) -> object:
        return page_of(run_state.questions(), _query(request, _Page).page, _QUESTIONS_A_PAGE)

    def _aftermath(self, run_state: RunState, request: web.Request) -> object:
        return run_view.aftermath_of(self._project, run_state)

    def _result(self, run_state: RunState, request: web.Request) -> object:
        result = run_state.run.result()
        text = "" if result is None or result.result is None else result_text(result.result)
        return {"text": text[:_RESULT_CHARACTERS], "characters": len(text), "whole": len(text) <= _RESULT_CHARACTERS}

    def _artifact(self, run_state: RunState, request: web.Request) -> object:
        shown = [artifact for question in run_state.questions() for artifact in question.artifacts]
        for artifact in (*shown, *(run_state.result.artifacts if run_state.result else ())):
            if artifact.sha256 == request.match_info["digest"]:
                return {"text": artifacts.read(self._project, artifact, None)}
        raise Refused("unknown-artifact", f"Run {run_state.run.id} has no artifact with this digest.")

    def _export(self, run_state: RunState, request: web.Request) -> object:
        kind = _query(request, _Export).format
        table = export_table(self._project, run_state.run)
        return web.Response(
            body=table_file(table, kind, to_save=True),
            content_type="application/octet-stream",
            headers={"Content-Disposition": f'attachment; filename="{table.run_id}.{kind}"'},
        )

    def _stop(self, run_state: RunState, request: web.Request) -> object:
        run, before, after = controls.stop(self._project, run_state.run)
        return {"run_id": run.id, "before": before, "after": after}

    async def _answers(self, request: web.Request) -> web.Response:
        answers = msgspec.json.decode(await request.read(), type=_Answers).answers
        if not answers:
            raise Refused("bad-answer", "Answer or decline at least one question.")
        return as_json({"run_id": await asyncio.to_thread(self._answer, request.match_info["run"], answers)})

    def _answer(self, name: str, answers: dict[str, str | None]) -> str:
        """Returns the run that goes on."""
        run = self._index.find(name).run
        newest, waiting, live = continuing.pending(self._project, run)
        if newest.id != run.id:  # live questions are numbered anew in each run
            raise Refused("already-answered", f"Run {newest.id} has gone on from this one. Answer its questions.")
        if not live:
            continuing.accept(self._project, run, answers)
            return start(self._project, None, {"resume": run.id, "answers": answers})
        for question, text in [(continuing.pick(run, waiting, given), text) for given, text in answers.items()]:
            continuing.answer_live(run, question, text)
        return run.id
