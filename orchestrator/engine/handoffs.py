"""`await_operator`: a branch gets the answer that a person gave to this very question, or is parked."""

import time
from collections.abc import Iterable
from typing import Any

from evidence.documents import Question
from evidence.records import Call, call_name
from orchestrator.engine import checks, documents
from orchestrator.engine.branch import digest
from orchestrator.engine.errors import CallFailed, Declined, Halted, WorkflowError
from orchestrator.engine.session import Session
from orchestrator.engine.values import to_json

NO_OPERATOR = "This run has no operator. To let it ask, give --operator; a resume takes it too."
_LABEL = "operator"


def await_operator(session: Session, prompt: str, options: Iterable[str] | None, artifacts: Iterable[Any]) -> str:
    prompt = session.brief.redactor.text(checks.text("The question", prompt, may_be_blank=False))
    listed = () if options is None else tuple(checks.as_list("options", options))
    if len({checks.text("An option", option, may_be_blank=False) for option in listed}) < len(listed):
        raise WorkflowError("The options of a question must all differ.")
    shown = [documents.reference(given) for given in checks.as_list("artifacts", artifacts)]
    branch = session.occupy_branch()
    branch.busy = False
    # An answer is bound to what the person saw, and to the executions that came before it.
    seen = to_json((prompt, listed, [(artifact.name, artifact.sha256) for artifact in shown]))
    identity = session.next_identity(f"question {digest(seen)} after {branch.history:x}")[:10]
    name = call_name(_LABEL, branch.keys)
    for artifact in shown:
        documents.consume(session, artifact)
    if answer := session.brief.answers.get(identity):
        branch.fold(f"{identity} {answer.text!r}")
        said = "declined" if answer.text is None else f"answered {answer.text!r} to"
        session.voice.say("log", f"{answer.by} {said} question {identity}.", branch.keys)
        if answer.text is None:
            raise Declined(f"The operator declined the question: {prompt:.200}")
        return answer.text
    call = Call(identity, identity, _LABEL, branch.keys)
    if branch.blocked_by:
        raise CallFailed(call, "unconfirmed", f"It was not asked, since {branch.blocked_by.name} is unconfirmed.")
    if not session.brief.has_operator:
        raise CallFailed(call, "no-operator", NO_OPERATOR)
    session.parked.append(Question(identity, name, prompt, listed, shown, time.time()))
    branch.parked = True
    raise Halted
