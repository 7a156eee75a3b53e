from decimal import Decimal

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tenants.models import Tenant
from tests.console.pages import fields_of, text_of
from tests.support.ledger import at

NEW = {"slug": "acme", "timezone": "UTC", "alert_percents": "80, 100"}


@pytest.fixture(autouse=True)
def noon(clock):
    clock.set(at("2026-06-01T12:00Z"))


def listed(client, query=""):
    return client.get(f"/tenants{query}").context["page"].rows


def test_tenants_are_sorted_by_the_share_of_their_own_day_with_its_extra(viewer, api, clock):
    api.tenant("tokyo", "10", timezone="Asia/Tokyo").spend("9")
    api.tenant("half", "10").spend("5")
    api.tenant("raised", "10", extra_today_usd="90").spend("8")
    api.tenant("free", None, name="A free one").spend("50")
    assert listed(viewer) == ["tokyo", "half", "raised", "free"]
    assert listed(viewer, "?sort=spent") == ["free", "tokyo", "raised", "half"]
    assert listed(viewer, "?q=FREE+o") == ["free"]
    assert listed(viewer, "?q=%25") == []
    clock.set(at("2026-06-01T15:00Z"))
    assert listed(viewer) == ["half", "raised", "tokyo", "free"]
    api.ok("PATCH", "/tenants/half", {"timezone": "Asia/Tokyo"})
    assert listed(viewer)[0] == "half"


def test_a_long_list_is_paged_and_takes_no_more_queries(viewer, api):
    def queries():
        with CaptureQueriesContext(connection) as captured:
            viewer.get("/tenants")
        return len(captured)

    api.tenant("t")
    few = queries()
    Tenant.objects.bulk_create(Tenant(slug=f"t{n:02}", created_at=at("2026-06-01T00:00Z")) for n in range(60))
    assert queries() == few
    following = viewer.get("/tenants?sort=name").context["page"].next_url
    assert listed(viewer, following.removeprefix("/tenants")) == [f"t{n}" for n in range(49, 60)]


@pytest.mark.parametrize("limit", [{}, {"daily_limit_usd": "5", "no_limit": "on"}])
def test_a_new_tenant_needs_a_limit_or_the_choice_of_none(admin, limit):
    assert "daily_limit_usd" not in fields_of(admin.get("/tenants/-/new"))
    assert "Either enter an amount" in text_of(admin.post("/tenants/-/new", NEW | limit))
    assert admin.post("/tenants/-/new", NEW | {"no_limit": "on"}).url == "/tenants/acme"
    assert Tenant.objects.get().daily_limit_usd is None


@pytest.mark.parametrize(
    ("field", "typed", "said"),
    [
        ("daily_limit_usd", "1,200", "no commas"),
        ("daily_limit_usd", "NaN", "no commas"),
        ("daily_limit_usd", "-1", "greater than or equal to 0"),
        ("timezone", "Mars/Olympus", "not an IANA time zone"),
        ("alert_percents", "eighty", "whole percentages"),
        ("slug", "a b", "Use up to 64 letters"),
    ],
)
def test_a_bad_value_is_named_beside_its_field(admin, field, typed, said):
    response = admin.post("/tenants/-/new", NEW | {"daily_limit_usd": "5", field: typed})
    assert said in response.context["form"].errors[field][0]
    assert not Tenant.objects.exists()


def test_a_stale_form_shows_the_colleagues_change_before_it_can_be_overwritten(admin, api):
    api.tenant(limit="10")
    opened = fields_of(admin.get("/tenants/acme/edit"))
    api.ok("PATCH", "/tenants/acme", {"daily_limit_usd": "2"})
    refused = admin.post("/tenants/acme/edit", opened | {"name": "Acme"})
    assert refused.context["form"].errors["daily_limit_usd"] == ["The saved value is now 2.00."]
    assert Tenant.objects.get().daily_limit_usd == 2
    admin.post("/tenants/acme/edit", fields_of(refused) | {"daily_limit_usd": "$1,200.50"})
    assert Tenant.objects.values_list("name", "daily_limit_usd").get() == ("Acme", Decimal("1200.5"))


def test_adding_for_today_lets_calls_through_until_the_day_ends(operator, api, clock):
    acme = api.tenant(limit="1")
    acme.spend("1")
    operator.post("/tenants/acme", {"usd": "2"})
    assert "Limit today$4.00$3.00 of it added" in text_of(operator.post("/tenants/acme", {"usd": "1"}, follow=True))
    acme.spend("3")
    clock.advance(86_400)
    assert "Daily limit$1.00" in text_of(operator.get("/tenants/acme"))


def test_a_tenants_page_covers_thirty_days_its_runs_and_its_alerts(viewer, api, clock):
    acme = api.tenant(limit="10")
    api.feature("mailer")
    acme.spend("7")
    clock.advance(86_400)
    acme.spend("2", feature="mailer")
    clock.advance(29 * 86_400)
    acme.spend("8")
    api.start(feature="mailer", user="ada")
    page = text_of(viewer.get("/tenants/acme"))
    assert "Last 30 days · $10.00" in page
    assert "default1$8.00 80% mailer1$2.00 20%" in page
    assert "ada Running" in page and "acme reached 80% of its daily limit" in page
    assert viewer.get("/tenants/*").status_code == viewer.get("/tenants/acne").status_code == 404


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("timezone=Asia/Tokyo", "Jun 2, 2026, 00:00 JST, in 3 h."),
        ("of=acme&timezone=Asia/Tokyo", "Jun 2, 2026, 09:00 JST, in 12 h. A change of zone never cuts"),
        ("of=acme&timezone=America/Sao_Paulo", "Jun 2, 2026, 00:00 UTC−03, in 15 h."),
        ("of=*&timezone=Tok", "choose its zone"),
    ],
)
def test_the_zone_picker_says_when_the_day_would_next_reset(admin, api, query, said):
    api.tenant()
    assert said in text_of(admin.get(f"/tenants/-/next-reset?{query}"))


def test_a_tenant_and_a_feature_made_by_mistake_are_deleted(admin, api):
    api.tenant()
    api.feature()
    api.with_key(tenant="acme")
    assert "Deleted with it: 1 key." in text_of(admin.get("/tenants/acme/delete"))
    assert "No tenants yet" in text_of(admin.post("/tenants/acme/delete", follow=True))
    assert "Deleted agent" in text_of(admin.post("/features/agent/delete", follow=True))


@pytest.mark.parametrize(
    ("page", "add", "change", "resource"),
    [
        ("/tenants/acme", "/tenants/acme", "/tenants/acme/extra", "/tenants/acme"),
        ("/settings", "/settings/extra", "/settings/extra/change", "/global"),
    ],
)
def test_what_was_added_for_today_can_be_changed_and_a_limit_of_nothing_clears_it(
    operator, api, page, add, change, resource
):
    acme = api.tenant()
    api.ok("PATCH", resource, {"daily_limit_usd": "10"})
    for _ in range(2):
        operator.post(add, {"usd": "5000", "csrfmiddlewaretoken": "of one page"})
    assert f'href="{change}"' in operator.get(page).text and api.get(resource)["extra_today_usd"] == "5000.00"
    operator.post(change, fields_of(operator.get(change)) | {"extra_today_usd": "50.00"})
    assert api.get(resource)["today"]["limit_usd"] == "60.00"
    api.ok("PATCH", resource, {"daily_limit_usd": "0"})
    assert acme.reserve(usd="1").status == 402


def test_a_zone_is_taken_in_any_letter_case(admin):
    assert "00:00 JST" in text_of(admin.get("/tenants/-/next-reset?timezone=asia/tokyo"))
    admin.post("/tenants/-/new", NEW | {"no_limit": "on", "timezone": "asia/tokyo"})
    assert Tenant.objects.get().timezone == "Asia/Tokyo"


def test_an_archived_tenant_leaves_the_lists_and_the_banner_until_it_is_brought_back(admin, api):
    run = api.agent(limit="1", max_usd=None)
    run.spend("0.9")
    api.switch("tenant/acme")
    run.reserve(usd="0.01")

    def traces():
        overview = admin.get("/")
        rows = (listed(admin), overview.context["near"], overview.context["waiting"])
        return [*rows, "/switches/lift" in admin.get("/switches").text, "Kill switch engaged" in overview.text]

    assert all(traces()) and listed(admin, "?show=near") == ["acme"]
    assert admin.get("/tenants/acme/delete").url == "/tenants/acme/archive"
    page = text_of(admin.post("/tenants/acme/archive", {"reason": "They left"}, follow=True))
    assert "This tenant is archived" in page and "Last 30 days · $0.90" in page
    assert not any(traces()) and listed(admin, "?show=archived") == ["acme"]
    admin.post("/tenants/acme/restore", {"reason": ""})
    assert all(traces())
