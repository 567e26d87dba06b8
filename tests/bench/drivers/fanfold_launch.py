"""Fanfold, through `orchestrator.launch`. Each run takes its lease, opens its evidence and writes its result."""

from pathlib import Path

from orchestrator import launch
from tests.bench.drivers.protocol import drive, given

FLOWS = Path(__file__).parents[1] / "flows"


def main() -> None:
    job, place = given()
    model = job.model or (f"echo:{job.latency:g}" if job.latency else "echo")

    def answer_all(prompts: list[str]) -> list[str]:
        result = launch(FLOWS / f"{job.shape}.py", items=prompts, model=model, concurrency=job.concurrency, **place)
        assert result.status == "completed", result.error
        assert result.replay.fresh_calls == len(prompts), result.replay
        return result.result

    drive(job, answer_all)


if __name__ == "__main__":
    main()
