"""Runs a workflow under test on the real engine, with scripted answers in place of models and programs."""

from orchestrator.testing.script import REAL, Ask, Fail, InTurn, Unscripted
from orchestrator.testing.trial import Trial, run_scripted

__all__ = ["REAL", "Ask", "Fail", "InTurn", "Trial", "Unscripted", "run_scripted"]
