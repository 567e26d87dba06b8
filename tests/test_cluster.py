"""Real Redis, real Celery workers and real Flower."""

import base64
import json
import random
import re
import shutil
import signal
import socket
import stat
import urllib.error
import urllib.request
from contextlib import closing

import psutil
import pytest

from tests.support.flows import FAN_OUT, RUN, answers
from tests.support.model_server import Reply
from tests.support.sandbox import KEY, until


def test_1000_calls_on_two_workers_come_back_in_order_and_are_each_asked_once(fanfold, server, broker):
    latency = random.Random(1)
    server.script = lambda ask: Reply(f"re: {ask.prompt}", delay=latency.random() / 10)
    items = fanfold.items(1000)
    fanfold.workflow(FAN_OUT)
    for _ in range(2):
        fanfold.worker(broker, "--slots", "64")
    assert fanfold(*RUN, "--broker", broker.url, "--concurrency", "100").json == answers(items)
    assert (server.total, server.repeats) == (1000, 0)
    assert server.most_in_flight <= 100
    assert len(list(fanfold.run_dir().glob("runtime/workers/*"))) == 2
    assert not broker.do("KEYS", "fanfold*")
    assert "1,000 answered" in fanfold("verify").out
    assert fanfold(*RUN, "--embedded", "--concurrency", "100").json == answers(items)


def test_a_worker_takes_only_its_slots_and_drains_on_sigterm(fanfold, server, broker):
    server.hold()
    items = fanfold.items(20)
    fanfold.workflow(FAN_OUT)
    leaving, flower = fanfold.worker(broker, "--slots", "5"), Flower(fanfold, broker)
    running = fanfold.start(*RUN, "--broker", broker.url)
    [queue] = until(lambda: server.in_flight == 5 and broker.do("KEYS", "fanfold.*"))
    assert broker.do("LLEN", queue) == 15
    leaving.signal(signal.SIGTERM)
    until(lambda: "Warm shutdown" in leaving.out)
    server.release()
    leaving.wait(0)
    until(lambda: len(flower.tasks("SUCCESS")) == 5)
    fanfold.worker(broker)
    assert (running.wait(0).json, server.total) == (answers(items), 20)


def test_with_no_worker_the_run_says_so_and_waits(fanfold, server, broker):
    items = fanfold.items(3)
    fanfold.workflow(FAN_OUT)
    running = fanfold.start(*RUN, env={"FANFOLD_BROKER": broker.url})
    until(lambda: "No worker is listening" in running.err)
    until(lambda: "No worker" in (fanfold.status()["notice"] or ""))
    fanfold.worker(broker)
    assert running.wait(0).json == answers(items)
    assert broker.password.encode() not in fanfold.evidence() + running.err.encode()


@pytest.mark.parametrize("elsewhere", ["another project", "a copy"])
def test_a_worker_that_cannot_see_the_project_says_so(fanfold, server, broker, elsewhere):
    items = fanfold.items(3)
    fanfold.workflow(FAN_OUT)
    fanfold(*RUN, "--model", "echo")
    folder = fanfold.scratch / "elsewhere"
    shutil.copytree(fanfold.root, folder) if elsewhere == "a copy" else folder.mkdir()
    blind = fanfold.worker(broker, cwd=folder)
    running = fanfold.start(*RUN, "--broker", broker.url)
    until(lambda: "can't see this project's files" in running.err and "can't see" in blind.err)
    if elsewhere == "a copy":
        fanfold.worker(broker)
        assert running.wait(0).json == answers(items)
    else:
        assert "--project" in running.wait(1).err
        assert server.total == 0


def test_a_worker_may_mount_the_project_elsewhere(fanfold, server, broker):
    items = fanfold.items(3)
    fanfold.workflow(FAN_OUT)
    (fanfold.scratch / "mount").symlink_to(fanfold.root)
    fanfold.worker(broker, "--project", "mount", cwd=fanfold.scratch, env={"CELERY_BROKER_URL": "memory://"})
    assert fanfold(*RUN, "--broker", broker.url).json == answers(items)


class Flower:
    def __init__(self, fanfold, broker, *options):
        self.process = fanfold.start("flower", "--broker", broker.url, "--port", "0", *options)
        self.url = until(lambda: re.search(r"http://\S+", self.process.out))[0]
        login = f"fanfold:{fanfold.read('.fanfold/secrets/flower-password').strip()}"
        self.headers = {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}
        until(lambda: json.loads(self.get("/workers?json=1"))["data"])  # it hears the workers' events

    def get(self, path, data=None):
        with urllib.request.urlopen(urllib.request.Request(self.url + path, data, self.headers)) as response:
            return response.read().decode()

    def tasks(self, *states):
        return {name: task for name, task in json.loads(self.get("/api/tasks")).items() if task["state"] in states}


def test_flower_lists_every_call_and_nothing_private_passes_through_redis(fanfold, server, broker):
    def script(ask):
        leak = f"No good: {ask.prompt} with {ask.headers['Authorization']}"
        return Reply(leak, status=400) if ask.prompt.endswith("-7") else "private-answer"

    server.script = script
    fanfold.items([f"private-prompt-{n}" for n in range(60)])
    fanfold.workflow(FAN_OUT)
    worker = fanfold.worker(broker)
    flower, forgetful = Flower(fanfold, broker), Flower(fanfold, broker, "--max-tasks", "10")
    with closing(socket.create_connection(("127.0.0.1", broker.port))) as monitor:
        monitor.sendall(f"AUTH {broker.password}\r\nMONITOR\r\n".encode())
        done = fanfold(*RUN, "--broker", broker.url, code=1)
        until(lambda: len(flower.tasks("SUCCESS", "FAILURE")) == 60)
        # The first may only wait for the inspection that Flower began as it started.
        workers = [flower.get("/api/workers?refresh=1") for _ in range(2)][-1]
        broker.do("ECHO", "the-end")
        traffic = b""
        while b"the-end" not in traffic:
            traffic += monitor.recv(2**20)
    tasks = flower.tasks("SUCCESS", "FAILURE")
    until(lambda: len(json.loads(forgetful.get("/api/tasks"))) == 10)
    assert all(done.run_id in task["args"] and "label='work'" in task["args"] for task in tasks.values())
    [(failed, task)] = flower.tasks("FAILURE").items()
    assert "provider-rejected" in task["exception"]
    bodies = b"".join(map(base64.b64decode, re.findall(rb'body\\": \\"([\w+/=]+)', traffic)))
    assert b"task-succeeded" in bodies
    assert b"task_acks_late" in bodies
    seen = (traffic + bodies).decode() + json.dumps(tasks) + workers + flower.get(f"/task/{failed}") + worker.err
    assert not [secret for secret in ("private-", KEY, broker.password) if secret in seen]
    assert KEY.encode() not in fanfold.evidence() + done.err.encode()
    assert broker.password not in flower.get("/broker")
    assert "flower_events_total" in flower.get("/metrics")
    for path in ("/api/tasks", "/metrics", "/broker"):
        with pytest.raises(urllib.error.HTTPError, match="401") as refusal:
            urllib.request.urlopen(flower.url + path)
        refusal.value.close()


def test_revoking_in_flower_ends_that_call_running_or_queued(fanfold, server, broker):
    server.hold()
    fanfold.items(3)
    fanfold.workflow(FAN_OUT.replace('"work"))', '"work"), on_failure="collect")'))
    fanfold.worker(broker, "--slots", "2")
    flower = Flower(fanfold, broker)
    running = fanfold.start(*RUN, "--broker", broker.url)
    until(lambda: server.in_flight == 2 and len(flower.tasks("STARTED")) == 2)
    until(lambda: json.loads(flower.get("/api/workers?refresh=1")))
    inspected = f"/api/workers?refresh=1&workername={next(iter(flower.tasks('STARTED').values()))['worker']}"
    until(lambda: [len(worker.get("active", ())) for worker in json.loads(flower.get(inspected)).values()] == [2])
    until(lambda: [worker["active"] for worker in json.loads(flower.get("/workers?json=1"))["data"]] == [2])
    run_id = fanfold.status()["run_id"]
    for number in (3, 1):
        flower.get(f"/api/task/revoke/{run_id}.{number}?terminate=true", b"")
    until(lambda: len(flower.tasks("REVOKED")) == 2)
    until(lambda: server.in_flight == 1)
    server.release()
    assert [outcome["cause"] for outcome in running.wait(0).json] == ["revoked", None, "revoked"]
    assert server.total == 2


def test_up_is_private_serves_runs_heals_and_down_leaves_nothing(fanfold, server):
    items = fanfold.items(20)
    fanfold.workflow(FAN_OUT)
    fanfold("up", "--workers", "1")
    assert "already" in fanfold("up").out
    secret = fanfold.root / ".fanfold" / "secrets" / "broker-url"
    password = re.search(r":(\w+)@", secret.read_text())[1]
    assert {stat.S_IMODE(path.stat().st_mode) for path in secret.parent.iterdir()} == {0o600}
    assert not fanfold.find(password)
    sockets = [
        c for process in fanfold.processes() for c in process.net_connections() if c.status == psutil.CONN_LISTEN
    ]
    assert {listener.laddr.ip for listener in sockets} == {"127.0.0.1"}
    for process in fanfold.find("workers.cluster") + fanfold.find("redis-server 127"):
        process.kill()
    until(lambda: fanfold.find("redis-server 127") and fanfold.find("workers.cluster"))
    done = until(lambda: (done := fanfold(*RUN, code=None)).code != 2 and done)
    assert (done.json, "on the cluster" in done.err) == (answers(items), True)
    fanfold("down")
    until(lambda: not fanfold.processes())
    assert not list(secret.parent.iterdir())
    assert "embedded" in fanfold(*RUN).err


def test_a_killed_keeper_takes_its_cluster_with_it_and_runs_say_so(fanfold):
    fanfold("up", "--workers", "1")
    [keeper] = fanfold.find("fleet.keeper")
    keeper.kill()
    until(lambda: not fanfold.processes())
    assert "fanfold down" in fanfold("run", "live-smoke", "--model", "echo", code=2).err
    fanfold("down")
    fanfold("run", "live-smoke", "--model", "echo")
