"""Where a run's calls execute."""

from dataclasses import dataclass

from evidence.errors import Refused
from evidence.project import Project
from evidence.redaction import without_password
from orchestrator.fleet.standing import standing_broker
from orchestrator.launch.options import LaunchOptions
from orchestrator.launch.settings import Settings


@dataclass(frozen=True)
class Place:
    broker: str | None = None
    workers: int | None = None

    @property
    def is_embedded(self) -> bool:
        return not (self.broker or self.workers)

    def __str__(self) -> str:
        if self.broker:
            return f"on the cluster at {without_password(self.broker)}"
        return f"on {self.workers} private worker{'s' * (self.workers != 1)}" if self.workers else "embedded"

    def check(self) -> None:
        if self.broker:
            from workers.cluster.connections import check_reachable

            check_reachable(self.broker)
        elif self.workers:
            from orchestrator.fleet.redis_server import redis_program

            redis_program()


def configured_broker(project: Project, settings: Settings, given: str | None) -> str | None:
    return given if given is not None else settings.broker or standing_broker(project)


def check_place_options(options: LaunchOptions) -> None:
    if sum(options.get(name) not in (None, False) for name in ("workers", "broker", "embedded")) > 1:
        raise Refused("bad-option", "Give only one of --workers, --broker and --embedded.")
    if options.get("broker") == "":
        raise Refused("bad-broker", "--broker is empty. Give a URL like redis://:PASSWORD@HOST:6379/0.")


def choose_place(project: Project, settings: Settings, options: LaunchOptions, workers_before: int | None) -> Place:
    check_place_options(options)
    if options.get("stand_in"):
        return Place()
    if options.get("embedded") or options.get("workers"):
        return Place(workers=options.get("workers"))
    broker = configured_broker(project, settings, options.get("broker"))
    return Place(broker) if broker else Place(workers=workers_before)
