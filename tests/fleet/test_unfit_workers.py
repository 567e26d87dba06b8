"""Workers that would fail a call leave it to those that wouldn't, and none follows a bad reference."""

import shutil

from evidence.project import Project
from evidence.records import Reference
from evidence.work import McpServer, Model
from tests.fleet.support import as_version
from tests.support.flows import FAN_OUT, RUN
from tests.support.sandbox import until
from workers.cluster import envelope, keys
from workers.needs import lack_of

CAT = 'model = "cat"\n[models.cat]\napi = "command"\ncommand = ["cat"]\nread_only = true\napi_key_env = "TEST_KEY"\n'


def test_a_run_that_no_worker_can_serve_says_why_sends_nothing_twice_and_goes_on_with_a_fit_one(fanfold, broker):
    items = fanfold.items(6)
    fanfold.write("fanfold.toml", CAT)
    fanfold.workflow(FAN_OUT.replace('"work"', '"work", tools="read"'))
    keyless = fanfold.worker(broker, env={"TEST_KEY": ""})
    newer = fanfold.worker(broker, env=as_version(fanfold, "99.0.0"))
    running = fanfold.start(*RUN, "--broker", broker.url)
    until(lambda: "No worker can take" in running.err)
    assert "$TEST_KEY is not set" in keyless.err
    assert "It runs Fanfold 99.0.0" in newer.err
    assert "$TEST_KEY" in running.err or "99.0.0" in running.err
    [runtime] = fanfold.root.glob(".fanfold/runs/*/runtime")
    assert not any(log.stat().st_size for log in runtime.glob("workers/*"))

    fanfold.worker(broker)
    assert [answer.strip() for answer in running.wait(0).json] == items
    assert sum(bool(log.stat().st_size) for log in runtime.glob("workers/*")) == 1
    assert keyless.alive and newer.alive


def test_a_reference_cannot_lead_a_worker_out_of_the_projects_runs(fanfold, broker):
    fanfold("run", "live-smoke", "--model", "echo")
    project = Project(fanfold.root)
    run = project.find_run("last")
    outside = shutil.copytree(run.path, fanfold.scratch / run.id)
    (run.path.parent / "link").symlink_to(outside)
    logs = sorted(outside.glob("runtime/workers/*"))
    paths = [str(outside), f".fanfold/runs/../../../scratch/{run.id}", ".fanfold/runs/link"]
    queue = keys.queue(project.id, "default", 0)
    for path in paths:
        broker.do("LPUSH", queue, envelope.wrap(Reference(f"{run.id}.1", path, 0, 10), "other", "x", queue))
    fanfold.worker(broker)
    until(lambda: not broker.do("KEYS", "fanfold.*"))
    (run.path.parent / "link").unlink()
    fanfold("run", "live-smoke", "--model", "echo", "--broker", broker.url)
    assert sorted(outside.glob("runtime/workers/*")) == logs


def test_what_a_machine_lacks(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    assert "$ANTHROPIC_API_KEY" in lack_of(Model("anthropic", "claude-haiku-4-5"))
    assert "program claude " in lack_of(Model("claude-code", ""))
    assert "program my-agent " in lack_of(Model("command", "my-agent --quiet"))
    assert "program /no/such " in lack_of(McpServer("docs", command=("/no/such",)))
    (tmp_path / "claude").touch(0o755)
    for fit in (Model("claude-code", ""), Model("command", "./agent.sh"), Model("anthropic", "m", "http://127.0.0.1")):
        assert lack_of(fit) is None
