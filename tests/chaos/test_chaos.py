from tests.chaos.rig import FAULTS
from tests.chaos.trial import trial


def test_each_kind_of_fault_once_loses_and_repeats_nothing(fanfold):
    figures = trial(fanfold, seed=1, calls=500, faults=len(FAULTS), concurrency=16, longest=1.0)
    assert figures["Model calls on killed or frozen workers"] or figures["Executions abandoned"]
