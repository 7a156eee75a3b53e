from datetime import timedelta

import pytest
from django.core.management import call_command
from django.db import connection, transaction
from django.utils import timezone

from governance.ledger.integrity.pruning import prune
from governance.ledger.integrity.verification import verify
from governance.ledger.models import Alert, Checkpoint, Hold, Run, RunEvent
from tests.support.ledger import model_call, usage


@pytest.mark.parametrize(
    ("damage", "named"),
    [
        ("UPDATE ledger_daytotal SET spent_usd = spent_usd + 1e-12 WHERE payer = 'acme'", "day acme 2026-06-01"),
        ("DELETE FROM ledger_daytotal WHERE payer = '*'", "day global"),
        ("UPDATE ledger_usagetotal SET calls = 2", "usage acme"),
        ("UPDATE ledger_quartertotal SET spent_usd = 0", "quarter hour"),
        ("UPDATE ledger_run SET held_usd = 0", "held_usd is 0"),
        ("DELETE FROM ledger_hold WHERE state = 'settled'", "spent_usd is 0.006"),
    ],
)
def test_verify_names_a_total_that_disagrees_with_the_entries_and_exits_with_one(admin, capsys, damage, named):
    agent = admin.agent()
    agent.settle(agent.reserve(**model_call()), **usage())
    agent.reserve(usd="1")
    with pytest.raises(SystemExit, match="1"), transaction.atomic():
        connection.cursor().execute(damage)
        call_command("verify")
    assert named in capsys.readouterr().out


def test_pruning_keeps_totals_the_audit_log_and_all_that_is_unfinished(admin, clock):
    clock.set(timezone.now())
    finished = admin.agent()
    stopped, unsettled = admin.start(), admin.start()
    for agent in (finished, stopped):
        agent.settle(agent.reserve(**model_call()), **usage())
        agent.ok("PUT", f"{agent.path}/checkpoint", {"data": 1})
    unsettled.reserve(usd="2")
    for path in (f"{finished.path}/finish", f"{stopped.path}/stop", f"{unsettled.path}/finish"):
        admin.ok("POST", path)
    plain = admin.reserve(tenant="acme", usd="1")
    admin.settle(plain, usd="1")
    admin.ok("POST", f"/reservations/{plain['id']}/correct", {"usd": "0.50", "reason": "Refund"})
    before = (admin.days(), admin.get("/usage?group_by=tenant,model"), admin.get("/audit")["results"])

    clock.set(timezone.now() + timedelta(days=29))
    assert prune(actor="test", keep_days=30) == (0, 0, 0)
    clock.advance(2 * 86_400)
    assert prune(actor="test", keep_days=30) == (2, 1, 0)
    assert (admin.days(), admin.get("/usage?group_by=tenant,model"), admin.get("/audit")["results"][1:]) == before
    assert {str(run.id) for run in Run.objects.all()} == {stopped.id, unsettled.id}
    assert (Hold.objects.count(), Checkpoint.objects.count()) == (2, 1)


def test_a_large_run_goes_in_rounds_and_the_totals_balance_between_them(admin, clock, monkeypatch):
    monkeypatch.setattr("governance.ledger.integrity.pruning.ROWS_PER_ROUND", 2)
    clock.set(timezone.now())
    agent = admin.agent()
    for _ in range(5):
        agent.settle(agent.reserve(**model_call()), **usage())
    admin.ok("POST", f"{agent.path}/finish")
    clock.advance(4 * 86_400)
    left = []

    def go_on():
        left.append(Hold.objects.count())
        return not verify().mismatches and left[-1] > 1

    assert (prune(actor="test", keep_days=3, go_on=go_on), left) == ((4, 0, 0), [5, 5, 3, 1])
    assert prune(actor="test", keep_days=3) == (1, 1, 0)
    assert (admin.days().popitem()[1], RunEvent.objects.count()) == ("0.03", 0)


def test_only_alerts_that_were_acknowledged_long_ago_are_pruned(admin, clock):
    for engaged in (True, False, True):
        admin.switch("global", engaged)
    old, recent, unread = Alert.objects.order_by("id")
    for alert, days in ((old, 2), (recent, 2)):
        admin.ok("POST", f"/alerts/{alert.id}/acknowledge")
        clock.advance(days * 86_400)
    assert prune(actor="test", keep_days=3).alerts == 1
    assert set(Alert.objects.all()) == {recent, unread}
