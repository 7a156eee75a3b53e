import pytest

from tenants import heartbeats
from tests.console.pages import text_of
from tests.support.ledger import at


@pytest.fixture(autouse=True)
def noon(clock):
    clock.set(at("2026-06-01T12:00Z"))


def test_a_new_installation_has_a_checklist_until_every_step_is_done(viewer, api):
    assert "Get started" in text_of(viewer.get("/"))
    acme = api.tenant()
    assert '"tenant": "acme"' in text_of(viewer.get("/"))
    acme.reserve(usd="0.01")
    page = text_of(viewer.get("/"))
    assert "Set a ceiling" in page and "Add a channel" in page and "Burning fastest" in page
    api.ok("PATCH", "/global", {"daily_limit_usd": "50"})
    api.ok("POST", "/channels", {"kind": "email", "target": "ops@example.com"})
    assert "Get started" not in text_of(viewer.get("/"))


def test_the_checklist_can_be_dismissed_for_everyone(admin, viewer):
    admin.post("/checklist/dismiss")
    assert "Get started" not in text_of(viewer.get("/"))


def test_tenants_near_their_limit_are_judged_on_their_own_day_with_its_extra(viewer, api, clock):
    api.tenant("exactly", "10").spend("8")
    api.tenant("under", "10").spend("7.99")
    api.tenant("raised", "10", extra_today_usd="10").spend("9")
    api.tenant("tokyo", "10", timezone="Asia/Tokyo").spend("9")
    api.tenant("free", None).spend("99")
    assert [each.tenant.slug for each in viewer.get("/").context["near"]] == ["tokyo", "exactly"]
    clock.set(at("2026-06-01T15:00Z"))
    assert [each.tenant.slug for each in viewer.get("/").context["near"]] == ["exactly"]


def test_spend_by_hour_follows_the_zone_of_the_ceiling(viewer, api, clock):
    api.ok("PATCH", "/global", {"timezone": "Asia/Kolkata", "daily_limit_usd": "50"})
    acme = api.tenant()
    acme.spend("1")
    clock.advance(1800)
    acme.spend("2")
    text = text_of(viewer.get("/"))
    assert "$3.00 of $50.00" in text
    assert "17:00: $1.00" in text
    assert "18:00: $2.00" in text


def test_it_shows_what_is_burning_what_stopped_and_what_waits(viewer, api, clock):
    earlier = api.agent(max_usd="1", on_limit="ask")
    earlier.spend("0.9")
    clock.advance(61)
    slow, fast = api.start(), api.start()
    slow.spend("0.1")
    fast.spend("0.3")
    assert [str(run.id) for run in viewer.get("/").context["burning"]] == [fast.id, slow.id]
    slow.reserve(usd="0.75")
    assert (viewer.get("/").context["burning"][0].held_usd, "$0.75" in text_of(viewer.get("/"))) == (0.75, True)
    earlier.reserve(usd="0.2")
    page = viewer.get("/")
    assert page.context["stops"] == [("run_budget", 1, 1)]
    assert (page.context["running"], page.context["waiting"], page.context["open_alerts"]) == (2, 1, 1)
    assert "The run has spent $0.90 of its $1.00 budget" in text_of(page)


def test_a_quiet_supervisor_is_called_out(viewer, clock):
    heartbeats.beat("supervisor", clock.now())
    assert "The supervisor is not running" not in text_of(viewer.get("/"))
    clock.advance(31)
    assert "The supervisor is not running" in text_of(viewer.get("/"))


def test_an_alert_names_its_tenant_once(viewer, api):
    api.tenant(limit="1", name="Acme Ltd").spend("0.9")
    assert "Acme Ltd reached 80% of its daily limit" in text_of(viewer.get("/"))
