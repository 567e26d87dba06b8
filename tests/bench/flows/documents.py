from orchestrator import Run, workflow


@workflow
async def documents(run: Run, count: str) -> int:
    references = [run.publish_artifact(f"note-{n}.md", f"Note {n}\n" * 50) for n in range(int(count))]
    return sum(run.consume_artifact(reference).startswith("Note") for reference in references)
