from datetime import timedelta

import pytest
from django.db.models import F, Max, OuterRef, Subquery

from governance.demo import cast, history
from governance.ledger import ids
from governance.ledger.integrity.verification import verify
from governance.ledger.models import DayTotal, Hold, Run
from governance.ledger.reads import reports
from tenants.models import Tenant
from tests.support.ledger import at


@pytest.mark.parametrize("moment", ["2027-03-01T00:00:30Z", "2027-03-14T09:40Z"])
def test_at_any_hour_the_history_adds_up_lies_in_the_past_and_keeps_every_limit(clock, moment):
    now = at(moment)
    clock.set(now)
    history.load(history.Size(tenants=14, runs=1500, live=3))
    assert verify().mismatches == []
    assert Hold.objects.aggregate(last=Max("ended_at"))["last"] <= now
    limit = Subquery(Tenant.objects.filter(slug=OuterRef("payer")).values("daily_limit_usd"))
    assert not DayTotal.objects.annotate(limit=limit).filter(spent_usd__gt=F("limit")).exists()
    today = reports.today_of(Tenant.objects.all(), now)[cast.CROSSING]
    assert 0.6 < today.spent_usd / today.limit_usd < 0.8
    assert [Run.objects.filter(state=state).count() for state in ("stopped", "running")] == [7, 3]
    first = Hold.objects.earliest("id")
    second = timedelta(seconds=1)
    assert ids.new_id(first.created_at - second) < str(first.id) < ids.new_id(first.created_at + second)
