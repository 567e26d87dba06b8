"""`make test-hosts`: workers on hosts of the test's own making, each with a network stack and a mount of its own.

The make target gives this process fresh namespaces too, so the bridge and its addresses exist nowhere else.
"""

import json
import shlex
import signal
import socket
import subprocess
from collections import Counter

import pytest

from tests.fleet.compose import run_the_fleet, services
from tests.fleet.support import detach, lineage, live_workers
from tests.support.sandbox import FANFOLD, Running, until

HUB = "10.77.0.1"


def sh(script, *prefix):
    subprocess.run([*prefix, "sh", "-ec", script], check=True)


@pytest.fixture(scope="module", autouse=True)
def _network():
    interfaces = [name for _, name in socket.if_nameindex()]
    is_fresh = "lo" in interfaces and not subprocess.run(["ip", "-o", "address"], capture_output=True).stdout
    assert is_fresh, "Run these with `make test-hosts`, which gives them a network of their own."
    sh(f"ip link set lo up; ip link add hub type bridge; ip address add {HUB}/24 dev hub; ip link set hub up")


class Host:
    """It sees the project only at `mount`: the orchestrator's path to it is an empty folder there."""

    count = 0

    def __init__(self, fanfold, join):
        Host.count += 1
        self.name, self.mount = f"host{Host.count}", fanfold.scratch / f"mount-{Host.count}"
        self.mount.mkdir()
        hide = f"mount --bind {fanfold.root} {self.mount}; mount -t tmpfs none {fanfold.root}"
        boot = f"{hide}; hostname {self.name}; echo booted; exec sleep infinity"
        machine = Running(fanfold, ["unshare", "--net", "--mount", "--uts", "sh", "-ec", boot], cwd=fanfold.scratch)
        until(lambda: "booted" in machine.out)
        inside = ["nsenter", "--target", str(machine.process.pid), "--net", "--mount", "--uts"]
        sh(f"ip link add {self.name} type veth peer name wire netns {machine.process.pid}")
        sh(f"ip link set {self.name} master hub up")
        sh(f"ip link set lo up; ip address add 10.77.0.{10 + Host.count}/24 dev wire; ip link set wire up", *inside)
        words = [word.replace(str(fanfold.root), str(self.mount)) for word in join[1:]]
        self.worker = Running(fanfold, [*inside, FANFOLD, *words, "--process-slots", "2"], cwd=fanfold.scratch)
        until(lambda: "is ready" in self.worker.err)

    def plug(self, state):
        sh(f"ip link set {self.name} {state}")


@pytest.fixture
def hosts(fanfold):
    said = fanfold("up", "--workers", "0", "--listen", HUB).out
    [join] = [shlex.split(line) for line in said.splitlines() if "fanfold worker" in line]
    return Host(fanfold, join), Host(fanfold, join)


def test_a_host_that_is_cut_off_from_redis_and_comes_back_loses_nothing_and_repeats_no_effect(fanfold, hosts):
    cut, steady = hosts
    items = fanfold.items(60)
    fanfold.write(
        "effect.sh", 'echo "$1 $(hostname)" >> effects\nuntil [ -e "go-$(hostname)" ]; do sleep .05; done\necho $1'
    )
    fanfold.workflow("""
        async def send(item):
            return (await run.command(["sh", "effect.sh", item], label="send")).stdout.strip()
        return await run.pipeline(run.items(), send)
    """)

    def effects():
        return [line.split() for line in fanfold.read("effects").splitlines()]

    def by_host():
        return Counter(host for _, host in effects())

    def listening():
        found = fanfold("doctor", "--json", code=None).json["findings"]
        return sum(one["level"] == "ok" and "reads and writes" in one["text"] for one in found)

    assert listening() == 2
    run_id = detach(fanfold, "flow.py", "--items", "items.txt")
    until(lambda: by_host() == {cut.name: 2, steady.name: 2})
    cut.plug("down")
    fanfold.write(f"go-{cut.name}", "")  # its two effects end while it can tell nobody but the disk
    until(lambda: fanfold.status(run_id)["calls"]["completed"] == 2)
    until(lambda: "onnection to broker lost" in cut.worker.err)
    assert by_host()[cut.name] == 2

    cut.plug("up")
    until(lambda: by_host()[cut.name] > 2)
    fanfold.write(f"go-{steady.name}", "")
    assert fanfold("result", run_id, "--wait").json == items
    assert sorted(item for item, _ in effects()) == sorted(items)
    assert len(lineage(fanfold, run_id)) == 1
    assert {worker.root for worker in live_workers(fanfold)} == {str(host.mount) for host in hosts}
    fanfold("verify", run_id)

    steady.plug("down")
    until(lambda: "onnection to broker lost" in steady.worker.err)
    steady.worker.signal(signal.SIGTERM)
    steady.worker.wait(0)


def test_migrate_spreads_over_two_hosts_that_mount_the_project_elsewhere(fanfold, hosts):
    files = [f"src/{number}.txt" for number in range(8)]
    for path in files:
        fanfold.write(path, "old\n")
    # No change ends before both hosts have begun one. git must work in the worktree under each host's own mount.
    agent = """
        path=$(grep -o 'src/[0-9]*.txt' | head -1)
        met=$(git rev-parse --git-common-dir)/met
        mkdir -p "$met/$(hostname)"
        until [ "$(ls "$met" | wc -l)" = 2 ]; do sleep .05; done
        echo "new, by $(hostname)" > "$path"
        echo done
    """
    fanfold.write("agent.sh", agent)
    fanfold.write("fanfold.toml", 'model = "editor"\n[models.editor]\napi = "command"\ncommand = ["sh", "agent.sh"]\n')
    git = f"git -C {fanfold.root} -c user.name=t -c user.email=t@localhost"
    sh(f"{git} init --quiet; {git} add src agent.sh; {git} commit --quiet --message Base")
    plan = {"task": "Renew it", "check": "git status --short && grep -q new {path}", "tools": "all"}
    report = fanfold("run", "migrate", "--glob", "src/*.txt", "--input-json", json.dumps(plan)).json
    assert report["changed"] == files
    gathered = subprocess.run(f"{git} grep -h by {report['branch']} -- src", shell=True, capture_output=True, text=True)
    assert set(gathered.stdout.splitlines()) == {f"new, by {host.name}" for host in hosts}


def test_the_compose_services_run_with_nothing_in_them_changed(fanfold):
    names = fanfold.scratch / "hosts"
    names.write_text(f"127.0.0.1 localhost\n{HUB} redis\n")
    sh(f"mount --bind {names} /etc/hosts")
    try:
        run_the_fleet(fanfold, services())
    finally:
        sh("umount /etc/hosts")
