"""Each route through each packaged workflow."""

import pytest

from evidence.project import Project
from orchestrator import launch
from orchestrator.authoring.checker import check
from orchestrator.authoring.graph import graph_of
from orchestrator.authoring.listing import entries, path_of
from orchestrator.testing import REAL, Fail, InTurn, run_scripted
from tests.authoring.support import STRICT_HEAD, git, make_repository, review, source

ACCEPT, REVISE = review("accept"), review("revise", "the flaw")
TRIES = InTurn("try 1", "try 2", "try 3")


@pytest.fixture
def go(tmp_path):
    """Also holds each run to the bound that `graph` gives."""

    def run(name, script, *, longest=False, input="the task", **options):
        trial = run_scripted(name, script, project=tmp_path, input=input, **options)
        most = graph_of(Project(tmp_path), path_of(Project(tmp_path), name)).most_calls.number
        assert len(trial.asks) == most if longest else len(trial.asks) <= most
        return trial

    return run


def ending(trial):
    """A non-success has no primary artifact."""
    assert trial.status == "failed", trial
    assert trial.record.primary_artifact is None
    return trial.result["status"]


def test_every_packaged_workflow_passes_the_checker(tmp_path):
    found = entries(Project(tmp_path))
    assert len(found) >= 23
    assert {entry.name: check(entry.path).diagnostics for entry in found} == {entry.name: () for entry in found}
    assert all(entry.description for entry in found)


NEEDING_INPUT = (
    "fixed reflection parallel-reflection evaluator-optimizer plan-replan refinement adaptive-design adaptive-slices "
    "stage-loop human-continuation task/draft task/plan task/plan-light"
)


@pytest.mark.parametrize("name", NEEDING_INPUT.split())
def test_nothing_is_spent_without_an_input(go, name):
    assert ending(go(name, {}, input=" ")) == "blocked"


@pytest.mark.parametrize(
    ("name", "feeds", "artifact"),
    [
        ("fixed", {"work": []}, "answer.md"),
        ("task/draft", {"look": [], "write": ["look"]}, "task.md"),
        ("reflection", {"draft": [], "critique": ["draft"], "revise": ["draft", "critique"]}, "revised.md"),
        (
            "parallel-reflection",
            {
                "facts": [],
                "reader": [],
                "draft": ["facts", "reader"],
                "critique": ["facts", "draft"],
                "revise": ["critique"],
            },
            "revised.md",
        ),
    ],
)
def test_a_fixed_graph_hands_whole_answers_on(go, name, feeds, artifact):
    script = {label: f"[the {label}]" for label in feeds}
    trial = go(name, script, longest=True)
    for label, earlier in feeds.items():
        assert all(text in trial.prompts(label)[0] for text in ["the task", *map(script.get, earlier)])
    assert trial.result == trial.artifact(artifact) == script[list(feeds)[-1]]


@pytest.mark.parametrize("name", ["reflection", "parallel-reflection"])
def test_a_failed_critic_fails_the_run_and_the_draft_is_kept(go, name):
    trial = go(name, {"facts": "f", "reader": "r", "draft": "the draft", "critique": Fail()})
    assert (trial.status, trial.artifact("draft.md")) == ("failed", "the draft")


class TestEvaluatorOptimizer:
    def test_a_correction_gets_the_findings_and_a_fresh_review(self, go):
        trial = go("evaluator-optimizer", {"work": TRIES, "evaluate": InTurn(REVISE, ACCEPT)}, longest=True)
        assert (trial.status, trial.result) == ("completed", "try 2")
        assert "the flaw" in trial.prompts("work")[1]
        assert "try 2" in trial.prompts("evaluate")[1]

    def test_success_at_once(self, go):
        assert go("evaluator-optimizer", {"work": TRIES, "evaluate": ACCEPT}).result == "try 1"

    @pytest.mark.parametrize(
        ("verdict", "status", "work"),
        [(REVISE, "exhausted", "try 2"), (review("blocked"), "blocked", "try 1"), (Fail(), "unverified", "try 1")],
    )
    def test_a_non_success_keeps_the_work(self, go, verdict, status, work):
        trial = go("evaluator-optimizer", {"work": TRIES, "evaluate": verdict})
        assert (ending(trial), trial.result["work"], trial.labels[-1]) == (status, work, "evaluate")


class TestRefinement:
    def test_it_goes_on_after_one_stall(self, go):
        script = {"work": TRIES, "review": "the flaw", "decide": InTurn("progress", "stalled", "complete")}
        trial = go("refinement", script, longest=True)
        assert trial.result == "try 3"
        assert "the flaw" in trial.prompts("work")[1]

    @pytest.mark.parametrize(
        ("decisions", "status"),
        [
            ("stalled progress stalled", "exhausted"),
            ("stalled stalled", "stalled"),
            ("question",) * 2,
            ("impossible",) * 2,
        ],
    )
    def test_a_non_success_keeps_the_work(self, go, decisions, status):
        trial = go("refinement", {"work": TRIES, "review": "the flaw", "decide": InTurn(*decisions.split())})
        assert (ending(trial), trial.result["work"]) == (status, f"try {len(decisions.split())}")

    def test_a_failed_review_decides_nothing(self, go):
        assert ending(go("refinement", {"work": TRIES, "review": Fail()})) == "unverified"


def plan(state, *remaining):
    return {"assessment": "so it stands", "remaining": remaining, "state": state}


class TestPlanReplan:
    def test_each_step_comes_from_the_newest_plan(self, go):
        plans = InTurn(plan("go-on", "A", "B"), plan("go-on", "C", "B"), plan("done", "B"), plan("done"))
        trial = go("plan-replan", {"plan": plans, "step": TRIES, "deliver": "report"}, longest=True)
        assert [prompt.split("<your-step>\n")[1][0] for prompt in trial.prompts("step")] == ["A", "C", "B"]
        assert "try 3" in trial.prompts("plan")[3]
        assert trial.result == "report"

    @pytest.mark.parametrize(
        ("later", "status", "steps"),
        [
            (plan("go-on", "A"), "exhausted", 3),
            (plan("blocked", "A"), "blocked", 1),
            (plan("go-on"), "blocked", 1),
            (Fail(), "unverified", 1),
        ],
    )
    def test_a_non_success_keeps_the_work(self, go, later, status, steps):
        trial = go("plan-replan", {"plan": InTurn(plan("go-on", "A"), later, later, later), "step": TRIES})
        assert (ending(trial), len(trial.result["work"])) == (status, steps)


class TestAdaptiveDesign:
    def script(self, *routes, reviews="the flaw"):
        rulings = InTurn(*({"dispositions": "upheld", "route": route} for route in routes))
        return {"draft": "first", "review": reviews, "arbitrate": rulings, "correct": TRIES}

    def test_two_corrections_each_get_a_fresh_review(self, go):
        trial = go("adaptive-design", self.script("correct", "correct", "accept"), longest=True)
        assert trial.result == "try 2"
        assert all(text in trial.prompts("review")[2] for text in ("try 2", "upheld"))

    def test_a_failed_review_is_tried_again_and_disclosed(self, go):
        trial = go("adaptive-design", self.script("review-again", "accept", reviews=InTurn(Fail(), "thin", "fine")))
        assert trial.result == "first"
        assert "<failed-review>" in trial.prompts("arbitrate")[0]

    @pytest.mark.parametrize(
        ("routes", "status", "work"),
        [
            (["correct"] * 3, "exhausted", "try 2"),
            (["question"], "question", "first"),
            (["blocked"], "blocked", "first"),
        ],
    )
    def test_a_non_success_keeps_the_reviewed_work(self, go, routes, status, work):
        trial = go("adaptive-design", self.script(*routes))
        assert (ending(trial), trial.result["work"]) == (status, work)

    def test_failed_reviews_accept_nothing(self, go):
        assert ending(go("adaptive-design", self.script(reviews=Fail()))) == "exhausted"


def queue(*remaining, needs_owner=None):
    return {"remaining": remaining, "needs_owner": needs_owner}


def ruling(route):
    return {"findings": "the flaw", "route": route}


class TestAdaptiveSlices:
    def script(self, **changes):
        passed = {"evidence": "ran", "verdict": "passed"}
        texts = {label: f"the {label}" for label in ("baseline", "implement", "review", "correct", "report")}
        return {
            **texts,
            "cut": InTurn(queue("A"), queue()),
            "arbitrate": ruling("accept"),
            "test": passed,
            "audit": passed,
            **changes,
        }

    def test_the_longest_way_to_success(self, go):
        cuts = InTurn(queue("A", "B"), queue("C", "B"), queue("B"), queue())
        rulings = InTurn(*map(ruling, ["correct", "correct", "accept"] * 3))
        trial = go("adaptive-slices", self.script(cut=cuts, arbitrate=rulings), longest=True)
        assert trial.result == "the report"
        assert [prompt.split("<slice>\n")[1][0] for prompt in trial.prompts("implement")] == ["A", "C", "B"]
        assert "the correct" in trial.prompts("review")[1]

    @pytest.mark.parametrize(
        ("changes", "status", "last"),
        [
            ({"cut": queue("A", "B")}, "exhausted", "cut"),
            ({"cut": queue("A", needs_owner="Which?")}, "question", "cut"),
            ({"arbitrate": ruling("correct")}, "exhausted", "arbitrate"),
            ({"arbitrate": ruling("blocked")}, "blocked", "arbitrate"),
            ({"review": Fail()}, "exhausted", "review"),
        ],
    )
    def test_a_non_success_keeps_the_queue(self, go, changes, status, last):
        trial = go("adaptive-slices", self.script(**changes))
        assert (ending(trial), trial.labels[-1], trial.result["remaining"][0]) == (status, last, "A")

    @pytest.mark.parametrize("test", [Fail(), {"evidence": "red", "verdict": "failed"}])
    def test_a_final_check_that_did_not_pass_is_no_success(self, go, test):
        trial = go("adaptive-slices", self.script(test=test))
        assert (ending(trial), len(trial.result["accepted"])) == ("unverified", 1)


def writing(name, text, answer):
    def write(ask):
        (ask.folder / name).write_text(text)
        return answer

    return write


def test_stage_loop_needs_a_repository(go):
    trial = go("stage-loop", {})
    assert (ending(trial), "needs a git repository" in trial.error) == ("blocked", True)


class TestStageLoop:
    @pytest.fixture(autouse=True)
    def _repository(self, tmp_path):
        make_repository(tmp_path)

    def script(self, **changes):
        edits = InTurn(*(writing("app.py", f"first = {n}\n", f"try {n}") for n in (2, 3, 4)))
        return {"implement": edits, "review": review("ready"), "checks": review("ready"), **changes}

    def test_it_commits_what_was_last_reviewed_and_leaves_the_checkout_alone(self, go, tmp_path):
        fix, ready = review("needs-fix", "the flaw"), review("ready")
        trial = go(
            "stage-loop", self.script(review=InTurn(fix, ready, ready), checks=InTurn(ready, fix, ready)), longest=True
        )
        assert git(tmp_path, "show", f"{trial.result['branch']}:app.py") == "first = 4\n"
        assert "+first = 4" in trial.prompts("review")[2]
        assert "the flaw" in trial.prompts("implement")[2]
        assert git(tmp_path, "status", "--short") == ""

    def test_what_the_checks_change_is_reviewed_too(self, go):
        trial = go("stage-loop", self.script(checks=writing("litter", "x", review("ready"))))
        assert trial.status == "completed"
        assert ["litter" in prompt for prompt in trial.prompts("review")] == [False, True]

    @pytest.mark.parametrize(
        ("changes", "status"),
        [
            ({"checks": review("needs-fix")}, "exhausted"),
            ({"review": review("blocked")}, "blocked"),
            ({"review": Fail()}, "unverified"),
            ({"implement": "did nothing"}, "blocked"),
        ],
    )
    def test_a_non_success_commits_nothing(self, go, tmp_path, changes, status):
        trial = go("stage-loop", self.script(**changes))
        assert ending(trial) == status
        assert git(tmp_path, "rev-list", "--all", "--count") == "1\n"
        assert "implement" in changes or (tmp_path / trial.result["worktree"] / "app.py").read_text() != "first = 1\n"


class TestHumanContinuation:
    @pytest.fixture
    def waiting(self, go):
        trial = go("human-continuation", {"propose": "the proposal", "act": "done"})
        assert (trial.status, trial.labels) == ("awaiting_operator", ["propose"])
        return trial

    def test_approval_acts_on_what_was_shown(self, waiting):
        trial = waiting.answer("approve")
        assert (trial.result, trial.labels) == ("done", ["act"])
        assert "the proposal" in trial.prompts("act")[0]

    @pytest.mark.parametrize("answer", ["reject", None])
    def test_anything_else_does_nothing(self, waiting, answer):
        trial = waiting.answer(answer)
        assert (ending(trial), trial.labels) == ("rejected", [])


class TestPostCodeReview:
    ANGLES = ("boundaries", "simplicity", "contracts", "style")

    def script(self, **changes):
        children = {label: f"[the {label}]" for label in ("scope", *self.ANGLES, "necessity", "synthesis")}
        return {"change": REAL, "criteria": REAL, **children, **changes}

    def test_seven_children_see_the_change_and_the_criteria(self, go, tmp_path):
        make_repository(tmp_path)
        (tmp_path / "review-criteria.md").write_text("No globals.")
        trial = go("post-code-review", self.script(), longest=True, run_name="same")
        assert trial.result == "[the synthesis]"
        assert len(list(tmp_path.glob(".fanfold/runs/*/children/*"))) == 7
        assert all(text in trial.prompts("style")[0] for text in ("No globals.", "+first = 1", "[the scope]"))
        assert all(f"[the {label}]" in trial.prompts("synthesis")[0] for label in (*self.ANGLES, "necessity"))

        (tmp_path / "new.py").write_text("second = 1\n")
        change = go("post-code-review", self.script(), run_name="same").prompts("style")[0]
        assert ("?? new.py" in change, "+first = 1" in change) == (True, False)

        (tmp_path / "app.py").write_text("first = 2\n")
        assert "+first = 2" in go("post-code-review", self.script(), run_name="same").prompts("style")[0]

    def test_a_failed_angle_is_no_success_and_a_resume_mends_it(self, go):
        trial = go("post-code-review", self.script(contracts=Fail()))
        assert (ending(trial), trial.result["work"]) == ("unverified", "[the synthesis]")
        assert "its angle is unchecked" in trial.prompts("synthesis")[0]
        assert "<project-criteria>" not in trial.prompts("scope")[0]
        resumed = trial.resume(self.script())
        assert (resumed.status, resumed.labels) == ("completed", ["contracts", "necessity", "synthesis"])

    def test_no_report_is_written_from_no_reviews(self, go):
        trial = go("post-code-review", self.script(**dict.fromkeys(self.ANGLES, Fail())))
        assert (ending(trial), "synthesis" in trial.labels) == ("unverified", False)

    def test_there_must_be_something_to_review(self, go):
        assert ending(go("post-code-review", self.script(), input="")) == "blocked"


GOOD = source('return await run.agent(f"Greet {text}", label="greet")', head=STRICT_HEAD).decode()
INVALID = GOOD.replace("await ", "")


def runs(trial):
    made = launch(
        trial.project / trial.result["path"],
        project=trial.project,
        model="echo",
        input="Ada",
        expect_sha256=trial.result["sha256"],
    )
    return made.result


class TestPlan:
    def test_an_invalid_draft_ends_as_a_checked_file_that_runs(self, go):
        drafts = InTurn(f"Here:\n```python\n{INVALID}```\nDone.", GOOD.replace("Greet", "Ignore"), f"```\n{GOOD}```")
        trial = go("task/plan", {"author": drafts, "save": REAL, "review": InTurn(REVISE, ACCEPT)})
        assert "[missing-await]" in trial.prompts("author")[1]
        assert "the flaw" in trial.prompts("author")[2]
        assert trial.artifact("workflow.py") == GOOD
        assert runs(trial) == "Greet Ada"
        assert trial.resume().labels == []

    @pytest.mark.parametrize(
        ("draft", "verdict", "status"),
        [(INVALID, ACCEPT, "exhausted"), (GOOD, REVISE, "exhausted"), (GOOD, Fail(), "unverified")],
    )
    def test_a_non_success_delivers_no_file(self, go, tmp_path, draft, verdict, status):
        trial = go("task/plan", {"author": draft, "save": REAL, "review": verdict})
        assert (ending(trial), trial.result["work"]) == (status, draft)
        assert not list(tmp_path.glob(".fanfold/workspaces/*/workflow.py"))

    def test_a_changed_draft_is_not_taken_for_the_authors(self, go, tmp_path):
        trial = go("task/plan", {"author": GOOD, "save": REAL, "review": InTurn(Fail(), ACCEPT)})
        [draft] = tmp_path.glob(".fanfold/workspaces/*/draft-*.py")
        draft.write_text(GOOD + "# changed\n")
        assert "--fresh save" in trial.resume().error
        assert trial.resume(fresh=["save"]).status == "completed"


UNFINISHED = 'return {"ok": False, "reason": "This workflow is not finished."}'
GREET = [{"old": UNFINISHED, "new": 'return await run.agent(f"Greet {task}", label="greet")'}]
BROKEN = [{"old": UNFINISHED, "new": "import os"}]
GROW = [{"old": "@workflow", "new": "# more\n@workflow"}]


class TestPlanLight:
    def script(self, **changes):
        cuts = InTurn({"remaining": ["greet"]}, {"remaining": []})
        return {"design": TRIES, "review": ACCEPT, "cut": cuts, "edit": GREET, "save": REAL, **changes}

    @pytest.mark.parametrize(
        ("changes", "label", "told"),
        [
            ({"edit": InTurn(BROKEN, GREET)}, "edit", "[forbidden-import]"),
            ({"edit": InTurn([{"old": "absent", "new": ""}], GREET)}, "edit", "occurs 0 times"),
            ({"review": InTurn(ACCEPT, REVISE, ACCEPT, ACCEPT)}, "edit", "the flaw"),
            ({"review": InTurn(REVISE, ACCEPT, ACCEPT, ACCEPT)}, "design", "the flaw"),
        ],
    )
    def test_one_correction_leads_to_a_file_that_runs(self, go, changes, label, told):
        trial = go("task/plan-light", self.script(**changes))
        assert told in trial.prompts(label)[1]
        assert runs(trial) == "Greet Ada"

    @pytest.mark.parametrize(
        ("changes", "status", "edits"),
        [
            ({"review": Fail()}, "exhausted", 0),
            ({"edit": BROKEN}, "exhausted", 2),
            ({"cut": {"remaining": ["more"]}, "edit": GROW}, "exhausted", 6),
            ({"cut": {"remaining": []}}, "unverified", 0),
            ({"review": InTurn(ACCEPT, ACCEPT, Fail())}, "unverified", 1),
        ],
    )
    def test_a_non_success_delivers_no_file(self, go, tmp_path, changes, status, edits):
        trial = go("task/plan-light", self.script(**changes))
        assert (ending(trial), trial.labels.count("edit")) == (status, edits)
        assert "import os" not in trial.result["work"]
        assert not list(tmp_path.glob(".fanfold/workspaces/*/workflow.py"))
