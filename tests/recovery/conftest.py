import pytest


@pytest.fixture
def cluster(fanfold, broker):
    """One worker, which every run of the test uses. It loads a provider's library once, not once a run."""
    fanfold.env["FANFOLD_BROKER"] = broker.url
    return fanfold.worker(broker)
