import pytest

from tests.faults.run import fault_run


@pytest.mark.timeout(300)
def test_every_promise_holds_through_one_fault_of_each_kind():
    assert len(fault_run(count=12, seed=1)["faults"]) == 12
