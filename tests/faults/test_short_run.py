import pytest

from tests.faults.run import fault_run
from tests.support import disks


@pytest.mark.tour
@pytest.mark.timeout(300)
def test_every_promise_holds_through_one_fault_of_each_kind():
    assert len(fault_run(count=None, seed=1, say=print)["faults"]) == 16 + disks.can_mount()
