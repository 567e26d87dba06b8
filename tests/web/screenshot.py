"""Takes the picture in the docs, of a real run against the scripted model: `make screenshot`."""

import random
import sys
import tempfile
from contextlib import closing, contextmanager

from tests.support.model_server import ModelServer, Reply
from tests.support.sandbox import Sandbox, until
from tests.web.support import Dashboard, chromium

TRIAGE = """
async def answer(ticket):
    kind = await run.agent(f"Classify: {ticket}", label="classify", choice=["bug", "question"])
    return await run.agent(f"Answer this {kind}: {ticket}", label="answer")

run.phase("prepare")
await run.parallel([run.agent(topic, label="digest") for topic in ("billing", "login", "API")], title="help pages")
run.phase("triage")
return await run.pipeline(run.items(), answer, title="tickets")
"""


def _script(chance):
    def script(ask):
        if ask.prompt.startswith("Classify"):
            return Reply("bug", delay=chance.uniform(0.3, 1.2), tokens=(420, 3))
        if chance.random() < 0.02:
            return Reply("The prompt is longer than the model's context.", status=400, delay=0.3)
        finish = "length" if chance.random() < 0.012 else "stop"
        return Reply("Thank you for writing.", finish=finish, delay=chance.uniform(1, 4), tokens=(1650, 240))

    return script


@contextmanager
def run_under_way():
    with tempfile.TemporaryDirectory() as folder, closing(Sandbox(folder)) as fanfold, closing(ModelServer()) as server:
        fanfold.root = fanfold.root.rename(fanfold.root.with_name("helpdesk"))
        server.script = _script(random.Random(1))
        fanfold.use(server, more="price = { input = 1.0, output = 5.0 }\nmax_output_tokens = 500")
        fanfold.items([f"ticket-{4100 + number}" for number in range(1200)])
        fanfold.workflow(TRIAGE, "triage.py")
        dashboard = Dashboard(fanfold)
        options = ("--workers", "2", "--concurrency", "64", "--max-cost", "5")
        running = fanfold.start("run", "triage.py", "--items", "items.txt", *options)
        until(lambda: server.answered > 1300 or not running.alive, 600)
        yield fanfold, dashboard


if __name__ == "__main__":
    with chromium() as browser, run_under_way() as (_, dashboard):
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.goto(f"{dashboard.url}/#token={dashboard.token}&run=last")
        page.get_by_role("link", name="classify:").first.wait_for()
        page.screenshot(path=sys.argv[1])
