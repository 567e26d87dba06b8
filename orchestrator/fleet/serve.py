"""`fanfold serve`: begins detached runs, and resumes those that were interrupted.

Each try is a process of its own, so one workflow's crash or memory is no other's. The server keeps nothing that
isn't on disk. `fanfold up` starts one with `PROJECT`, and the broker's URL as the first line of its input.
"""

import logging
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from evidence.documents import Failure, write_document
from evidence.error_log import log_failure
from evidence.errors import FanfoldError
from evidence.files import names_in
from evidence.lease import SILENCE_SECONDS
from evidence.project import Project
from evidence.pulse import DEAD, Pulse, Watch, remove_if_dead
from evidence.redaction import without_password
from evidence.run_folder import RunFolder
from evidence.submissions import Reason, Server, Submission, Try, servers_folder, submissions_folder
from evidence.versions import own_version
from orchestrator.fleet import restarts
from orchestrator.fleet.standing import DRAIN_SECONDS
from orchestrator.fleet.tries import died_unbegun, start_try
from workers.lifeline import terminate_when_input_ends
from workers.worker import new_worker_id

logger = logging.getLogger("fanfold.serve")

_LOOK_SECONDS = 0.2
_PARTING_SECONDS = DRAIN_SECONDS + 5


@dataclass
class OwnTry:
    number: int
    process: subprocess.Popen[bytes]
    ended_at: float | None = None


class Serving:
    def __init__(self, project: Project, broker: str | None) -> None:
        """With no `broker`, each run's own options and the project's settings say where its calls execute."""
        self._project = project
        self._broker = broker
        self._server = Server(new_worker_id(), socket.gethostname(), own_version(), broker and without_password(broker))
        self._own: dict[str, OwnTry] = {}
        self._watches: dict[str, Watch] = {}
        self._closed: set[str] = set()
        self._complaints: dict[str, str] = {}
        self._ending = False

    def run(self) -> None:
        """Until SIGTERM or Ctrl-C. Its runs are then interrupted, and the next server resumes them."""
        logging.basicConfig(format="%(asctime)s %(message)s", level=logging.INFO)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._end)
        self._project.prepare()
        self._forget_dead_servers()
        description = servers_folder(self._project) / f"{self._server.name}.json"
        pulse = Pulse(description.with_suffix(".beat"))
        try:
            write_document(description, self._server)
            broker = self._server.broker or "none"
            logger.info("Server %s is ready: project %s, broker %s", self._server.name, self._project.root, broker)
            while not self._ending:
                self._look()
                time.sleep(_LOOK_SECONDS)
        finally:
            description.unlink(missing_ok=True)
            pulse.stop()
            self._suspend_runs()

    def _end(self, number: int, _: object) -> None:
        if self._ending and number == signal.SIGINT:  # a second Ctrl-C doesn't wait for calls in flight
            for own in self._own.values():
                own.process.kill()
        self._ending = True

    def _forget_dead_servers(self) -> None:
        for path in servers_folder(self._project).glob("*.json"):
            remove_if_dead(path.with_suffix(".beat"))
            if not path.with_suffix(".beat").exists():
                path.unlink(missing_ok=True)

    def _look(self) -> None:
        names = set(names_in(submissions_folder(self._project)))
        self._closed &= names
        for name in sorted(names - self._closed):
            try:
                self._tend(Submission(self._project, name))
            except (FanfoldError, OSError) as problem:  # one damaged run must not hold up the others
                self._complain(name, str(problem))

    def _complain(self, submission: str, problem: str) -> None:
        if self._complaints.get(submission) != problem:
            self._complaints[submission] = problem
            logger.warning("Run %s has to wait. %s", submission, problem)

    def _tend(self, submission: Submission) -> None:
        own = self._own.get(submission.id)
        if not submission.order_path.exists() or (own and not self._has_ended(submission, own)):
            return
        if reason := submission.closed():
            self._forget(submission, reason)
        elif not (tries := submission.tries()):
            if self._server.can_begin(submission):
                self._start(submission, 0)
        elif self._is_over(submission, tries[-1]):
            self._resume_or_close(submission, tries, own)

    def _has_ended(self, submission: Submission, own: OwnTry) -> bool:
        if own.ended_at is None and own.process.poll() is not None:
            if own.process.returncode:  # if it died before its claim, it must still count as a crash
                submission.claim(own.number, Try("", "none.beat"))
            own.ended_at = time.monotonic()
            _cut_lifeline(own.process)
        return own.ended_at is not None

    def _is_over(self, submission: Submission, last: Try) -> bool:
        watch = self._watches.get(submission.id)
        if watch is None or watch.path.name != last.heartbeat:
            watch = self._watches[submission.id] = Watch(submission.path / last.heartbeat)
        silence = watch.silence(time.monotonic())
        return silence == DEAD or (silence >= SILENCE_SECONDS and not watch.process_exists)

    def _resume_or_close(self, submission: Submission, tries: list[Try], own: OwnTry | None) -> None:
        if not submission.has_begun():
            return submission.close(died_unbegun(submission))
        runs = submission.run.lineage()
        progressed = {run.id for run in runs if run.has_decided("settled")}
        ends = [restarts.TryEnd(submission.excuse_of(n), one.run_id in progressed) for n, one in enumerate(tries)]
        if reason := self._why_not_resume(submission, runs[-1], tries, ends):
            return submission.close(reason)
        if (excuse := ends[-1].excuse) and excuse.code != "suspended":
            self._complain(submission.id, excuse.message)
        # A server that has just started doesn't wait: it may have been started to mend the cause.
        if not (own and own.ended_at) or time.monotonic() - own.ended_at >= restarts.seconds_to_wait(ends):
            self._start(submission, len(tries))
        return None

    def _why_not_resume(
        self, submission: Submission, newest: RunFolder, tries: list[Try], ends: list[restarts.TryEnd]
    ) -> Reason | None:
        """A change of its source is found by the try, which loads it."""
        if newest.id not in [one.run_id for one in tries]:
            return Reason("taken-over", f"Run {newest.id} has resumed it.")
        if result := newest.ending():
            return Reason("ended", f"Run {newest.id} ended as {result.status}.")
        if newest.stop_requested():
            return Reason("stopped", f"Run {newest.id} was stopped.")
        if not restarts.has_crashed_too_often(ends):
            return None
        message = f"It keeps crashing, so it isn't resumed again. Its output is in {submission.output}"
        failure = Failure("serve", "keeps-crashing", message, str(newest.path), f"fanfold run --resume {newest.id}")
        log_failure(self._project, newest.id, failure)
        return Reason(failure.cause, message)

    def _start(self, submission: Submission, number: int) -> None:
        logger.info("Run %s %s.", submission.id, "resumes" if number else "begins")
        process = start_try(self._project, submission, number, self._broker, tethered=True)
        self._own[submission.id] = OwnTry(number, process)

    def _forget(self, submission: Submission, reason: Reason) -> None:
        self._closed.add(submission.id)
        self._complaints.pop(submission.id, None)
        if any([self._own.pop(submission.id, None), self._watches.pop(submission.id, None)]):
            logger.info("Done with run %s. %s", submission.id, reason.message)

    def _suspend_runs(self) -> None:
        for own in self._own.values():
            own.process.terminate()
        deadline = time.monotonic() + _PARTING_SECONDS
        for own in self._own.values():
            with suppress(subprocess.TimeoutExpired):
                own.process.wait(max(deadline - time.monotonic(), 0))
            own.process.kill()
            own.process.wait()
            _cut_lifeline(own.process)


def _cut_lifeline(process: subprocess.Popen[bytes]) -> None:
    if process.stdin:
        process.stdin.close()


if __name__ == "__main__":
    _url = sys.stdin.readline().strip()
    terminate_when_input_ends()
    Serving(Project(Path(sys.argv[1])), _url).run()
