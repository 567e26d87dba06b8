"""Spoiled evidence gets a message that names it: never a traceback, and never another answer."""

import gc
import json
from contextlib import contextmanager
from zlib import crc32

import pytest

from evidence.errors import FanfoldError
from orchestrator import launch
from orchestrator.cli.main import fanfold
from tests.fuzz.damage import altered, damaged

FLOW = """
from orchestrator import *

@workflow
async def flow(run):
    async def handle(row):
        text = await run.agent(f"{'Long and shared. ' * 80}{row['body']}", label="draft")
        await run.command(["true", row["id"]], label="send")
        return {"text": text, "short": await run.agent(row["id"], label="short")}

    run.phase("work")
    run.log(str(run.random()))
    rows = await run.pipeline(run.items(), handle)
    await run.try_agent("neither", label="wrong", choice=["a", "b"])
    run.publish_artifact("report.md", await run.invoke_workflow("fixed", key="child", input="Say so"))
    return rows
"""
COMMANDS = [
    "verify",
    "status",
    "status --json",
    "result",
    "logs",
    "calls",
    "calls last draft:3",
    "calls last send:3 --json",
    "export --format csv",
    "export --format jsonl",
]


class Lineage:
    """A sample, and the resume that did the rest."""

    def __init__(self, root, capfd):
        self.root, self.capfd = root, capfd
        (root / "flow.py").write_text(FLOW)
        rows = [{"id": str(number), "body": f"Ticket {number}"} for number in range(1, 5)]
        launch(root / "flow.py", project=root, model="echo", items=rows, key="id", sample=2)
        assert launch(resume="last", project=root, all=True).status == "completed"
        self.logs = [path for path in sorted(root.glob(".fanfold/runs/**/*.ndjson")) if path.stat().st_size]
        self.documents = sorted(root.glob(".fanfold/**/*.json"))

    def answers(self):
        """By command. None stands for a refusal."""
        found = {command: self._unless_refused(self._output, command) for command in COMMANDS}
        return {**found, "resume": self._unless_refused(launch, resume="last", dry_run=True, project=self.root)}

    def _output(self, command):
        code = fanfold.main(["--project", str(self.root), *command.split()], standalone_mode=False)
        return None if command == "verify" and code else self.capfd.readouterr().out

    def _unless_refused(self, read, *arguments, **options):
        self.capfd.readouterr()
        try:
            return read(*arguments, **options)
        except FanfoldError:
            return None
        finally:
            gc.enable()  # export stops it


@pytest.fixture
def lineage(tmp_path, capfd):
    return Lineage(tmp_path, capfd)


@contextmanager
def replaced(path, data):
    whole = path.read_bytes()
    path.unlink() if data is None else path.write_bytes(data)
    try:
        yield
    except BaseException as error:
        error.add_note(f"The spoiled file: {path}")
        raise
    finally:
        path.write_bytes(whole)


def records_of(log):
    records = [json.loads(line.rpartition(b',"crc"')[0] + b"}") for line in log.read_bytes().splitlines()]
    assert sealed(records) == log.read_bytes()
    return records


def sealed(records):
    data = b""
    for record in records:
        body = json.dumps(record, separators=(",", ":"), ensure_ascii=False).encode()[:-1]
        data += body + b',"crc":"%08x"}\n' % crc32(body, len(data))
    return data


def test_a_damaged_log_is_refused_or_changes_nothing(fuzz, lineage):
    expected = lineage.answers()
    assert None not in expected.values()

    def case(random):
        log = random.choice(lineage.logs)
        whole = log.read_bytes()
        data = random.choice([None, b"", random.choice(lineage.logs).read_bytes(), *[damaged(random, whole)] * 9])
        with replaced(log, data):
            found = lineage.answers()
            changed = [name for name in found if found[name] not in (None, expected[name])]
            # One call is found by a search, which passes over a line that it can't recognise. Only verify reads all.
            assert [name for name in changed if found["verify"] or not name.startswith("calls last")] == []

    fuzz(case, quick=15)


@pytest.mark.parametrize(("name", "command"), [("endings", "export --format csv"), ("journal", "calls")])
def test_a_log_of_an_ended_run_that_lost_whole_lines_is_refused(lineage, name, command):
    [log] = lineage.root.glob(f".fanfold/runs/*/attempts/*/runtime/{name}.ndjson")
    with replaced(log, b"".join(log.read_bytes().splitlines(keepends=True)[:-3])):
        found = lineage.answers()
    assert (found[command], found["status"], found["verify"]) == (None, None, None)
    with replaced(log, log.read_bytes()[:-1] + b" "):
        assert lineage.answers()[command] is None


@pytest.mark.parametrize(
    ("name", "change", "command"),
    [
        ("endings", {"item": 99}, "export --format csv"),
        ("endings", {"usage": {"input_tokens": 2**63}}, "export --format csv"),
        ("journal", {"at": 1e300}, "logs"),
    ],
)
def test_a_value_that_no_run_writes_is_refused(lineage, name, change, command):
    [log] = lineage.root.glob(f".fanfold/runs/*/attempts/*/runtime/{name}.ndjson")
    records = records_of(log)
    with replaced(log, sealed([*records, records[-1] | change])):
        assert lineage.answers()[command] is None


def test_odd_records_with_sound_checksums_get_no_traceback(fuzz, lineage):
    def case(random):
        log = random.choice(lineage.logs)
        records = records_of(log)
        place = random.randrange(len(records))
        odd = altered(random, records[place])
        records[place : place + 1] = random.choice([[], [records[place]] * 2, [random.choice(records)], *[[odd]] * 6])
        # With no result, as after a crash, nothing says how long the log was.
        result = next(runtime for runtime in log.parents if runtime.name == "runtime") / "result.json"
        with replaced(log, sealed(records)), replaced(result, random.choice([None, None, result.read_bytes()])):
            lineage.answers()

    fuzz(case, quick=15)


def test_an_artifact_of_an_impossible_run_is_refused(lineage):
    [path] = lineage.root.glob(".fanfold/runs/*/attempts/*/runtime/result.json")
    result = json.loads(path.read_bytes())
    result["artifacts"][0]["run_id"] = "9" * 400
    with replaced(path, json.dumps(result).encode()):
        assert lineage.answers()["verify"] is None


def test_odd_documents_get_no_traceback(fuzz, lineage):
    def case(random):
        path = random.choice(lineage.documents)
        odd = json.dumps(altered(random, json.loads(path.read_bytes()))).encode()
        with replaced(path, random.choice([None, damaged(random, path.read_bytes()), *[odd] * 6])):
            lineage.answers()

    fuzz(case, quick=15)
