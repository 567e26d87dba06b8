"""The project's metrics for Prometheus. No label names a run, an item or a worker, so the series stay few."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import accumulate
from typing import get_args, get_type_hints

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from evidence.documents import Status
from evidence.errors import BrokerAway, Refused
from evidence.queries.project_index import ProjectIndex, RunState
from evidence.queries.traffic import LATENCY_BOUNDS, Traffic
from evidence.records import Cause, Trouble
from evidence.workers import list_workers
from orchestrator.engine.spec import DEFAULT_QUEUE
from orchestrator.launch.place import configured_broker
from orchestrator.launch.settings import read_settings
from orchestrator.web.counter_floors import CounterFloors
from orchestrator.web.run_list import count_states
from orchestrator.web.throttling import Reason, throttles
from workers.cluster.looks import queue_depths

_MOST_QUEUES = 20
_STATES = ("running", "interrupted", *get_args(Status))
_TROUBLES = get_args(get_type_hints(Trouble)["kind"])


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"fanfold_{name}", meaning, value)


def _labelled(
    kind: type[CounterMetricFamily | GaugeMetricFamily],
    name: str,
    meaning: str,
    label: str,
    values: Mapping[str, float],
) -> Metric:
    family = kind(f"fanfold_{name}", meaning, labels=[label])
    for labelled, value in values.items():
        family.add_metric([labelled], value)
    return family


def _each(names: Iterable[str], counts: Iterable[tuple[str, int]]) -> dict[str, float]:
    """A series that begins at 0 lets `increase` see its first event."""
    return {**dict.fromkeys(names, 0), **dict(counts)}


class Metrics(Collector):
    """One scrape at a time."""

    def __init__(self, index: ProjectIndex) -> None:
        self._index = index
        self._project = index.project
        self._traffic = Traffic(index.project)
        self._floors = CounterFloors(index.project)
        self._queues = {DEFAULT_QUEUE}

    def collect(self) -> Iterator[Metric]:
        run_states, problems = self._index.run_states()
        self._traffic.catch_up(run_states)
        yield _gauge("damaged_runs", "Runs whose evidence can't be read.", len(problems) + len(self._traffic.damaged))
        yield from self._runs(run_states)
        yield from self._workers()
        yield from self._broker()
        yield from self._floors.lift([*self._calls(), *self._spend()])
        yield from self._throttling()

    def _runs(self, run_states: list[RunState]) -> Iterator[Metric]:
        states = _each(_STATES, count_states(run_states).items())
        yield _labelled(GaugeMetricFamily, "runs", "Runs that no other has resumed.", "status", states)
        questions = backlog = 0
        for run_state in run_states:
            with suppress(Refused):  # counted among the damaged
                questions += len(run_state.questions())
                if run_state.live and (progress := self._index.follower(run_state.run).course(live=True).progress):
                    backlog += progress.total - progress.done
        yield _gauge("questions_waiting", "Handoffs and live questions with no answer yet.", questions)
        yield _gauge("backlog", "Items or branches that running runs have yet to finish.", backlog)
        yield _gauge("queue_depth", "Calls that were sent and that no worker has taken.", self._traffic.load.queued)
        yield _gauge("calls_executing", "Calls that workers have taken, embedded too.", self._traffic.load.executing)

    def _workers(self) -> Iterator[Metric]:
        listed = list_workers(self._project)
        alive = [worker for worker in listed if worker.alive]
        ready = [worker for worker in alive if not worker.draining]
        states = {"ready": len(ready), "draining": len(alive) - len(ready), "dead": len(listed) - len(alive)}
        yield _labelled(GaugeMetricFamily, "workers", "Celery workers.", "state", states)
        yield _gauge("slots", "Slots of the ready workers.", sum(worker.slots for worker in ready))
        yield _gauge("slots_in_use", "Calls in workers' hands.", sum(worker.in_flight for worker in alive))
        yield _gauge("process_slots", "Slots for commands and coding agents.", sum(w.process_slots for w in ready))
        yield _gauge("process_slots_in_use", "Those in use.", sum(worker.processes_in_flight for worker in alive))

    def _broker(self) -> Iterator[Metric]:
        """While it can't be asked, its depths are absent: a 0 would tell an autoscaler to end workers."""
        meaning = "Whether the broker answers."
        try:
            url = configured_broker(self._project, read_settings(self._project), None)
            if url is None:
                return
            found = queue_depths(url, self._project.id)
        except (Refused, BrokerAway):
            yield _gauge("broker_up", meaning, 0)
            return
        yield _gauge("broker_up", meaning, 1)
        depths: Counter[tuple[str, bool]] = Counter()
        for (name, for_processes), depth in sorted(found.items()):
            self._queues.add(known := name if name in self._queues or len(self._queues) < _MOST_QUEUES else "(other)")
            depths[known, for_processes] += depth
        family = GaugeMetricFamily("fanfold_broker_queue_depth", "Messages in the broker.", labels=["queue", "kind"])
        for name in sorted(self._queues):
            family.add_metric([name, "agent"], depths[name, False])
            family.add_metric([name, "process"], depths[name, True])
        yield family

    def _calls(self) -> Iterator[Metric]:
        traffic = self._traffic
        yield _labelled(CounterMetricFamily, "calls", "Calls that have ended.", "outcome", traffic.outcomes)
        causes = _each(get_args(Cause), traffic.causes.items())
        yield _labelled(CounterMetricFamily, "call_failures", "Failed calls.", "cause", causes)
        meaning = "From a call's sending to its end, with its time in the queue and its retries."
        latency = HistogramMetricFamily("fanfold_call_duration_seconds", meaning, labels=["model"])
        bounds = [*map(floatToGoString, LATENCY_BOUNDS), "+Inf"]
        for model, totals in traffic.models.items():
            counts = accumulate(totals.latencies[place] for place in range(len(bounds)))
            latency.add_metric([model], list(zip(bounds, counts, strict=True)), totals.seconds)
        yield latency
        troubles = _each(_TROUBLES, traffic.troubles.items())
        yield _labelled(CounterMetricFamily, "provider_errors", "Providers' errors that may pass.", "kind", troubles)

    def _spend(self) -> Iterator[Metric]:
        spends = {model: totals.spend for model, totals in self._traffic.models.items()}
        tokens = CounterMetricFamily("fanfold_tokens", "Tokens, as reported.", labels=["model", "direction"])
        for model, spend in spends.items():
            tokens.add_metric([model, "input"], spend.input_tokens)
            tokens.add_metric([model, "output"], spend.output_tokens)
        yield tokens
        costs = {model: spend.cost or 0.0 for model, spend in spends.items()}
        yield _labelled(CounterMetricFamily, "cost_usd", "The cost that is known.", "model", costs)
        unpriced = {model: spend.unknown_cost_calls for model, spend in spends.items()}
        yield _labelled(CounterMetricFamily, "unpriced_executions", "Executions of unknown cost.", "model", unpriced)

    def _throttling(self) -> Iterator[Metric]:
        held = _each(get_args(Reason), Counter(throttle.reason for throttle in throttles(self._project)).items())
        yield _labelled(GaugeMetricFamily, "models_throttled", "Models that hold requests back now.", "reason", held)
