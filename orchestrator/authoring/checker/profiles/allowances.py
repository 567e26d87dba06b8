"""What each profile allows. Whatever isn't named here is refused."""

from dataclasses import dataclass, replace

from orchestrator.engine.verdicts import Profile


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


@dataclass(frozen=True)
class Allowances:
    name: Profile
    run_members: frozenset[str]
    imports: frozenset[str]
    builtins: frozenset[str]
    methods: frozenset[str]  # of strings, lists and dicts
    literal_labels: bool = False
    computes: bool = False  # it may look into answers, with pure helpers


_ORCHESTRATING = _words(
    "agent try_agent parallel pipeline items phase log publish_artifact await_operator invoke_workflow"
)
_TOUCHING = _words("command worktree now random prompt_file workspace_dir consume_artifact check_source")

_STANDARD = Allowances(
    "standard",
    run_members=_ORCHESTRATING | _TOUCHING,
    imports=_words(
        "__future__.annotations orchestrator.Run orchestrator.workflow orchestrator.Outcome orchestrator.Worktree "
        "orchestrator.CommandResult orchestrator.Declined orchestrator.Artifact "
        "pydantic.BaseModel pydantic.Field pydantic.ConfigDict "
        "typing.Annotated typing.Any typing.Literal typing.Optional"
    ),
    builtins=_words("all any bool dict enumerate float int len list max min object range reversed str sum tuple zip"),
    methods=_words("append format items join keys values"),
)
_ORCHESTRATION_ONLY = replace(_STANDARD, name="orchestration-only", run_members=_ORCHESTRATING, literal_labels=True)
_DATAFLOW = replace(
    _ORCHESTRATION_ONLY,
    name="dataflow",
    imports=_STANDARD.imports | _words("json json.dumps json.loads json.JSONDecodeError"),
    builtins=_STANDARD.builtins
    | _words("abs divmod filter isinstance map repr round set sorted IndexError KeyError TypeError ValueError"),
    methods=_STANDARD.methods
    | _words(
        "add capitalize casefold copy count endswith extend find get index insert isalnum isalpha isdigit isspace "
        "lower lstrip model_dump model_dump_json partition pop removeprefix removesuffix replace reverse rfind "
        "rpartition rsplit rstrip setdefault sort split splitlines startswith strip title update upper zfill"
    ),
    computes=True,
)

ALLOWANCES = {allowed.name: allowed for allowed in (_STANDARD, _ORCHESTRATION_ONLY, _DATAFLOW)}
