import random

import pytest

from orchestrator import launch, workflow


@pytest.mark.parametrize("size", [3000, 300_000])
def test_contexts_that_many_prompts_share_are_stored_once(fanfold, server, size):
    contexts = [random.Random(seed).randbytes(size // 2).hex() for seed in range(3)]
    prompts = [f"Item {n}: é\n{contexts[n % 3]}\nThat was for item {n}." for n in range(60)]
    server.script = lambda ask: "fine"

    @workflow
    async def flow(run):
        return await run.pipeline(range(60), lambda n: run.agent(prompts[n], label="work"))

    assert launch(flow, project=fanfold.root).status == "completed"
    assert server.prompts_since(0) == sorted(prompts)
    assert (fanfold.run_dir() / "runtime" / "requests.ndjson").stat().st_size < 3 * size + 60 * 1000
    assert fanfold("calls", "last", "work:59", "--json").json["request"]["prompt"] == prompts[59]
    fanfold("verify")
