"""Every name that Fanfold uses in Redis, and the scripts that touch them.

A run's tickets are the executions that may still be claimed. Their key ends in the id of this start of the Redis
server, so a restart, empty or from an old snapshot, voids them all. They also expire unless the run renews them.
"""

from collections.abc import Sequence

TASK = "fanfold.call"
TICKET_SECONDS = 10
# A queue is this many lists. A run keeps to one, and workers take from them in turn, so no run waits behind another.
LANES = 8

_TICKETS = "local tickets = KEYS[1] .. string.match(redis.call('INFO', 'server'), 'run_id:(%x+)')\n"

_OFFER = (
    _TICKETS
    + f"""
for first = 1, #ARGV, 1000 do
    redis.call('SADD', tickets, unpack(ARGV, first, math.min(first + 999, #ARGV)))
end
redis.call('EXPIRE', tickets, {TICKET_SECONDS})
"""
)

_TAKE = (
    _TICKETS
    + """
local taken = {}
for index, execution in ipairs(ARGV) do
    taken[index] = redis.call('SREM', tickets, execution)
end
return table.concat(taken)
"""
)

_TAKE_A_LANE = f"""
for index, owner in ipairs(KEYS) do
    if redis.call('SET', owner, ARGV[1], 'NX', 'EX', {TICKET_SECONDS}) then return index - 1 end
end
"""

_TAKE_BACK = """
local messages = redis.call('LRANGE', KEYS[1], 0, -1)
redis.call('DEL', KEYS[1])
for _, message in ipairs(messages) do
    if not string.find(message, ARGV[1], 1, true) then redis.call('RPUSH', KEYS[1], message) end
end
"""

Command = tuple[str | bytes | int, ...]


def offer(run_id: str, executions: Sequence[str]) -> Command:
    """Also renews the tickets that are there."""
    return "EVAL", _OFFER, 1, _tickets(run_id), *executions


def take(run_id: str, executions: Sequence[str]) -> Command:
    """Both a claim and a withdrawal: whoever takes the ticket decides whether the execution runs.

    The reply has a digit for each: 1 if it was taken.
    """
    return "EVAL", _TAKE, 1, _tickets(run_id), *executions


def take_a_lane(project_id: str, run_id: str) -> Command:
    """The reply is a lane that no other run had, or None."""
    return "EVAL", _TAKE_A_LANE, LANES, *(lane_owner(project_id, lane) for lane in range(LANES)), run_id


def take_back(queue: str, run_id: str) -> Command:
    """A run's messages, as it ends. In a queue that no worker takes, they would stay for ever."""
    return "EVAL", _TAKE_BACK, 1, queue, run_id


def list_worker_channels(database: int) -> Command:
    return "PUBSUB", "CHANNELS", worker_channel(database, "*")


def workers_of(channels: list[bytes]) -> list[str]:
    return [channel.decode(errors="replace").rpartition(":")[2] for channel in channels]


def queue(project_id: str, name: str, lane: int, *, for_processes: bool = False) -> str:
    return f"fanfold.{project_id}.{name}{'.processes' * for_processes}.{lane}"


def lanes(project_id: str, names: Sequence[str], *, for_processes: bool) -> list[str]:
    return [queue(project_id, name, lane, for_processes=for_processes) for name in names for lane in range(LANES)]


def lane_owner(project_id: str, lane: int) -> str:
    return f"fanfold:lane:{project_id}:{lane}"


def queue_channel(database: int, project_id: str, name: str) -> str:
    """Carries nothing. A worker subscribes to show that it takes from this queue."""
    return f"fanfold:queue:{database}:{project_id}:{name}"


def _tickets(run_id: str) -> str:
    return f"fanfold:tickets:{run_id}:"


def run_channel(run_id: str) -> str:
    """Carries the name of a worker whose log has grown."""
    return f"fanfold:run:{run_id}"


def worker_channel(database: int, worker: str) -> str:
    """Carries the id of a run that has new orders. Its subscription also shows that the worker is listening."""
    return f"fanfold:worker:{database}:{worker}"


# Sent on a worker's channel, before a run's id, by a run that finds no heartbeat of that worker in its project.
STRANGER = "stranger:"

# These change nothing. A server that is too old, clustered, read-only or too strict refuses one of them.
SAMPLE_OF_NEEDS: list[Command] = [
    take("none", ["none"]),
    ("RPOP", queue("none", "none", 0), 2),
    ("EXISTS", lane_owner("none", 0), lane_owner("none", 1)),
    ("PUBLISH", run_channel("none"), ""),
    list_worker_channels(0),
]
