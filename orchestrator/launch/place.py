"""Where a run's calls execute."""

import os
from dataclasses import dataclass

from evidence.documents import Options
from evidence.errors import Refused
from evidence.project import Project
from evidence.redaction import without_password
from orchestrator.fleet.standing import standing_broker
from orchestrator.launch.options import LaunchOptions
from orchestrator.launch.settings import Settings


@dataclass(frozen=True)
class Place:
    """With neither, embedded."""

    broker: str | None = None
    workers: int | None = None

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


def choose_place(project: Project, settings: Settings, options: LaunchOptions, restored: Options) -> Place:
    check_place_options(options)
    if options.get("stand_in"):
        return Place()
    if options.get("embedded") or options.get("workers"):
        return Place(workers=options.get("workers"))
    broker = configured_broker(project, settings, options.get("broker"))
    if broker or not restored.broker:
        return Place(broker) if broker else Place(workers=restored.workers)
    if restored.broker_has_secret:
        raise Refused(
            "broker-unreachable",
            f"This run was on the cluster at {restored.broker}, whose password isn't stored. Give its URL again, "
            "with --broker or in $FANFOLD_BROKER. To go on in this process, add --embedded.",
        )
    return Place(restored.broker)


def lasting_broker(project: Project, place: Place, options: LaunchOptions, restored: Options) -> str | None:
    """The one to store. Not a settings file's or `fanfold up`'s, since a resume looks there again."""
    is_named = place.broker in (options.get("broker"), os.environ.get("FANFOLD_BROKER"), restored.broker)
    return place.broker if place.broker and is_named and place.broker != standing_broker(project) else None
