"""Exit 2, one message with the remedy, no traceback, no model call and no run."""

import pytest

from evidence.errors import Refused
from tests.support.flows import FAN_OUT, RUN
from tests.support.sandbox import KEY, free_port, until
from workers.cluster.connections import check_reachable

MODEL = '[models.local]\nname = "m"\n'

CASES = {
    "unknown name": (["run", "live-smok"], {}, "Did you mean live-smoke?"),
    "name of a file": (["run", "flow"], {}, "Did you mean flow.py?"),
    "no target": (["run"], {}, "Name a workflow"),
    "missing workflow": (["run", "nope.py"], {}, "no workflow file"),
    "missing items": (["run", "flow.py", "--items", "nope.txt"], {}, "Can't read nope.txt"),
    "empty items": (RUN, {"items.txt": "\n\n"}, "has no items"),
    "binary items": (RUN, {"items.txt": "a\0\0\0b\0\1\2c"}, "not text"),
    "unknown model": ([*RUN, "--model", "locl"], {}, "Did you mean local?"),
    "unknown provider": ([*RUN, "--model", "nobody:m"], {}, "provider:name"),
    "bad echo": ([*RUN, "--model", "echo:soon"], {}, "echo:0.5"),
    "no model": (RUN, {"fanfold.toml": ""}, "--model echo"),
    "no key": ([*RUN, "--model", "anthropic:claude-haiku-4-5"], {}, "$ANTHROPIC_API_KEY"),
    "syntax error": (RUN, {"flow.py": "x = 1\ndef broken(:\n"}, "line 2"),
    "error on import": (RUN, {"flow.py": "\n\n1 / 0\n"}, "line 3: ZeroDivisionError"),
    "absolute helper": (RUN, {"flow.py": "import helper", "helper.py": ""}, "from . import helper"),
    "no workflow": (RUN, {"flow.py": "x = 1"}, "@workflow"),
    "not async": (RUN, {"flow.py": "from orchestrator import *\n@workflow\ndef f(run): pass"}, "async def"),
    "not a number": ([*RUN, "--concurrency", "many"], {}, "--concurrency"),
    "zero": ([*RUN, "--workers", "0"], {}, "from 1 to"),
    "two places": ([*RUN, "--workers", "1", "--embedded"], {}, "only one of"),
    "unknown flag": ([*RUN, "--concurency", "3"], {}, "--concurrency"),
    "input without dashes": ([*RUN, "some text"], {}, "after `--`"),
    "unwanted input": ([*RUN, "--", "text"], {}, "takes no input"),
    "misspelt setting": (RUN, {"fanfold.toml": 'modle = "local"'}, "Did you mean model?"),
    "misspelt in a table": (RUN, {"fanfold.toml": f'{MODEL}baseurl = "x"'}, "Did you mean base_url?"),
    "wrong type": (RUN, {"fanfold.toml": f'{MODEL}max_output_tokens = "9"'}, "max_output_tokens"),
    "key in place of its name": (RUN, {"fanfold.toml": f'{MODEL}api_key_env = "{KEY}"'}, "not the key"),
    "broken TOML": (RUN, {"fanfold.toml": "model = local"}, "line 1"),
    "not a broker": ([*RUN, "--broker", "localhost"], {}, "redis://"),
    "no project": ([*RUN, "--project", "nope"], {}, "not a folder"),
    "nothing to resume": (["run", "--resume", "last"], {}, "has no runs"),
    "bad run name": ([*RUN, "--run-name", "../up"], {}, "--run-name"),
}


@pytest.fixture
def refused(fanfold, server):
    fanfold.items(2)
    fanfold.workflow(FAN_OUT)

    def refused(command, *rest, **options):
        done = fanfold(command, "--json", *rest, code=2, **options)
        assert (done.json["event"], done.err) == ("workflow_rejected", f"fanfold: {done.json['message']}\n")
        assert KEY not in done.err
        assert server.total == 0
        assert not (fanfold.root / ".fanfold" / "runs").exists()
        return done.err

    return refused


@pytest.mark.parametrize("case", CASES)
def test_refusal(fanfold, refused, case):
    arguments, files, remedy = CASES[case]
    for name, text in files.items():
        fanfold.write(name, text)
    assert remedy in refused(*arguments)


def test_a_misspelt_variable(refused):
    assert "Did you mean $FANFOLD_MODEL?" in refused(*RUN, env={"FANFOLD_MODLE": "echo"})


def test_an_unreachable_broker_is_never_a_switch_to_embedded(refused):
    assert "Can't reach the broker" in refused(*RUN, env={"FANFOLD_BROKER": f"redis://:{KEY}@127.0.0.1:{free_port()}"})


def test_a_wrong_password(refused, broker):
    assert "refused the password" in refused(*RUN, "--broker", broker.url.replace(broker.password, KEY))


def test_no_redis_says_how_to_install_it(refused):
    assert "apt install redis-server" in refused(*RUN, "--workers", "1", env={"PATH": "/nonexistent"})


def test_a_held_workspace_even_with_force(fanfold, server):
    server.hold()
    fanfold.items(1)
    fanfold.workflow(FAN_OUT)
    owner = fanfold.start(*RUN, "--run-name", "nightly")
    until(lambda: server.total)
    for again in (["--run-name", "nightly"], ["--workspace-dir", ".fanfold/workspaces/nightly", "--force"]):
        assert "fanfold stop" in fanfold(*RUN, *again, code=2).err
    assert "is held" in fanfold("run", "--resume", "last", code=2).err
    server.release()
    owner.wait(0)
    fanfold(*RUN, "--run-name", "nightly")
    assert server.total == 2


def test_a_role_that_names_no_model_is_refused(fanfold, server):
    fanfold.use(server, more='[roles]\nreviewer = "no such"')
    assert "'no such' is unknown" in fanfold("run", "live-smoke", code=2).err
    assert server.total == 0


@pytest.mark.parametrize("url", ["{url}?db=3", "{url}?decode_responses=True", "redis://:a;b@127.0.0.1:{port}/0"])
def test_a_url_that_kombu_would_read_another_way(broker, url):
    with pytest.raises(Refused, match="must be a URL like"):
        check_reachable(url.format(url=broker.url, port=broker.port))


@pytest.mark.parametrize("rights", ["~* &* +@all -@dangerous", "~* +@all"])
def test_a_user_whose_runs_could_never_start(broker, rights):
    broker.do("ACL", "SETUSER", "strict", "on", ">secret", "resetchannels", *rights.split())
    with pytest.raises(Refused, match="pub/sub, scripts and INFO"):
        check_reachable(f"redis://strict:secret@127.0.0.1:{broker.port}/0")
