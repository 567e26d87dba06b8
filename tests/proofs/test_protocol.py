"""The execution protocol under seeded faults: real runs and workers, on a broker and hosts that can't be trusted."""

import random

import pytest

from evidence.errors import Displaced, Refused
from orchestrator.engine import recovery
from tests.proofs import EFFORT
from tests.proofs.broker import Weather
from tests.proofs.mailing import assert_no_effect_twice, assert_true_ending, mailing, reconcile_truthfully
from tests.proofs.outside import Behaviour
from tests.proofs.world import simulated_world

ITEMS = ["ann", "bob", "cy", "di"]
SEEDS = range(80 * EFFORT)
STORM_SECONDS = 120
# On each side of every patience: 6 s for a worker, 10 s for tickets, 20 s for a lease and 30 s for an effect.
FREEZES = [0.7, 3, 8, 12, 25, 40]
WEATHERS = [
    Weather(lost=0.1, late=0.1, doubled=0.6, forgotten_claim=0.6),
    Weather(lost=0.1, late=0.1, doubled=0.1),
    Weather(lost=0.3, late=0.3, doubled=0.3),
    Weather(),
]
EXCUSES = ("unconfirmed", "cancelled", "displaced", "worker-lost")


class Storm:
    """Freezes and kills processes, between turns, at any file access and at an effect, and restarts the broker."""

    def __init__(self, world, dice):
        self._world = world
        self._dice = dice
        self._faults_left = dice.randint(2, 10)
        self._chance = dice.choice([0.003, 0.01, 0.05])
        world.outside.at_effect = self._maybe_strike_at_effect
        world.at_file_access, world.at_write = self._maybe_strike, self._write
        for _ in range(dice.randint(0, 4)):
            world.scheduler.after(dice.uniform(0, dice.choice([3, 30])), self._strike_anywhere)

    def end(self):
        self._faults_left = 0
        self._world.broker.weather = Weather()

    def _write(self, process, data, write):
        middle = self._dice.randrange(len(data) + 1)
        write(data[:middle])
        self._maybe_strike(process)
        write(data[middle:])

    def _maybe_strike(self, process):
        # Opening a run takes many writes, which the crash proof covers. Most faults belong after it.
        if self._dice.random() < self._chance * (1 if process.loop else 0.1):
            self._strike(process)

    def _maybe_strike_at_effect(self):
        """The worst moment: the world has changed, and no log says so."""
        if self._dice.random() < 0.15:
            self._strike(self._world.scheduler.running)

    def _strike_anywhere(self):
        living = [process for process in self._world.scheduler.processes[1:] if not process.gone]
        if self._faults_left and self._dice.random() < 0.3:
            self._world.broker.restart(self._dice.choice([0, 2, 15]))
        elif living:
            self._strike(self._dice.choice(living))

    def _strike(self, process):
        if not self._faults_left:
            return
        self._faults_left -= 1
        world, dice = self._world, self._dice
        fault = dice.choices(["freeze", "kill", "stop"], [6, 2, 1])[0]
        if fault == "kill":
            if process.name.startswith("worker"):
                world.scheduler.after(dice.choice([0, 5]), world.start_worker)
            world.kill(process, on_another_host=dice.random() < 0.5)
        elif fault == "stop" and process.name.startswith("run"):
            world.stop(process)
        else:
            process.freeze(dice.choice(FREEZES))


def prepare(world, dice, weather):
    def behave(request):
        return Behaviour(f"{request} #{world.outside.asked[request]}", dice.choice([0, 0, 0.1, 1, 4, 9]))

    world.outside.behave = behave
    world.broker.weather = weather
    for _ in range(dice.randint(1, 3)):
        world.start_worker()


def see_it_through(world, dice):
    """An impatient person: resumes a run that seems stuck, without making sure that it is dead."""
    runs = []
    for _ in range(40):
        run = world.start(mailing, items=ITEMS, concurrency=dice.randint(1, 4), run_name="mailing")
        runs.append(run)
        for _ in range(300):
            world.scheduler.wait(run, 2)
            # Until the first run has begun there is nothing to resume, and another would be a new lineage.
            if run.gone or (run.frozen and world.project.runs()):
                break
        else:
            pytest.fail(f"{run.name} hangs")
        assert_no_effect_twice(world)
        if run.error:
            raise_unless_turned_away(run.error)
            owner = next((earlier for earlier in runs if not earlier.gone), None)
            if owner:
                world.scheduler.wait(owner, 60)
        elif run.value and run.value.status == "completed":
            return run.value, runs
        elif run.value:
            assert run.value.failure.cause in EXCUSES, run.value.error
            world.scheduler.test.sleep(dice.choice([0, 0, 20]))
            reconcile_truthfully(world)
    return pytest.fail("no resume completed")


def raise_unless_turned_away(error):
    if not isinstance(error, Displaced) and not (isinstance(error, Refused) and error.code == "workspace-held"):
        raise error


def weather_the_storm(seed):
    dice = random.Random(seed)
    with simulated_world(seed, cluster=True) as world:
        prepare(world, dice, WEATHERS[seed % len(WEATHERS)])
        storm = Storm(world, dice)
        world.scheduler.after(STORM_SECONDS, storm.end)
        result, runs = see_it_through(world, dice)
        storm.end()
        # Whatever is frozen or in the post gets its chance to do harm.
        world.scheduler.test.sleep(max(FREEZES) + 15)
        for run in runs:
            world.scheduler.wait(run, 300)
            assert run.gone, f"{run.name} hangs"
            if run.error:
                raise_unless_turned_away(run.error)
        assert_true_ending(world, result, ITEMS)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_effect_happens_twice(seed):
    weather_the_storm(seed)


def test_without_the_permit_check_an_effect_happens_twice(monkeypatch):
    """Tickets and cancel orders stand in front of it, so it takes two claims of one execution to get this far."""
    monkeypatch.setattr(recovery, "may_permit", lambda *_: True)
    with pytest.raises(AssertionError, match="an effect happened twice"):
        for seed in SEEDS:
            weather_the_storm(seed)


@pytest.mark.parametrize("seed", range(10 * EFFORT))
def test_bad_messages_alone_cost_nothing_and_need_nobody(seed):
    dice = random.Random(seed)
    with simulated_world(seed, cluster=True) as world:
        prepare(world, dice, Weather(lost=0.2, late=0.3, doubled=0.3))
        for _ in range(3):
            world.scheduler.after(dice.uniform(0, 40), world.broker.restart, dice.choice([0, 2, 15]))
        assert_true_ending(world, world.run(mailing, items=ITEMS), ITEMS)
        assert set(world.outside.asked.values()) == {1}
