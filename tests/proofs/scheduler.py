"""Simulated processes on a virtual clock.

Each is a thread, and only one runs at a time, until it waits. So a process can be frozen or killed between any two
lines: it just gets no turn. The test's own thread is one of them.
"""

import asyncio
import heapq
import itertools
import math
import selectors
import threading

_here = threading.local()


def current_process():
    """None on a thread that isn't simulated."""
    return getattr(_here, "process", None)


class Process:
    def __init__(self, scheduler, name):
        self.scheduler = scheduler
        self.name = name
        self.loop = None
        self.wakes_at = scheduler.now
        self.frozen_until = 0.0
        self.done = False
        self.value = self.error = None
        self.awaited_by = None
        self.turn = threading.Lock()
        self.turn.acquire()

    @property
    def ready_at(self):
        return max(self.wakes_at, self.frozen_until)

    @property
    def frozen(self):
        return self.frozen_until > self.scheduler.now

    @property
    def gone(self):
        return self.done or self.frozen_until == math.inf

    def sleep(self, seconds):
        self.wakes_at = self.scheduler.now + seconds
        self.scheduler.hand_over(self)

    def freeze(self, seconds):
        self.frozen_until = max(self.frozen_until, self.scheduler.now + seconds)
        if self.scheduler.running is self:
            self.sleep(0)

    def post(self, callback, *arguments):
        """A message for its event loop."""
        if not self.gone and self.loop and not self.loop.is_closed():
            self.loop.call_soon(callback, *arguments)
            self.wakes_at = self.scheduler.now

    def new_loop(self):
        self.loop = asyncio.SelectorEventLoop(_SleepingSelector(self))
        self.loop.set_exception_handler(lambda _, context: self.scheduler.errors.append(context))
        return self.loop


class _SleepingSelector(selectors.SelectSelector):
    def __init__(self, process):
        super().__init__()
        self._process = process

    def select(self, timeout=None):
        if timeout != 0:
            self._process.sleep(math.inf if timeout is None else timeout)
        return []


class Scheduler:
    def __init__(self):
        self.now = 100.0
        self.errors = []  # that nobody caught
        self.test = self.running = Process(self, "test")
        self.processes = [self.test]
        self._events = []
        self._order = itertools.count()

    def __enter__(self):
        _here.process = self.test
        return self

    def __exit__(self, *_):
        _here.process = None

    def after(self, seconds, event, *arguments):
        """Events happen between turns."""
        heapq.heappush(self._events, (self.now + seconds, next(self._order), event, arguments))

    def spawn(self, name, main):
        process = Process(self, name)
        self.processes.append(process)
        threading.Thread(target=self._live, args=(process, main), name=name, daemon=True).start()
        return process

    def wait(self, process, seconds):
        """Until the process is gone, or the time is up."""
        if not process.gone:
            process.awaited_by = self.test
            self.test.sleep(seconds)
            process.awaited_by = None

    def kill(self, process):
        self._wake_waiter(process)
        process.freeze(math.inf)

    def _wake_waiter(self, process):
        if process.awaited_by:
            process.awaited_by.wakes_at = self.now

    def _live(self, process, main):
        _here.process = process
        process.turn.acquire()
        try:
            process.value = main()
        except BaseException as error:
            process.error = error
        process.done = True
        self.processes.remove(process)
        self._wake_waiter(process)
        self.hand_over(process)

    def hand_over(self, process):
        self.running = None
        while True:
            following = min(self.processes, key=lambda candidate: max(candidate.ready_at, self.now))
            if not self._events or self._events[0][0] > following.ready_at:
                break
            self.now, _, event, arguments = heapq.heappop(self._events)
            try:
                event(*arguments)
            except Exception as error:  # raised here, it would land in whichever process ran last
                self.errors.append(error)
        self.now, self.running = max(self.now, following.ready_at), following
        if following is not process:
            following.turn.release()
            if not process.done:
                process.turn.acquire()
