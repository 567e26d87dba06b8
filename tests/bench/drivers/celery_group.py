"""Plain Celery: Redis as broker and result backend, late acknowledgements, batched publishing, no task events."""

import os

from celery import Celery, group

from tests.bench.drivers.peer_model import answer_blocking
from tests.bench.drivers.protocol import drive, given

_CONNECTIONS = 2000  # the default pools are too small for 500 threads

app = Celery("peer", broker=os.environ["PEER_BROKER"], backend=os.environ["PEER_BROKER"])
app.conf.update(
    task_acks_late=True,
    task_reject_on_worker_lost=True,
    worker_enable_remote_control=False,
    redis_max_connections=_CONNECTIONS,
    broker_transport_options={"max_connections": _CONNECTIONS},
)
echo = app.task(name="echo")(answer_blocking)


def main() -> None:
    job, _ = given()

    def fanout(prompts: list[str]) -> list[str]:
        calls = group([echo.s(prompt, job.latency) for prompt in prompts])
        with app.producer_or_acquire() as producer, producer.batch(100):
            results = calls.apply_async(producer=producer)
        return results.get(interval=0.01)  # default: 0.5 s

    def chain(prompts: list[str]) -> list[str]:
        return [echo.delay(prompt, job.latency).get() for prompt in prompts]

    drive(job, {"fanout": fanout, "chain": chain}[job.shape])


if __name__ == "__main__":
    main()
