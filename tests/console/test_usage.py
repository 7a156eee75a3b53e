from decimal import Decimal

import pytest

from governance.console import periods
from governance.console.usage import selectors
from governance.ledger import ids
from governance.ledger.integrity.verification import verify
from governance.ledger.models import Hold
from tests.console.pages import fields_of, text_of
from tests.support.ledger import at, supervise


@pytest.fixture
def expired(api, clock):
    """A charge of $2 that is an estimate, beside $6 that is not."""
    acme = api.tenant()
    acme.spend("5")
    acme.spend("1", tool="=search")
    hold = acme.reserve(usd="2", ttl_s=1)
    clock.advance(2)
    supervise()
    return f"/usage/charges/{hold['id']}"


def test_the_estimated_share_is_apart_and_leads_to_its_charges(viewer, expired):
    page = viewer.get("/usage")
    assert (page.context["total"]["spent_usd"], page.context["total"]["estimated_usd"]) == (8, 2)
    assert "25.0%" in text_of(page)
    charges = viewer.get(f"{page.context['charges']}&estimated=true").context["page"].rows
    assert [f"/usage/charges/{hold.id}" for hold in charges] == [expired]


def test_a_row_leads_to_the_charges_behind_it(viewer, expired):
    (row,) = [row for row in viewer.get("/usage?group_by=day,model").context["page"].rows if row["model"]]
    assert [hold.cost_usd for hold in viewer.get(row["charges"]).context["page"].rows] == [1]


def test_the_default_period_takes_in_the_zones_at_both_ends_of_the_day(viewer, api):
    api.tenant("first", timezone="Pacific/Kiritimati").spend("1")
    api.tenant("last", timezone="Etc/GMT+12").spend("2")
    assert viewer.get("/usage").context["total"]["spent_usd"] == 3
    assert len(viewer.get("/usage/charges").context["page"].rows) == 2


def test_paging_by_tenant_reaches_every_row_once_dearest_first(viewer, api, monkeypatch):
    monkeypatch.setattr(selectors, "PAGE_SIZE", 2)
    for n in range(1, 6):
        tenant = api.tenant(f"t{n}")
        tenant.spend(f"{n}0")
        tenant.spend("1", tool="search")

    def all_pages(query):
        page = viewer.get(f"/usage{query}").context["page"]
        return page.rows + (all_pages(page.next_url) if page.next_url else [])

    assert [row["tenant"] for row in all_pages("?group_by=tenant")] == ["t5", "t4", "t3", "t2", "t1"]
    rows = all_pages("?group_by=tenant&group_by=model")
    assert (len(rows), sum(row["spent_usd"] for row in rows)) == (10, 155)


def test_the_export_matches_the_api(viewer, api, expired):
    ours = viewer.get("/usage.csv?group_by=tenant,model").getvalue().decode("utf-8-sig")
    theirs = api.client.get("/api/v1/usage?group_by=tenant,model&format=csv", HTTP_AUTHORIZATION=f"Bearer {api.key}")
    assert ours == theirs.getvalue().decode("utf-8-sig")
    assert "acme,tool:=search,1,0,0,0,1.00,0.00" in ours


@pytest.mark.parametrize("query", ["from=soon", "from=2026-02-02&to=2026-02-01", "to=9999-12-31", "group_by=colour"])
def test_a_period_or_grouping_that_makes_no_sense_is_named(viewer, query):
    assert viewer.get(f"/usage?{query}").context["form"].errors
    assert viewer.get(f"/usage.csv?{query}").status_code == 400


def test_a_long_period_is_charted_in_weeks_or_more(viewer, expired):
    page = viewer.get("/usage?from=2000-01-01&to=2999-12-31")
    assert page.text.count("chart-bar") <= periods.MAX_BARS
    assert "Highest: $8.00" in page.text


def test_a_correction_changes_every_total_and_a_stale_one_is_refused_once(admin, api, expired):
    stale = fields_of(admin.get(expired)) | {"reason": "From the invoice"}
    assert "From $2.00 to $0.25" in text_of(admin.post(expired, stale | {"usd": "0.25"}, follow=True))
    total = admin.get("/usage").context["total"]
    assert (total["spent_usd"], total["estimated_usd"]) == (Decimal("6.25"), 0)
    refused = admin.post(expired, stale | {"usd": "1"})
    assert "changed after you opened it" in text_of(refused)
    assert admin.post(expired, fields_of(refused)).status_code == 302
    assert (api.today()[0], verify().mismatches) == ("7.00", [])


def test_a_days_last_charge_is_listed_even_after_its_tenant_has_moved_east(viewer, api, clock):
    clock.set(at("2026-06-02T06:59Z"))
    api.tenant(timezone="America/Los_Angeles").spend("1")
    Hold.objects.update(id=ids.new_id(at("2026-06-02T06:59Z")))
    day = "/usage/charges?from=2026-06-01&to=2026-06-01"
    assert len(viewer.get(day).context["page"].rows) == 1
    api.ok("PATCH", "/tenants/acme", {"timezone": "Asia/Tokyo"})
    assert len(viewer.get(day).context["page"].rows) == 1


def test_the_last_30_days_are_the_same_under_features_and_usage(viewer, api, clock):
    clock.set(at("2026-05-03T03:00Z"))
    acme = api.tenant(timezone="Asia/Tokyo")
    acme.spend("7")
    clock.set(at("2026-06-01T20:00Z"))
    acme.spend("1")
    assert viewer.get("/usage").context["total"]["spent_usd"] == 1
    assert sum(row["spent_usd"] for row in viewer.get("/features").context["rows"]) == 1
