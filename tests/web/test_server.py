"""The guard, the API and the metrics, over HTTP."""

import shutil
import signal
import stat
from pathlib import Path

import pytest

from orchestrator.web.guard import Guard
from tests.support.flows import FAN_OUT, RUN
from tests.support.model_server import Reply
from tests.support.sandbox import until
from tests.web.support import Dashboard

STORED = Path(__file__).parents[1] / "stored" / "format-1"


def with_stored_runs(fanfold, *names):
    for name in names:
        shutil.copytree(STORED / name, fanfold.root, dirs_exist_ok=True)


def test_only_its_own_page_with_the_token_gets_anything(fanfold):
    with_stored_runs(fanfold, "interrupted")
    dashboard = Dashboard(fanfold, "--allow-host", "Runs.Example")
    ask = dashboard.ask
    [run] = (line["run_id"] for line in dashboard.get("runs")["runs"]["rows"])
    assert stat.S_IMODE((fanfold.root / ".fanfold/secrets/dashboard-token").stat().st_mode) == 0o600
    assert dashboard.token not in dashboard.process.out + dashboard.process.err

    guarded = [(path, None) for path in ("/", "/metrics", "/api/runs", f"/api/runs/{run}/export", "/nothing")]
    for path, body in [*guarded, (f"/api/runs/{run}/stop", {}), (f"/api/runs/{run}/answers", {})]:
        for wrong in (None, "Bearer ", f"Bearer {dashboard.token}x", f"Basic {dashboard.token}", "Bearer é"):
            refused = ask(path, body, Authorization=wrong)
            assert (refused.status, run.encode() in refused.body) == (401, False), (path, wrong)
        for header in (
            {"Origin": "http://elsewhere.example"},
            {"Origin": "http://127.0.0.1:1"},
            {"Origin": "null"},
            {"Sec_Fetch_Site": "same-site"},
            {"Host": f"elsewhere.example:{dashboard.port}"},
            {"Host": "localhost.elsewhere.example"},
            {"Host": "192.0.2.1"},
        ):
            assert ask(path, body, **header).status == 403, (path, header)
    assert not list(fanfold.root.rglob("stop"))

    for host in ("localhost:9", "[::1]:9", "runs.example"):
        assert ask("/api/runs", Host=host, Origin=f"https://{host}").status == 200
    assert ask("/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document").status == 200
    assert ask("/healthz", Authorization=None).body == b"ok\n"
    assert "default-src 'none'" in ask("/", Authorization=None).headers["Content-Security-Policy"]
    assert ask("/static/../guard.py").status == 404
    assert "--port" in fanfold("dashboard", "--port", dashboard.port, code=2).err
    assert "no spaces" in fanfold("dashboard", "--port", "0", env={"FANFOLD_DASHBOARD_TOKEN": "a b"}, code=2).err
    dashboard.process.signal(signal.SIGINT)
    assert dashboard.process.wait(0).err == ""


@pytest.mark.parametrize(("host", "is_ours"), [("192.0.2.1:8765", True), ("elsewhere.example", False)])
def test_off_loopback_any_address_is_its_own_but_not_any_name(host, is_ours):
    assert Guard("token", "0.0.0.0", [])._is_our_name(host.partition(":")[0]) == is_ours


def test_it_agrees_with_the_cli_refuses_bad_input_and_outlasts_damage(fanfold):
    with_stored_runs(fanfold, "completed", "failed", "interrupted")
    dashboard = Dashboard(fanfold)
    listed = dashboard.get("runs")
    assert listed["counts"] == {"completed": 1, "failed": 1, "interrupted": 1}
    [failed] = (line["run_id"] for line in dashboard.get("runs?status=failed")["runs"]["rows"])
    status, summary = fanfold.status(failed), dashboard.get(f"runs/{failed}")["course"]["summary"]
    assert (summary["calls"], summary["failures"]) == (status["calls"], status["failures"])
    assert dashboard.get(f"runs/{failed}/calls?order=oldest")["rows"] == fanfold("calls", failed, "--json").json
    exported = dashboard.ask(f"/api/runs/{failed}/export?format=jsonl").body.decode()
    assert exported == fanfold("export", failed, "--format", "jsonl").out

    for path, body, expected in [
        ("nobody", None, 404),
        ("..%2F..%2Fsecrets", None, 404),
        (f"{failed}/calls/nothing", None, 404),
        (f"{failed}/artifacts/..%2Flaunch.json", None, 404),
        (f"{failed}/calls?page=two", None, 400),
        (f"{failed}/calls?order=random", None, 400),
        (f"{failed}/export?format=pdf", None, 400),
        (f"{failed}/answers", {"answers": {"a": 1}}, 400),
        (f"{failed}/answers", {"answers": {}}, 400),
        (f"{failed}/answers", {"answers": {"a": "b"}}, 409),
    ]:
        assert dashboard.ask(f"/api/runs/{path}", body).status == expected, path

    before = dashboard.metrics()
    assert before["calls_total reused"] > 0
    runs = fanfold.root / ".fanfold" / "runs"
    shutil.rmtree(runs / failed)
    [interrupted] = (line["run_id"] for line in listed["runs"]["rows"] if line["status"] == "interrupted")
    with (runs / interrupted / "runtime" / "journal.ndjson").open("a") as journal:
        journal.write("{}\n")
    assert dashboard.ask(f"/api/runs/{failed}").status == 404
    assert dashboard.ask(f"/api/runs/{interrupted}").json["code"] == "damaged-evidence"
    assert [bool(line["problem"]) for line in dashboard.get("runs")["runs"]["rows"]] == [True, False, False]
    assert dashboard.metrics() == {**before, "runs failed": 0, "damaged_runs": 1}
    assert dashboard.process.err == ""


def test_metrics_tell_when_to_add_workers_and_when_it_would_not_help(fanfold, server, broker):
    fanfold.use(server, more="price = { input = 1000, output = 2000 }")
    items = fanfold.items(12)
    fanfold.workflow(FAN_OUT)
    server.hold()
    holding = server.script
    dashboard = Dashboard(fanfold, env={"FANFOLD_BROKER": broker.url})
    fanfold.worker(broker, "--slots", "5")

    def reach(expected):
        until(lambda: expected.items() <= dashboard.metrics().items())

    def script(ask):
        if ask.prompt == items[0]:
            return Reply("no", status=400)
        if ask.prompt == items[-1] and ask.attempt == 1:
            return Reply("slow down", status=429, headers={"Retry-After": "600"})
        return holding(ask)

    server.script = script
    running = fanfold.start(*RUN, "--broker", broker.url)
    load = {"slots": 5, "slots_in_use": 5, "calls_executing": 5, "queue_depth": 6, "backlog": 11}
    reach({**load, "broker_queue_depth agent default": 6, "runs running": 1, "models_throttled rate-limit": 0})
    server.release()
    reach({"calls_total completed": 10, "provider_errors_total rate-limit": 1, "models_throttled rate-limit": 1})
    assert dashboard.get("runs/last")["throttled"] == ["rate-limit"]
    running.signal(signal.SIGINT)
    running.wait(130)
    broker.server.kill()
    found = dashboard.metrics()
    assert (found["broker_up"], "broker_queue_depth agent default" in found) == (0, False)
    assert (found["call_failures_total provider-rejected"], found["queue_depth"], found["backlog"]) == (1, 0, 0)
    assert (found["tokens_total input m-served"], found["tokens_total output m-served"]) == (100, 50)
    assert found["cost_usd_total m-served"] == pytest.approx(0.2)
    assert found["call_duration_seconds_count m-served"] == found["call_duration_seconds_bucket 3600.0 m-served"] == 10
