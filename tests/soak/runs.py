"""The kinds of run that the soak submits. Each goes from `--detach` to its ending, and checks that."""

import asyncio
import time
from random import Random

from evidence.project import Project
from evidence.submissions import Submission
from tests.support.flows import answers
from tests.support.model_server import Reply
from tests.support.sandbox import until

_HANG_SECONDS = 300

_FLOWS = {
    "fan_out": """
        first = lambda item: run.agent(item, label="first")
        second = lambda text: run.agent(text, label="second")
        return await run.pipeline(run.items(), first, second)
        """,
    "tools": 'return await run.pipeline(run.items(), lambda item: run.agent(item, label="read", tools="read"))',
    "commands": """
        async def shout(item):
            done = await run.command(["sh", "-c", "sleep 1; cat"], stdin=item, label="cat", idempotent=True)
            return done.stdout
        return await run.pipeline(run.items(), shout)
        """,
    "handoff": """
        plans = await run.pipeline(run.items(), lambda item: run.agent(item, label="plan"))
        shown = run.publish_artifact("plans.md", "\\n".join(plans))
        return [await run.await_operator("Go on?", options=["yes", "no"], artifacts=[shown]), *plans]
        """,
    "children": """
        child = lambda item: run.invoke_workflow("fan_out.py", key=item, items=[item])
        return [values[0] for values in await run.pipeline(run.items(), child)]
        """,
    "marathon": """
        for item in run.items():
            await run.agent(item, label="step")
        """,
}


def write_workflows(sandbox):
    sandbox.write("note.txt", "noted")
    for name, body in _FLOWS.items():
        sandbox.workflow(body, f"{name}.py")


async def script(ask):
    """A prompt's first word says what the model does."""
    kind = ask.prompt.partition("-")[0]
    await asyncio.sleep(3600 if kind == "hang" else Random(ask.prompt).uniform(0.2, 2))
    if kind == "read" and "noted" not in "".join(ask.tool_results):
        return Reply(tools=[("read_file", {"path": "note.txt"})])
    return Reply("No.", status=400) if kind == "bad" else None


class User:
    """Submits one run. `tag` makes its prompts unlike any other run's."""

    def __init__(self, sandbox, server, tag):
        self._sandbox = sandbox
        self._server = server
        self.tag = tag
        self.run_id = None

    def fan_out(self):
        items = self._submit("fan_out", self._items("ticket", 150))
        assert self._ending("completed").result == answers(answers(items))

    def tools(self):
        items = self._submit("tools", self._items("read", 60))
        assert self._ending("completed").result == answers(items)

    def commands(self):
        items = self._submit("commands", self._items("line", 30))
        assert self._ending("completed").result == items

    def handoff(self):
        items = self._submit("handoff", self._items("plan", 40))
        self._ending("awaiting_operator")
        self._once_the_broker_is_back("continue", self.run_id, "--answer", "yes")
        assert self._ending("completed").result == ["yes", *answers(items)]

    def children(self):
        items = self._submit("children", self._items("child", 20))
        assert self._ending("completed").result == answers(answers(items))

    def failure(self):
        self._submit("fan_out", [*self._items("ticket", 30), *self._items("bad", 2)])
        assert self._ending("failed").failed_calls == 2

    def stop(self):
        items = self._submit("fan_out", self._items("hang", 20))
        until(lambda: all(item in self._server.counts for item in items), _HANG_SECONDS)
        self._sandbox("stop", self.run_id, code=None)
        until(self._submission.closed, _HANG_SECONDS)
        result = self._submission.run.lineage()[-1].result()
        assert result is None or result.status == "cancelled"  # none if it was stopped between two tries

    def begin_marathon(self):
        """One call after another, for longer than any soak."""
        self._submit("marathon", self._items("step", 20_000))

    @property
    def _submission(self):
        return Submission(Project(self._sandbox.root), self.run_id)

    def _items(self, kind, count):
        return [f"{kind}-{self.tag}-{number}" for number in range(count)]

    def _submit(self, flow, items):
        listed = self._sandbox.write(f"items/{self.tag}.txt", "\n".join(items))
        self.run_id = self._once_the_broker_is_back("run", f"{flow}.py", "--items", listed, "--detach").out.strip()
        return items

    def _once_the_broker_is_back(self, *arguments):
        for _ in range(_HANG_SECONDS):
            if "Can't reach the broker" not in (done := self._sandbox(*arguments, code=None)).err or done.code != 2:
                break
            time.sleep(1)
        assert done.code == 0, done.err
        return done

    def _ending(self, status):
        until(self._submission.closed, _HANG_SECONDS)
        result = self._submission.run.lineage()[-1].result()
        assert result and result.status == status, (self._submission.closed(), result and result.error)
        return result


KINDS = (User.fan_out, User.tools, User.commands, User.handoff, User.children, User.failure, User.stop)
