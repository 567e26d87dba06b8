"""`fanfold doctor`'s checks of the broker, and of the shared folder as each worker sees it."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from urllib.parse import urlsplit

import redis

from evidence import probes
from evidence.documents import read_document, write_document
from evidence.errors import BrokerAway, FanfoldError
from evidence.files import exists_now
from evidence.probes import Probe, ProbeAnswer
from evidence.project import Project
from evidence.redaction import without_password
from evidence.versions import are_compatible, own_version
from evidence.workers import WorkerInfo, list_workers
from orchestrator.fleet.doctor import check_needs, other_version
from orchestrator.fleet.findings import Finding, disk_finding
from workers.cluster import connections, looks

_ANSWER_SECONDS = 10.0
_SKEW_SECONDS = 10.0
_MOUNT_REMEDY = "Mount the project there, and name that folder with the worker's --project."


def check_cluster(project: Project, url: str, probe: Probe) -> Iterator[Finding]:
    lacks: dict[str, dict[str, str]] = {}
    try:
        connections.check_reachable(url)
        yield from _check_broker(url)
        listening = sorted(looks.listening_workers(url))
        known = {info.name: info for info in list_workers(project) if info.alive}
        asked_at = time.time()
        answers = _ask(project, url, probe, [worker for worker in listening if worker in known])
        yield from _check_presence(listening, known)
        for worker, answer in answers.items():
            yield from _check_worker(known[worker], answer, asked_at)
            lacks.update({worker: answer.lacks} if answer else {})
    except (BrokerAway, redis.RedisError) as error:
        yield Finding("failure", "broker", f"A command failed: {str(error).rstrip('.')}.")
    except FanfoldError as problem:
        yield Finding("failure", "broker", str(problem))
    yield from check_needs(probe, lacks)


def _check_broker(url: str) -> Iterator[Finding]:
    with connections.connect(url) as client:
        facts = client.info()
    version, policy = str(facts.get("redis_version", "0")), facts.get("maxmemory_policy", "noeviction")
    yield Finding("ok", "broker", f"Redis {version} at {without_password(url)}.")
    if policy == "noeviction":
        yield Finding("ok", "eviction", "The policy is noeviction.")
    else:
        problem = f"The policy is {policy}, so Redis may drop queued calls, and runs would keep sending them again."
        yield Finding("failure", "eviction", f"{problem} Set maxmemory-policy to noeviction.")
    if not urlsplit(url).password:
        remedy = "Set requirepass, and put the password in the URL."
        yield Finding("warning", "broker", f"It has no password, so whoever reaches it can end calls. {remedy}")


def _ask(project: Project, url: str, probe: Probe, workers: list[str]) -> dict[str, ProbeAnswer | None]:
    name = secrets.token_hex(6)
    folder = probes.probe_folder(project, name)
    paths = {worker: folder / f"{worker}.json" for worker in workers}
    write_document(folder / "probe.json", probe)
    try:
        looks.hint_to_workers(url, workers, probes.HINT + name)
        deadline = time.monotonic() + _ANSWER_SECONDS
        while not all(map(exists_now, paths.values())) and time.monotonic() < deadline:
            time.sleep(0.05)
        return {
            worker: read_document(path, ProbeAnswer) if exists_now(path) else None for worker, path in paths.items()
        }
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _check_presence(listening: list[str], known: dict[str, WorkerInfo]) -> Iterator[Finding]:
    if not any(worker in known and not known[worker].draining for worker in listening):
        remedy = "Start one with `fanfold worker`, or `fanfold scale N`."
        yield Finding("failure", "workers", f"None takes this project's calls. {remedy}")
    for worker in listening:
        if worker not in known:
            problem = "It is on this broker, but can't see this project's files. It may be another project's."
            yield Finding("warning", f"worker {worker}", f"{problem} {_MOUNT_REMEDY}")
    for worker in sorted(known.keys() - listening):
        problem = "It sees this project, but isn't on this broker."
        yield Finding("warning", f"worker {worker}", f"{problem} Check its broker's URL, and its network.")


def _check_worker(info: WorkerInfo, answer: ProbeAnswer | None, asked_at: float) -> Iterator[Finding]:
    subject = f"worker {info.name}"
    if not are_compatible(info.version, own_version()):
        yield Finding("failure", subject, other_version(info.version))
    elif answer is None:
        problem = f"It didn't answer a new file in {info.root} within {_ANSWER_SECONDS:g} s."
        remedy = "Run it as the project's user, and on NFS mount with lookupcache=positive,actimeo=1."
        yield Finding("failure", subject, f"{problem} {remedy}")
    else:
        load = f"{info.in_flight} call(s) in {info.slots} + {info.process_slots} slots{', draining' * info.draining}"
        sight = f"It reads and writes the project at {info.root}."
        yield Finding("ok", subject, f"Fanfold {info.version}, queue {', '.join(info.queues)}, {load}. {sight}")
    if answer is None:
        return
    if (disk := disk_finding(subject, answer.free_bytes)).level != "ok":
        yield disk
    if not asked_at - _SKEW_SECONDS < answer.at < time.time() + _SKEW_SECONDS:
        problem = f"Its clock is {abs(answer.at - asked_at):,.0f} s off this machine's, so reports will mislead."
        yield Finding("warning", subject, f"{problem} Set both by NTP.")
    if answer.user_id != os.getuid():
        problem = f"It runs as user {answer.user_id} and this as {os.getuid()}, which may shut either out."
        yield Finding("warning", subject, f"{problem} Use one user id on every machine.")
