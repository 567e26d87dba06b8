import queue
import threading
from types import SimpleNamespace

import pytest

from orchestrator.fleet import flower


def test_no_more_events_wait_than_the_bound_and_none_is_lost(monkeypatch):
    monkeypatch.setattr(flower, "_MOST_WAITING_EVENTS", 3)
    waiting, taken = queue.SimpleQueue(), []
    loop = SimpleNamespace(add_callback=lambda *callback: waiting.put(callback))
    events = SimpleNamespace(io_loop=loop, state=SimpleNamespace(event=taken.append))
    flower._bound_backlog(events)
    receiver = threading.Thread(target=lambda: list(map(events.on_event, range(4))), daemon=True)
    receiver.start()
    first = [waiting.get(timeout=60) for _ in range(3)]
    with pytest.raises(queue.Empty):
        waiting.get(timeout=0.2)
    for take_in, event in first:
        take_in(event)
    take_in, event = waiting.get(timeout=60)
    take_in(event)
    assert taken == [0, 1, 2, 3]
