import pytest

from tenants import days, imports, services
from tenants.errors import Problem
from tenants.models import AuditEntry, Tenant
from tests.support.ledger import at

ROWS = [("acme", {"daily_limit_usd": 5}), ("beta", {"daily_limit_usd": 5})]


@pytest.fixture(autouse=True)
def acme(clock):
    clock.set(at("2026-06-01T23:59Z"))
    services.create_tenant(actor="ada", slug="acme", values={"daily_limit_usd": 1})


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda: services.update_payer(actor="ada", slug="acme", values={"name": "Acme"}),
        lambda: services.create_tenant(actor="ada", slug="beta", values={"daily_limit_usd": 1}),
    ],
)
def test_a_change_between_the_plan_and_the_lock_undoes_the_whole_import(meanwhile):
    plan = imports.plan(actor="importer", rows=ROWS)
    meanwhile()
    with pytest.raises(Problem, match="nothing was imported"):
        imports.carry_out(plan)
    assert not Tenant.objects.filter(daily_limit_usd=5).exists()
    assert not AuditEntry.objects.filter(actor="importer").exists()


def test_a_plan_with_one_bad_row_saves_nothing():
    with pytest.raises(Problem, match="daily_limit_usd"):
        imports.carry_out(imports.plan(actor="importer", rows=[*ROWS, ("gamma", {"daily_limit_usd": -1})]))
    assert Tenant.objects.get().daily_limit_usd == 1


def test_an_imported_change_of_zone_never_reopens_a_day_that_has_ended(clock):
    rows = [("acme", {"timezone": "America/New_York"})]
    plan = imports.plan(actor="importer", rows=rows)
    clock.advance(120)
    with pytest.raises(Problem, match="Try again"):
        imports.carry_out(plan)
    imports.carry_out(imports.plan(actor="importer", rows=rows))
    assert days.billing_day(Tenant.objects.get(), clock.now()).date.isoformat() == "2026-06-02"
