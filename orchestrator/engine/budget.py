"""Holds a lineage to its caps on cost, tokens and agents: reserve before spending, and settle afterwards."""

import asyncio
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from evidence.documents import Caps
from evidence.lineage import Past
from evidence.records import Abandoned, Call, Charged, Settled, Surplus, Usage
from orchestrator.engine.spec import CallSpec

Pricing = Callable[[str, int, int], float | None]


class Charge(NamedTuple):
    tokens: int = 0
    cost: float = 0.0

    def plus(self, other: "Charge", times: int = 1) -> "Charge":
        return Charge(self.tokens + times * other.tokens, self.cost + times * other.cost)


@dataclass(slots=True)
class _Account:
    spent: Charge
    reserved: Charge | None = None  # for the request in flight


class Budget:
    """`on_reached` hears the name of the cap that ends the run, and what it would have had to be."""

    def __init__(
        self, caps: Caps, pricing: Pricing, record: Callable[[Charged], None], on_reached: Callable[[str, float], None]
    ) -> None:
        self.spent = Charge()
        self.agents = 0
        self._caps = caps
        self._pricing = pricing
        self._record = record
        self._on_reached = on_reached
        self._accounts: dict[str, _Account] = {}  # of executions that may yet report
        self._reserved = Charge()
        self._reservations = 0
        self._waiters: deque[tuple[str, Charge, asyncio.Future[bool]]] = deque()
        self._shut = False

    def inherit(self, past: Past) -> None:
        charges: dict[str, Charge] = {}
        measured: dict[str, Charge] = {}
        given_up: dict[str, Call] = {}
        agents = {e.id for e in past.executions.values() if e.call.is_agent}
        for record in past.records:
            if isinstance(record, Charged):
                charges[record.execution] = Charge(record.tokens, record.cost)
            elif isinstance(record, Settled) and record.call.is_agent and record.origin in ("executed", "adopted"):
                measured[record.execution] = self.charge(record.call, record.outcome.usage)
                if record.outcome.cause != "cancelled" or record.outcome.usage not in (None, Usage()):
                    agents.add(record.execution)
            elif isinstance(record, Surplus) and record.usage:
                measured[record.execution] = self.charge(given_up.get(record.execution), record.usage)
            elif isinstance(record, Abandoned) and record.worker_lost and record.call.is_agent:
                agents.add(record.execution)
                given_up[record.execution] = record.call
        self.agents = len(agents)
        for execution, charge in (measured | charges).items():
            unclosed = past.executions.get(execution)
            if unclosed and unclosed.state == "open":
                self._hold(execution, charge)
            else:
                self.spent = self.spent.plus(charge)
                if unclosed:
                    self._accounts[execution] = _Account(charge)

    def charge(self, call: Call | CallSpec | None, *usages: Usage | None) -> Charge:
        total = Charge()
        for usage in filter(None, usages):
            cost = usage.cost
            if cost is None and call and call.model:
                cost = self._pricing(call.model[0], usage.input_tokens, usage.output_tokens)
            total = total.plus(Charge(usage.tokens, cost or 0.0))
        return total

    def require_room_for(self, agents: int) -> bool:
        """For calls that haven't begun. A refusal ends the run."""
        too_many = self._caps.max_agents is not None and self.agents + agents > self._caps.max_agents
        if name := self.soft_cap_reached() or ("max_agents" if too_many else None):
            self._on_reached(name, 0)
        return name is None

    def require_room_to_reserve(self, most: Charge) -> bool:
        """With nothing else in flight. A refusal ends the run."""
        needed = self.spent.plus(most)
        if passed := self._passed_by(needed):
            self._on_reached(passed, float(f"{needed.cost:.2g}") if passed == "max_cost" else needed.tokens)
        return passed is None

    def soft_cap_reached(self) -> str | None:
        caps = self._caps
        if caps.soft_max_cost is not None and self.spent.cost >= caps.soft_max_cost:
            return "soft_max_cost"
        return "soft_max_tokens" if caps.soft_max_tokens and self.spent.tokens >= caps.soft_max_tokens else None

    async def reserve(self, execution: str, most: Charge, *, first: bool = False) -> bool:
        """Waits while requests in flight may yet leave room. False if the run is ending."""
        granted: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        (self._waiters.appendleft if first else self._waiters.append)((execution, most, granted))
        self._serve()
        return await granted

    def settle(self, execution: str, spent: Charge | None, *, final: bool) -> None:
        """`spent` is its total so far. None for one that was lost: all that it had reserved counts."""
        account = self._accounts.setdefault(execution, _Account(Charge()))
        if spent is None:
            spent = account.spent.plus(account.reserved or Charge())
        if account.reserved is not None:
            self._reservations -= 1
            self._reserved = self._reserved.plus(account.reserved, -1) if self._reservations else Charge()
        if account.reserved is not None or spent != account.spent:
            self._record(Charged(execution, *spent))
        self.spent = self.spent.plus(spent).plus(account.spent, -1)
        account.spent, account.reserved = spent, None
        if final:
            del self._accounts[execution]
        self._serve()

    def shut(self) -> None:
        self._shut = True
        while self._waiters:
            _, _, granted = self._waiters.pop()
            if not granted.done():
                granted.set_result(False)

    def _serve(self) -> None:
        while self._waiters and not self._shut:
            execution, most, granted = self._waiters[0]
            if not granted.done():
                if self._passed_by(self.spent.plus(self._reserved).plus(most)):
                    if not self._reservations:
                        self.require_room_to_reserve(most)
                    break
                account = self._hold(execution, most)
                self._record(Charged(execution, *account.spent.plus(most)))
                granted.set_result(True)
            self._waiters.popleft()
        if self._shut:
            self.shut()

    def _hold(self, execution: str, most: Charge) -> _Account:
        account = self._accounts.setdefault(execution, _Account(Charge()))
        account.reserved = most
        self._reserved = self._reserved.plus(most)
        self._reservations += 1
        return account

    def _passed_by(self, total: Charge) -> str | None:
        if self._caps.max_cost is not None and total.cost > self._caps.max_cost:
            return "max_cost"
        return "max_tokens" if self._caps.max_tokens is not None and total.tokens > self._caps.max_tokens else None
