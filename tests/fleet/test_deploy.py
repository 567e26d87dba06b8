"""compose.yaml and the systemd units, as far as they can be tried with no Docker engine and no systemd running."""

import json
import os
import shutil
import subprocess

import pytest

from orchestrator.cli.main import fanfold as commands
from tests.fleet.compose import PASSWORD, ROOT, run_the_fleet, services
from tests.support.sandbox import FANFOLD, free_port


def test_each_service_starts_is_healthy_serves_a_run_and_stops(fanfold):
    ports = {port: free_port() for port in ("6379", "5555", "8765")}
    run_the_fleet(fanfold, services({"0.0.0.0": "127.0.0.1", "@redis:": "@127.0.0.1:", **ports}))


def compose_command():
    for command in (["docker-compose"], ["docker", "compose"]):
        if shutil.which(command[0]) and not subprocess.run([*command, "version"], capture_output=True).returncode:
            return command
    return pytest.skip("needs Docker Compose's client")


def test_compose_reads_the_file_as_we_do_and_wants_a_password():
    command = [
        *compose_command(),
        "--env-file",
        os.devnull,
        "--file",
        ROOT / "compose.yaml",
        "config",
        "--format",
        "json",
    ]
    environment = {name: os.environ[name] for name in ("PATH", "HOME")}
    refused = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert refused.returncode and "REDIS_PASSWORD" in refused.stderr
    read = subprocess.run(command, env={**environment, "REDIS_PASSWORD": PASSWORD}, capture_output=True, check=True)
    theirs = json.loads(read.stdout.replace(b"$$", b"$"))["services"]
    for name, ours in services().items():
        assert (theirs[name]["command"], theirs[name]["healthcheck"]["test"]) == (
            ours["command"],
            ours["healthcheck"]["test"],
        )
        assert theirs[name]["environment"].items() >= ours["environment"].items()
        assert theirs[name]["user"].partition(":")[0] not in ("0", "root")
        assert {port["host_ip"] for port in theirs[name].get("ports", ())} <= {"127.0.0.1"}


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_the_units_verify_and_name_real_commands(tmp_path):
    for unit in (ROOT / "deploy" / "systemd").iterdir():
        text = unit.read_text()
        assert text.partition("ExecStart=")[2].split()[1] in commands.commands
        (tmp_path / unit.name).write_text(text.replace("/opt/fanfold/bin/fanfold", str(FANFOLD)))
    units = [str(path).replace("@.", "@1.") for path in tmp_path.iterdir()]
    verified = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert (len(units), verified.returncode, "fanfold" in verified.stderr) == (4, 0, False), verified.stderr
