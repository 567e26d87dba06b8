"""The Celery app that workers and Flower share."""

import os
from collections.abc import Sequence

import msgspec
from celery import Celery
from kombu import Queue, serialization

from workers.cluster import connections, keys

_FAST_JSON = "fanfold-json"  # plain JSON to whoever reads it


def make_app(url: str, project_id: str, queues: Sequence[str] = ("default",)) -> Celery:
    # Celery lets these override any setting, and a user may have them set for another app.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    lanes = keys.lanes(project_id, queues, for_processes=False)
    serialization.register(_FAST_JSON, msgspec.json.Encoder(enc_hook=str).encode, None, "application/json")
    app = Celery("fanfold", broker=url.partition("?")[0], fixups=[])
    app.conf.update(
        broker_transport="workers.cluster.transport:Transport",
        broker_transport_options=dict(connections.TRANSPORT_OPTIONS),
        broker_use_ssl=connections.tls_options(url),
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        event_serializer=_FAST_JSON,
        task_queues=[Queue(name) for name in lanes],
        task_default_queue=lanes[0],
        task_acks_late=True,
        task_ignore_result=True,
        worker_prefetch_multiplier=1,
        worker_enable_prefetch_count_reduction=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_disable_rate_limits=True,
        worker_detect_quorum_queues=False,
        worker_send_task_events=True,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
    )
    app.task(name=keys.TASK)(_call)
    return app


def _call(execution: str, run: str, offset: int, length: int) -> None:
    raise RuntimeError("Only Fanfold's pool executes this task. Start workers with: fanfold worker")
