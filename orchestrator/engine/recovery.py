"""What to do about an execution, decided from its records and its workers' silence. No I/O."""

import math
from collections.abc import Callable

from msgspec.structs import replace

from evidence.executions import Execution
from evidence.pulse import DEAD
from evidence.records import Abandoned, CallOutcome, Settled, Surplus

SILENCE_SECONDS = 6.0
# Giving up on an effect costs a person's time, so its worker gets longer to wake.
EFFECT_SILENCE_SECONDS = 30.0
FATAL_LOSSES = 4


def may_permit(execution: Execution, worker: str) -> bool:
    """One permit for an execution, ever, and none once it has been given up."""
    return (
        execution.state == "open"
        and execution.permit is None
        and execution.outcome is None
        and worker in execution.workers
    )


def is_on_lost_workers(execution: Execution, silence: Callable[[str], float], *, others_listen: bool) -> bool:
    """A silent worker may only be frozen. While no other could take its calls, waiting costs nothing."""
    patience = EFFECT_SILENCE_SECONDS if execution.uncertain else SILENCE_SECONDS if others_listen else DEAD
    return all(silence(worker) >= patience for worker in execution.workers)


def give_up(execution: Execution) -> Abandoned | Settled:
    """For an execution with no outcome, which no live worker has and none can claim."""
    if execution.uncertain:
        message = f"Its worker, {execution.permit}, was lost after the call was allowed to make changes."
        return Settled(execution.id, execution.call, CallOutcome(cause="unconfirmed", message=message, effect=True))
    return Abandoned(execution.id, execution.call, worker_lost=bool(execution.workers))


def conclude(execution: Execution, *, awaited: bool, answered: bool) -> Settled | Surplus | None:
    """What to record for an execution that has an outcome.

    `awaited`: a branch is waiting for its call. `answered`: another execution has answered that call.
    """
    outcome, call = execution.outcome, execution.call
    assert outcome is not None
    if execution.uncertain:
        if execution.state != "open":
            return None
        message = f"{outcome.message} It may have made changes by then."
        outcome = replace(outcome, cause="unconfirmed", message=message)
    elif execution.state == "abandoned" and (answered or outcome.cause or call.causes):
        # Only a call that can't see the world is answered as well by an old try as by a new one.
        return Surplus(execution.id, outcome.usage)
    return Settled(execution.id, call, outcome, "executed" if awaited else "adopted")


def is_plain_answer(execution: Execution) -> bool:
    """Adopting it from its worker's log comes to the same as recording it. An adopted failure would be retried."""
    return execution.permit is None and execution.outcome is not None and execution.outcome.cause is None


def slots_for(losses: int, concurrency: int) -> int:
    """A call that was on several lost workers may be what killed them. It runs with fewer neighbours, then none."""
    if losses < 2:
        return 1
    return math.ceil(concurrency / 8) if losses < FATAL_LOSSES - 1 else concurrency


def kept_killing_workers() -> CallOutcome:
    message = f"Its worker was lost {FATAL_LOSSES} times, the last time with no other call of this run in flight."
    return CallOutcome(cause="worker-lost", message=message)
