"""Fanfold runs workflows of LLM agents: it fans calls out, and folds the answers back in declared order."""

from evidence.documents import Artifact
from evidence.errors import FanfoldError, Refused
from orchestrator.engine.errors import CallFailed, Declined, GroupFailed, Outcome, WorkflowError
from orchestrator.engine.run import CommandResult, Run
from orchestrator.engine.verdicts import Verdict
from orchestrator.engine.workflow import workflow
from orchestrator.engine.worktrees import Worktree
from orchestrator.launch import launch

__all__ = [
    "Artifact",
    "CallFailed",
    "CommandResult",
    "Declined",
    "FanfoldError",
    "GroupFailed",
    "Outcome",
    "Refused",
    "Run",
    "Verdict",
    "WorkflowError",
    "Worktree",
    "launch",
    "workflow",
]
