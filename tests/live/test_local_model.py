"""A real fan-out on SmolLM2 under llama.cpp. The model is tiny, so only what Fanfold promises is asserted."""

import urllib.request
from contextlib import suppress

import pytest

from tests.live.conftest import INSTALLED
from tests.support.sandbox import Running, free_port, until

PEOPLE = {"Ada": 36, "Grace": 85, "Alan": 41, "Linus": 54, "Barbara": 29, "Dennis": 70}

FLOW = """
from pydantic import BaseModel, Field

class Person(BaseModel):
    name: str = Field(max_length=20)
    age: int = Field(ge=0, le=120)

async def read(line):
    person = await run.agent(f"Give the name and the age: {line}", label="extract", output=Person)
    kind = await run.agent(f"Is this about a person or a fruit? {line}", label="classify", choice=["person", "fruit"])
    return {"name": person.name, "age": person.age, "kind": kind}

return await run.pipeline(run.items(), read)
"""


@pytest.fixture
def llama(fanfold):
    port = free_port()
    options = ["--host", "127.0.0.1", "--port", port, "--ctx-size", 4096, "--parallel", 2, "--threads", 1]
    command = [INSTALLED / "llama/bin/llama-server", "--model", INSTALLED / "model.gguf", *options]
    server = Running(fanfold, [*command, "--temp", 0, "--jinja", "--offline"])

    def is_healthy():
        assert server.alive, server.err
        with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
            return True

    until(is_healthy)
    server.url = f"http://127.0.0.1:{port}/v1"
    return server


@pytest.mark.timeout(600)
def test_typed_answers_fan_out_and_are_never_asked_for_again(fanfold, llama):
    fanfold.use(llama, "smol", "max_output_tokens = 100")
    fanfold.items([f"{name} is {age} years old." for name, age in PEOPLE.items()])
    fanfold.workflow(FLOW)
    fanfold.start("run", "flow.py", "--items", "items.txt", "--workers", "2").wait(0, seconds=500)
    first = fanfold.result()
    print(first["result"], first["usage"], f"{first['ended_at'] - first['started_at']:.1f} s")
    assert [row["kind"] in ("person", "fruit") for row in first["result"]] == [True] * len(PEOPLE)
    # Wrongly converted weights would still give answers of the right shape.
    assert sum(PEOPLE.get(row["name"]) == row["age"] for row in first["result"]) > len(PEOPLE) / 2
    assert (first["usage"]["output_tokens"] > 0, first["usage"]["cost"]) == (True, None)

    llama.kill()
    fanfold("run", "--resume", "last")
    second = fanfold.result()
    assert (second["result"], second["replay"]["replayed_calls"]) == (first["result"], 2 * len(PEOPLE))
