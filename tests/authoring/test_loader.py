"""The bytes that are stored with a run are those that ran."""

import gc
import sys

from orchestrator import launch
from orchestrator.authoring.loader import load_file
from tests.authoring.support import source


def test_an_edit_to_a_helper_that_a_function_imports_voids_the_checkpoint(tmp_path):
    (tmp_path / "flow.py").write_bytes(source('return await run.invoke_workflow(target="child.py", key="k")'))
    (tmp_path / "child.py").write_bytes(source('from . import helper\nreturn await run.agent(helper.TEXT, label="a")'))
    (tmp_path / "helper.py").write_text("from .words import TEXT")
    for text in ("one", "two"):
        (tmp_path / "words.py").write_text(f"TEXT = {text!r}")
        assert launch(tmp_path / "flow.py", project=tmp_path, model="echo", run_name="same").result == text


def test_a_helper_that_is_edited_during_the_run_runs_as_it_was_stored(tmp_path):
    helper = tmp_path / "helper.py"
    helper.write_text("TEXT = 'stored'")
    body = "import pathlib\npathlib.Path(text).write_text('TEXT = 0')\nfrom .helper import TEXT\nreturn TEXT"
    (tmp_path / "flow.py").write_bytes(source(body))
    assert launch(tmp_path / "flow.py", project=tmp_path, input=str(helper)).result == "stored"


def test_a_workflow_that_is_no_longer_used_leaves_no_module_behind(tmp_path):
    (tmp_path / "flow.py").write_bytes(source("pass"))
    loaded = load_file(tmp_path / "flow.py")
    module = loaded.workflow.function.__module__
    assert module in sys.modules
    del loaded
    gc.collect()
    assert module not in sys.modules
