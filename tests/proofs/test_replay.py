"""For random graphs, timings, failures and edits, a resume agrees with the sequential reference."""

import random
from collections import Counter
from dataclasses import dataclass
from typing import Literal

import pytest
from hypothesis import HealthCheck, event, given, note, settings
from hypothesis import strategies as st
from hypothesis.configuration import set_hypothesis_home_dir

from evidence.errors import Refused
from evidence.queries.verify import verify
from tests.proofs import EFFORT
from tests.proofs.outside import Behaviour
from tests.proofs.programs import Interpreter, draw_program, edit
from tests.proofs.reference import Failed, Lineage, SequentialRun, Unfinished
from tests.proofs.world import simulated_world

set_hypothesis_home_dir(".pytest_cache/hypothesis")  # it keeps caches even with no database

_TICK = 0.125  # a power of two, so that sums of ticks are exact


@dataclass(frozen=True)
class Attempt:
    """What the person does before one run of the lineage, and how that run goes."""

    change: Literal["none", "edit", "revert"]
    flag: Literal["none", "keep", "fresh"]  # for the held labels, or else for any one
    reconciles: Literal["no", "retry", "answer"]
    failure_rate: float
    concurrency: int
    ending: Literal["natural", "kill", "stop"]
    seed: int

    @property
    def interrupted_after(self):
        return (self.seed % 12 + 0.5) * _TICK


attempts = st.builds(
    Attempt,
    change=st.sampled_from(["none", "edit", "revert"]),
    flag=st.sampled_from(["none", "keep", "fresh"]),
    reconciles=st.sampled_from(["retry", "answer", "no"]),
    failure_rate=st.sampled_from([0, 0.1, 0.3]),
    concurrency=st.sampled_from([32, 2, 1]),
    ending=st.sampled_from(["natural", "natural", "natural", "kill", "stop"]),
    seed=st.integers(0, 2**16),
)


class Story:
    """One lineage, lived twice: by Fanfold and by the reference."""

    def __init__(self, world, program):
        self._world = world
        self._programs = [program]
        self._lineage = Lineage()
        self._held = set()
        self._still_keeping = []

    def live(self, number, attempt):
        dice = random.Random(attempt.seed)
        if self._lineage.unconfirmed() and attempt.reconciles != "no":
            answer = "by hand" if attempt.reconciles == "answer" else None
            self._world.reconcile(None, answer)
            self._lineage.reconcile(answer)
        program = self._programs[-1]
        if number and attempt.change == "edit":
            program = edit(program, dice, f"new{number}")
        elif attempt.change == "revert":
            program = next((earlier for earlier in self._programs[::-1] if earlier != program), program)
        known = sorted({call.step.label for call in self._lineage.records})
        labels = sorted(self._held) or dice.sample(known, min(len(known), dice.randint(0, 1)))
        flags = {attempt.flag: labels} if attempt.flag != "none" and labels else {}
        if self._lineage.unconfirmed() and (program != self._programs[-1] or "fresh" in flags):
            with pytest.raises(Refused, match="unconfirmed"):
                self._world.run(Interpreter(program, None).as_workflow(), input=repr(program), **flags)
            program, flags = self._programs[-1], {}
        note(f"Run {number}, with {flags}: {program}")
        if program != self._programs[-1] or "fresh" in flags:
            self._still_keeping = []
        self._programs.append(program)
        self._compare(program, flags, number, attempt)

    def _compare(self, program, flags, number, attempt):
        def behave(request):
            dice = random.Random(f"{attempt.seed} {request}")
            fate = dice.choice(["fails", "exits 1", "cut off"]) if dice.random() < attempt.failure_rate else "answers"
            seconds = dice.randint(0, 3) * _TICK
            # What an interruption does to an effect in flight, or to a last-moment answer, is for the other proofs.
            if attempt.ending != "natural" and not request.startswith("agent"):
                seconds = 0
            elif attempt.ending != "natural" and clock.now + seconds > started_at + attempt.interrupted_after:
                seconds = 60
            return Behaviour(f"{request} #{number}", seconds, fate)

        outside, clock = self._world.outside, self._world.scheduler
        started_at = clock.now
        outside.behave, outside.asked, outside.ended = behave, Counter(), Counter()
        interpreter = Interpreter(program, lambda at: random.Random(f"{attempt.seed} {at}").randint(0, 2) * _TICK)
        result = self._run_for_real(interpreter.as_workflow(), attempt, input=repr(program), **flags)
        note(f"It asked {dict(outside.asked)}, and gave {result and (result.result or result.error)}")

        for label in flags.get("fresh", ()):
            self._lineage.forget(label)
        keep = [*self._still_keeping, *flags.get("keep", ())]
        self._still_keeping = [] if result and result.status == "completed" else keep
        reference = SequentialRun(self._lineage, behave, interpreter.returned, keep)
        try:
            expected = "completed", reference.run(program)
        except Failed:
            expected = "failed", None
        except Unfinished:
            expected = "held" if reference.held else "unfinished", None
        if expected[0] == "completed" and self._lineage.unconfirmed():
            expected = "failed", expected[1]
        self._held = reference.held
        event(f"a resume that is {expected[0]}" if number else "a first run")

        wrongly_reused = reference.asked - outside.ended
        wrongly_asked = outside.asked - reference.asked - reference.may_be_in_flight
        assert not wrongly_reused and not wrongly_asked, (wrongly_reused, wrongly_asked)
        if result:
            self._lineage.end_run()
        gave_up_on_the_model = result and result.failure and result.failure.stage == "calls"
        if result and result.status != "cancelled" and not gave_up_on_the_model:
            held = result.failure and result.failure.cause == "effect-would-repeat"
            assert ("held" if held else result.status, result.result) == expected
            assert outside.asked == reference.asked

    def _run_for_real(self, flow, attempt, **options):
        """None if it was killed."""
        world = self._world
        run = world.start(flow, concurrency=attempt.concurrency, **options)
        if attempt.ending != "natural":
            world.scheduler.wait(run, attempt.interrupted_after)
            if not run.gone:
                (world.kill if attempt.ending == "kill" else world.stop)(run)
        return world.finish(run)


@pytest.mark.timeout(600 * EFFORT)
@settings(
    max_examples=60 * EFFORT, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(
    program=st.integers(0, 2**16).map(random.Random).map(draw_program), runs=st.lists(attempts, min_size=4, max_size=8)
)
def test_a_resume_agrees_with_the_reference(program, runs):
    with simulated_world() as world:
        story = Story(world, program)
        for number, attempt in enumerate(runs):
            story.live(number, attempt)
        assert not verify(world.project.find_run("last")).problems
