"""The rules of replay, one call at a time, with plain sets and no digests, logs or concurrency."""

from collections import Counter
from dataclasses import dataclass, field, replace

from tests.proofs.programs import Step


@dataclass(eq=False)
class Execution:
    answer: str
    failure: str | None
    exit_code: int
    changed_the_world: bool
    blamed: bool = False
    due_for_retry: bool = False


@dataclass(frozen=True)
class Call:
    branch: tuple
    request: str
    occurrence: int
    step: Step = field(compare=False)
    turn: int = field(compare=False)  # how often its branch had used its label
    history: frozenset = field(compare=False)

    @property
    def place(self):
        return self.branch, self.step.label, self.turn

    @property
    def point(self):
        return self.branch, self.history


@dataclass
class Branch:
    path: tuple = ()
    history: frozenset = frozenset()
    blocked: bool = False


class Failed(Exception):
    pass


class Unfinished(Exception):
    """The real run was cut off, or held, before this point."""


class Lineage:
    def __init__(self):
        self.records = {}  # by call: the call as it was made, and its newest execution
        self.answer_at = {}  # by place
        self.undisturbed = {}  # by place and by point: the calls recorded there that no other effect has followed
        self.homes = {}  # by an effect's request: the calls that it has been tried or kept as
        self.seen_to_move = {}  # by program: the effects that a run of it stopped at

    def unconfirmed(self):
        return [(call, execution) for call, execution in self.records.values() if execution.failure == "unconfirmed"]

    def record(self, call, execution, *, kept):
        self.records[call] = call, execution
        if not execution.failure:
            self.answer_at[call.place] = call, execution
        for where in (call.place, call.point) if call.step.kind != "agent" else ():
            others = set() if execution.changed_the_world and not kept else self.undisturbed.get(where, set())
            self.undisturbed[where] = others | {call}
        if execution.changed_the_world:
            self.homes.setdefault(call.request, set()).add(call)

    def forget(self, label):
        for index in (self.records, self.answer_at):
            for key in [key for key, (call, _) in index.items() if call.step.label == label]:
                del index[key]

    def reconcile(self, answer):
        for call, execution in self.unconfirmed():
            if answer is None:
                del self.records[call]
            else:
                execution.answer, execution.failure = answer, None
                self.answer_at[call.place] = call, execution

    def end_run(self):
        """Resuming a run that ended retries its failures."""
        for _, execution in [*self.records.values(), *self.answer_at.values()]:
            execution.due_for_retry |= execution.blamed or execution.failure not in (None, "unconfirmed")

    def is_displaced(self, call, where):
        return call not in self.undisturbed[where]


class SequentialRun:
    """How far each branch gets before a kill or a hold is a matter of timing, so `returned` tells it."""

    def __init__(self, lineage, behave, returned, keep):
        self.asked = Counter()
        self.may_be_in_flight = Counter()
        self.held = set()  # labels
        self._lineage = lineage
        self._behave = behave
        self._returned = returned
        self._keep = keep
        self._counts = Counter()
        self._retries = not lineage.unconfirmed()
        # Siblings are independent, so nothing that this run does changes what it may reuse.
        self._before = Lineage()
        for name, index in vars(lineage).items():
            setattr(self._before, name, {key: v.copy() if isinstance(v, set) else v for key, v in index.items()})

    def run(self, program):
        self._program = repr(program)
        return self._body(Branch(), program, (), (), None)

    def _body(self, branch, body, items, address, previous):
        values = []
        for node in body:
            for turn in range(node.times):
                perform = self._step if isinstance(node, Step) else self._group
                previous = perform(branch, node, items, (*address, f"{node.label}x{turn}"), previous)
                values.append(previous)
        return values

    def _group(self, parent, group, items, address, previous):
        at_fork, values, unfinished = replace(parent), [], False
        for index, (item, name) in enumerate(group.members):
            identity = group.known_by, index if group.known_by == "index" else name
            branch = replace(at_fork, path=(*parent.path, identity))
            try:
                values.append(self._body(branch, group.body, (*items, item), (*address, name), previous))
            except Failed:
                values.append("failed")
            except Unfinished:
                unfinished = True
            parent.history |= branch.history
            parent.blocked |= branch.blocked
        if unfinished:
            raise Unfinished
        if "failed" in values and not group.collect:
            raise Failed
        return values

    def _step(self, branch, step, items, address, previous):
        request = step.request(items, address, previous)
        occurrence, turn = (self._count(branch.path, name) for name in (request, step.label))
        execution = self._call(branch, Call(branch.path, request, occurrence, step, turn, branch.history), address)
        failure = execution.failure if execution else "unconfirmed"
        if not step.tolerated and (failure or execution.exit_code):
            if not failure and step.kind == "idempotent":
                execution.blamed = True
            raise Failed
        return f"failed: {failure}" if failure else execution.answer

    def _count(self, *what):
        self._counts[what] += 1
        return self._counts[what]

    def _call(self, branch, call, address):
        """None if an unconfirmed call before it blocks it."""
        action, execution = self._decide(call)
        if call.step.kind != "agent" and branch.blocked and action in ("ask", "hold"):
            action = "block"
        if action == "hold":
            self.held.add(call.step.label)
        if action == "hold" or address not in self._returned:
            self.may_be_in_flight[call.request] += action == "ask"
            raise Unfinished
        if action == "block":
            return None
        if action == "ask":
            execution = self._ask(call)
        if action == "keep":
            homes = self._lineage.homes.get(call.request, set())
            homes -= {home for home in homes if self._lineage.records.get(home, (None, None))[1] is execution}
        if action != "reuse":
            self._lineage.record(call, execution, kept=action == "keep")
        branch.history |= {execution}
        branch.blocked |= execution.failure == "unconfirmed"
        return execution

    def _ask(self, call):
        self.asked[call.request] += 1
        behaviour, kind = self._behave(call.request), call.step.kind
        if kind == "agent":
            return Execution(behaviour.answer, None if behaviour.fate == "answers" else "provider-rejected", 0, False)
        failures = {"fails": "command-not-started", "cut off": "unconfirmed" if kind == "effect" else "timeout"}
        fate = behaviour.fate
        return Execution(behaviour.answer, failures.get(fate), int(fate == "exits 1"), fate != "fails")

    def _decide(self, call):
        past, keep = self._before, call.step.label in self._keep
        made, execution = past.records.get(call, (None, None))
        standing_call, standing = past.answer_at.get(call.place, (None, None))
        retry = execution and execution.due_for_retry and self._retries
        if call.step.kind == "agent":
            if execution and not retry:
                return "reuse", execution
            return ("keep", standing) if keep and standing else ("ask", None)
        if execution and execution.failure == "unconfirmed":
            return "reuse", execution
        if not execution or (made.place == call.place and past.is_displaced(call, call.place)):
            if moved := self._done_in_another_branch(call):
                if not keep:
                    self._lineage.seen_to_move.setdefault(self._program, set()).add(moved)
                return ("keep", moved) if keep else ("hold", None)
            if standing in past.seen_to_move.get(self._program, ()):
                standing = None
            still_stands = standing and not past.is_displaced(standing_call, call.place)
            return ("keep", standing) if keep and still_stands else ("ask", None)
        if retry:
            return "ask", None
        if made.history == call.history and not past.is_displaced(call, call.point):
            return "reuse", execution
        if keep and not execution.failure:
            return "keep", execution
        return ("hold" if call.step.kind == "effect" and execution.changed_the_world else "ask"), None

    def _done_in_another_branch(self, call):
        if call.step.kind != "effect":
            return None
        homes = self._before.homes.get(call.request, set()) & self._before.records.keys() - {call}
        done = [execution for home in homes if not (execution := self._before.records[home][1]).failure]
        return done[0] if done else None
