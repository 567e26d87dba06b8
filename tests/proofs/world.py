"""Real runs, from `launch` down to the files, in simulated processes. The only module here that patches the product.

What is replaced: time, random ids, fsync, the heartbeat's thread, the broker, the model and the programs.
"""

import asyncio
import fcntl
import itertools
import os
import secrets
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from evidence import files
from evidence.project import Project
from evidence.pulse import BEAT_SECONDS, Pulse
from orchestrator.launch import controls, keeper, launch, life
from orchestrator.launch.options import Observer
from tests.proofs.broker import Broker, SimulatedDispatcher, SimulatedLink
from tests.proofs.outside import Outside
from tests.proofs.scheduler import Scheduler, current_process
from workers.worker import Worker

_EPOCH = 1_800_000_000
_HANG_SECONDS = 1500
_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


@contextmanager
def simulated_world(seed=0, *, cluster=False):
    with ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=_MEMORY))).resolve()
        world = World(root, stack.enter_context(Scheduler()), seed, cluster)
        world.install(stack.enter_context(pytest.MonkeyPatch.context()))
        stack.callback(world.end)
        yield world
        assert not world.scheduler.errors


class World:
    def __init__(self, root, scheduler, seed, cluster):
        self.project = Project(root)
        self.scheduler = scheduler
        self.broker = Broker(scheduler, seed) if cluster else None
        self.outside = Outside()
        # Faults go here. The first is called before and after a file is opened or synced.
        self.at_file_access = lambda process: None
        self.at_write = lambda process, data, write: write(data)
        self.synced = {}  # how many bytes of each file would outlast a power cut, by inode
        self.written_by = {}  # by inode
        self._pulses = {}  # each with its process
        self._endings = {}  # how to ask each process to end
        self._numbers = itertools.count(1)
        self._beat()

    def start(self, flow, **options):
        """A first run, or a resume if one has begun."""
        observer = Observer()
        resume = "last" if self.project.runs() else None
        given = {"project": self.project.root, "model": "echo", "resume": resume, "observer": observer, **options}
        process = self.scheduler.spawn(f"run-{next(self._numbers)}", lambda: launch(flow, **given))
        self._endings[process] = observer.stop.set
        return process

    def stop(self, process):
        self._endings[process]()

    def finish(self, process):
        """What it returned or raised. None if it was killed."""
        self.scheduler.wait(process, _HANG_SECONDS)
        assert process.gone, f"{process.name} hangs"
        if process.error:
            raise process.error
        return process.value

    def run(self, flow, **options):
        return self.finish(self.start(flow, **options))

    def reconcile(self, call, answer):
        """Retries if `answer` is None."""
        arguments = self.project, self.project.find_run("last"), call, answer
        return self.finish(self.scheduler.spawn("reconcile", lambda: controls.reconcile(*arguments)))

    def start_worker(self):
        name, ended = f"worker-{next(self._numbers)}", asyncio.Event()

        async def serve():
            pulse, complain = Pulse(self.project.worker_heartbeat(name)), self.scheduler.errors.append
            worker = Worker(self.project, name, SimulatedLink(self.broker, name), on_fault=complain, on_blind=complain)
            self.broker.workers[name] = process, worker
            await ended.wait()
            await worker.close()
            pulse.stop()

        def main():
            with asyncio.Runner(loop_factory=process.new_loop) as runner:
                runner.run(serve())

        process = self.scheduler.spawn(name, main)
        self._endings[process] = lambda: process.post(ended.set) if process.loop else ended.set()
        return process

    def kill(self, process, *, on_another_host=False):
        """On this host its locks fall at once. On another, it only goes silent."""
        for pulse, owner in self._pulses.items():
            if owner is process and not pulse._stopped.is_set() and not on_another_host:
                fcntl.flock(pulse._descriptor, fcntl.LOCK_UN)
        self.scheduler.kill(process)

    def end(self):
        """A thread can't really be killed, so the dead wake and leave, once nothing they do can matter."""
        self.at_file_access = lambda process: None
        self.at_write = lambda process, data, write: write(data)
        self.outside.at_effect = lambda: None
        self.scheduler.errors = []
        for process in self.scheduler.processes[1:]:
            process.frozen_until = 0.0
            self._endings.get(process, lambda: None)()
        for process in self.scheduler.processes[1:]:
            self.scheduler.wait(process, _HANG_SECONDS)

    def _beat(self):
        self.scheduler.after(BEAT_SECONDS, self._beat)
        for pulse, process in self._pulses.items():
            if not pulse._stopped.is_set() and not process.frozen:
                pulse._beat()

    def install(self, patch):
        scheduler = self.scheduler

        def replace(owner, name, stand_in):
            """Threads that other tests left behind keep the real one."""
            real = getattr(owner, name)
            patch.setattr(owner, name, lambda *a, **k: (stand_in if current_process() else real)(*a, **k))
            return real

        def accessing():
            if scheduler.running not in (None, scheduler.test):
                self.at_file_access(scheduler.running)

        def open_file(*arguments, **options):
            accessing()
            descriptor = real_open(*arguments, **options)
            accessing()
            return descriptor

        def sync(descriptor):
            accessing()
            status = os.fstat(descriptor)
            self.synced[status.st_ino] = status.st_size

        def write(descriptor, data):
            status = os.fstat(descriptor)
            self.written_by[status.st_ino] = scheduler.running
            if not status.st_size:
                self.synced[status.st_ino] = 0
            self.at_write(scheduler.running, data, lambda part: real_write(descriptor, part))

        def start_pulse(pulse, *arguments, **options):
            # Its thread isn't simulated, so no fault may come between its lock and its being known here.
            faults, self.at_file_access = self.at_file_access, lambda process: None
            real_start_pulse(pulse, *arguments, **options)
            self._pulses[pulse], self.at_file_access = current_process(), faults

        replace(time, "monotonic", lambda: scheduler.now)
        replace(time, "time", lambda: _EPOCH + scheduler.now)
        replace(time, "sleep", lambda seconds: current_process().sleep(seconds))
        real_gmtime = replace(time, "gmtime", lambda seconds=None: real_gmtime(seconds or time.time()))
        replace(secrets, "token_hex", lambda size=32: f"{next(self._numbers):0{2 * size}x}")
        real_open = replace(os, "open", open_file)
        replace(os, "fsync", sync)
        real_write = replace(files, "write_all", write)
        real_start_pulse = replace(Pulse, "__init__", start_pulse)
        patch.setattr(Pulse, "_keep_beating", lambda pulse: None)
        patch.setattr("workers.execute.converse", self.outside.model)
        patch.setattr("workers.agents.command.run_program", self.outside.program)
        patch.setattr(keeper, "uvloop", SimpleNamespace(new_event_loop=lambda: current_process().new_loop()))
        patch.setattr(life, "Keeper", _KeeperOnOneThread)
        if self.broker:
            patch.setattr(keeper.Keeper, "_dispatcher", lambda its: SimulatedDispatcher(self.broker, its._run.id))


class _KeeperOnOneThread(keeper.Keeper):
    def keep(self, opening):
        self._loop.call_later(0.3, self._keep_ticking)  # out of step with the sweeps and with the tests' calls
        self._run_engine(opening)
        return self._result(self._conclusion.result())

    def _keep_ticking(self):
        self._loop.call_later(0.5, self._keep_ticking)
        self._tick()
