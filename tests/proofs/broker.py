"""A stand-in for Redis, with the tickets of `workers.cluster.keys`, that loses, delays and doubles what it carries."""

import asyncio
import random
from collections import Counter
from dataclasses import dataclass

from evidence.errors import BrokerAway
from tests.proofs.scheduler import current_process
from workers.cluster.keys import TICKET_SECONDS
from workers.job import Job

_LATENCY = 0.001


@dataclass(frozen=True)
class Weather:
    """The chance of each fault, for each message."""

    lost: float = 0.0
    late: float = 0.0
    doubled: float = 0.0
    # A claim leaves its ticket behind, as if Redis were a virtual machine put back to a snapshot.
    forgotten_claim: float = 0.0


class Broker:
    def __init__(self, scheduler, seed):
        self.weather = Weather()
        self.workers = {}  # by name: its process and its Worker
        self.runs = {}  # by id: its process and what hears its notices
        self.queue = Counter()
        self._scheduler = scheduler
        self._seed = seed
        self._dice = {}
        self._tickets = {}  # by run id: when they expire, and the executions
        self._away_until = 0.0

    @property
    def away(self):
        return self._scheduler.now < self._away_until

    def restart(self, seconds):
        self._away_until = self._scheduler.now + seconds
        self._tickets.clear()
        self.queue.clear()

    def dice(self, channel):
        """One for each channel, since the product visits channels in the order of a set."""
        if channel not in self._dice:
            self._dice[channel] = random.Random(f"{self._seed} {channel}")
        return self._dice[channel]

    def delay(self, channel):
        dice = self.dice(channel)
        late = dice.random() < self.weather.late
        return dice.uniform(0, dice.choice([0.3, 3, 15])) if late else _LATENCY * (1 + dice.random())

    def carry(self, channel, deliver, *arguments):
        """Returns how many copies will arrive."""
        dice = self.dice(channel)
        copies = 0 if self.away or dice.random() < self.weather.lost else 1 + (dice.random() < self.weather.doubled)
        for _ in range(copies):
            self._scheduler.after(self.delay(channel), deliver, *arguments)
        return copies

    async def ask(self, channel, command):
        """A command whose reply is lost has still been carried out."""
        await asyncio.sleep(self.delay(channel))
        if self.away:
            raise BrokerAway("Connection refused")
        reply = command()
        await asyncio.sleep(self.delay(channel))
        if self.dice(channel).random() < self.weather.lost:
            raise BrokerAway("Connection reset")
        return reply

    def tickets(self, run_id, *, renew=False):
        expiry, tickets = self._tickets.get(run_id, (0.0, None))
        if expiry <= self._scheduler.now:
            tickets = set()
        if renew:
            self._tickets[run_id] = self._scheduler.now + TICKET_SECONDS, tickets
        return tickets

    def listening(self):
        return [name for name, (process, _) in self.workers.items() if not process.gone]

    def publish(self, reference):
        self.queue[reference.execution] += self.carry("tasks", self._hand_out, reference)

    def _hand_out(self, reference):
        if not self.queue[reference.execution]:
            return
        if names := self.listening():
            self.queue[reference.execution] -= 1
            process, worker = self.workers[self.dice("tasks").choice(names)]
            process.post(worker.take, [Job(reference, lambda outcome: None)])
        else:
            self._scheduler.after(0.5, self._hand_out, reference)


class SimulatedDispatcher:
    def __init__(self, broker, run_id):
        self._broker = broker
        self._run_id = run_id

    async def open(self, on_notice):
        self._broker.runs[self._run_id] = current_process(), on_notice

    def send(self, executions):
        if not self._broker.away:
            for reference, *_ in executions:
                self._broker.tickets(self._run_id, renew=True).add(reference.execution)
                self._broker.publish(reference)

    def nudge(self, worker, *, stranger=False):
        process, listener = self._broker.workers[worker]
        self._broker.carry(f"to {worker}", process.post, listener.read_orders, self._run_id)

    async def survey(self):
        def renew_and_list():
            self._broker.tickets(self._run_id, renew=True)
            return self._broker.listening()

        return await self._broker.ask(self._run_id, renew_and_list)

    async def unserved(self, queues):
        return []

    async def queued(self):
        return await self._broker.ask(self._run_id, lambda: set(+self._broker.queue))

    async def withdraw(self, executions):
        await self._broker.ask(self._run_id, lambda: self._broker.tickets(self._run_id).difference_update(executions))

    async def close(self):
        del self._broker.runs[self._run_id]


class SimulatedLink:
    def __init__(self, broker, worker):
        self._broker = broker
        self._channel = f"claims of {worker}"

    async def claim(self, run_id, executions):
        try:
            return await self._broker.ask(self._channel, lambda: [self._take(run_id, name) for name in executions])
        except BrokerAway:
            return [False] * len(executions)

    def _take(self, run_id, execution):
        tickets = self._broker.tickets(run_id)
        taken = execution in tickets
        if self._broker.dice(self._channel).random() >= self._broker.weather.forgotten_claim:
            tickets.discard(execution)
        return taken

    def notify(self, run_id, worker):
        if run_id in self._broker.runs:
            process, on_notice = self._broker.runs[run_id]
            self._broker.carry(f"from {worker} to {run_id}", process.post, on_notice, worker)
