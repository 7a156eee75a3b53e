"""Plans, budgets and credit in the console."""

from decimal import Decimal
from random import Random

import pytest

from governance.ledger import ids
from governance.ledger.models import Hold, Run
from governance.ledger.reads import fullness
from governance.ledger.reads.standing import fullest, meters
from tenants.models import ApiKey, Budget, Plan, Tenant
from tests.console.pages import confirm, fields_of, text_of, upload
from tests.console.routes import HOSTILE
from tests.support.ledger import Api, at

DAY_S = 86_400


@pytest.fixture(autouse=True)
def noon(clock):
    clock.set(at("2026-06-01T12:00Z"))


@pytest.fixture
def pro(api):
    api.ok("POST", "/plans", {"slug": "pro", "name": "Pro plan"})
    return api.budget("month", "100", plan="pro")


def send(client, path, **values):
    return client.post(path, fields_of(client.get(path)) | values, follow=True)


def test_a_plan_is_made_given_a_budget_used_changed_and_deleted(admin, api):
    assert "plan" not in admin.get("/tenants/-/new").context["form"].fields
    send(admin, "/plans/-/new", slug="free", allowed_models="gpt-5-mini,\r\ngpt-5-nano")
    assert Plan.objects.get().allowed_models == ["gpt-5-mini", "gpt-5-nano"]
    assert "Monthly budget" in text_of(send(admin, "/plans/free/budgets/new", limit_usd="$5"))
    assert "duplicate" in text_of(send(admin, "/plans/free/budgets/new", limit_usd="6"))
    send(admin, "/tenants/-/new", slug="acme", plan="free", billing_day="15")
    assert Api(api.key, tenant="acme").reserve(usd="6").outcome == "budget_exceeded"
    send(admin, f"/budgets/{Budget.objects.get().pk}/edit", limit_usd="7", alert_percents="none")
    assert [(each["limit_usd"], each["resets_at"][:10]) for each in api.standing()] == [("7.00", "2026-06-15")]
    assert Budget.objects.get().alert_percents == []
    send(admin, "/plans/free/edit", allowed_models="")
    assert Plan.objects.get().allowed_models is None
    assert "cannot be deleted while it has 1 tenant" in text_of(admin.post("/plans/free/delete", follow=True))
    assert "Either enter an amount" in text_of(send(admin, "/tenants/acme/edit", plan=""))
    send(admin, "/tenants/acme/edit", plan="", no_limit="on")
    admin.post("/plans/free/delete")
    assert not Plan.objects.exists() and not Budget.objects.exists()


def test_a_plans_budget_is_overridden_for_one_user_and_applies_again_once_that_is_deleted(admin, api, pro):
    api.budget("day", "1", plan="pro", per="user")
    api.tenant(plan="pro").spend("0.5", user=HOSTILE)
    page = admin.get("/tenants/acme/budgets", {"user": HOSTILE})
    [row] = [row for row in page.context["rows"] if row.meter and row.meter.user]
    shown = send(admin, f"/tenants/acme/budgets/new?{row.override}", limit_usd="2")
    assert f"User {HOSTILE} $0.50 spent and $0.00 held of $2.00" in text_of(shown) and HOSTILE not in shown.text
    assert shown.context["dearests"][0]["rows"][0]["meter"].limit_usd == 2
    admin.post(f"/budgets/{Budget.objects.latest('id').pk}/delete")
    assert admin.get("/tenants/acme").context["dearests"][0]["rows"][0]["meter"].limit_usd == 1


def test_a_budget_of_the_installation_shows_in_settings_and_on_the_overview(admin, api):
    api.tenant().spend("9")
    assert "$9.00 spent and $0.00 held of $10.00" in text_of(send(admin, "/settings/budgets/new", limit_usd="10"))
    assert "Monthly budget: $9.00 of $10.00" in text_of(admin.get("/"))


def test_credit_is_added_once_on_a_reload_and_is_not_taken_back_below_zero(admin, api):
    acme, path = api.tenant(), "/tenants/acme/credit"
    for _ in range(2):
        admin.post(path, {"usd": "20", "csrfmiddlewaretoken": "a page's"})
    acme.spend("5")
    assert "Only $15.00" in text_of(admin.post(path, {"usd": "16", "take_back": "1"}))
    page = admin.post(path, {"usd": "10", "take_back": "1"}, follow=True)
    assert (page.context["balance_usd"], [row.usd for row in page.context["page"].rows]) == (5, [-10, 20])


def test_an_observing_budget_shows_what_it_would_have_refused(viewer, api):
    acme = api.tenant()
    budget = api.budget("week", "1", tenant="acme", mode="observe")
    for usd in ("0.9", "2", "3"):
        acme.spend(usd)
    assert "Would have refused 2 calls" in text_of(viewer.get("/tenants/acme"))
    assert viewer.get(f"/budgets/{budget['id']}").context["total"] == {"refused": 2, "usd": 5}
    assert viewer.get("/").context["near"] == []


def test_tenants_are_ranked_as_the_ledger_itself_would_rank_them(viewer, api, clock, pro):
    dice = Random(1)
    api.feature("other")
    api.budget("day", "70", plan="pro")
    for n in range(14):
        calendar = {"timezone": dice.choice(["UTC", "Asia/Tokyo"]), "billing_day": dice.choice([1, 6, 31])}
        api.tenant(f"t{n:02}", plan=dice.choice(["pro", None]), **calendar)
    slugs = list(Tenant.objects.values_list("slug", flat=True))
    for _ in range(5):  # Budgets come both before and after spend, so that some have no counter yet.
        clock.advance(1.7 * DAY_S)
        for slug in slugs:
            usd, feature = str(dice.randint(1, 19)), dice.choice(["default", "other"])
            if (hold := api.reserve(tenant=slug, usd=usd, feature=feature)).status == 201:
                api.settle(hold, usd=usd)
            budget = {"period": dice.choice(Budget.Period.values), "feature": dice.choice([None, "other"])}
            if dice.random() < 0.4:
                api.post("/budgets", {"tenant": slug, "limit_usd": str(dice.randint(20, 60)), **budget})
        api.ok("PATCH", f"/tenants/{dice.choice(slugs)}", {"billing_day": dice.randint(2, 12)})
        shares = {slug: found.share if (found := fullest(meters(slug))) else -1 for slug in slugs}
        ranked = [shares[slug] for slug in fullness.ranked(clock.now(), end=99).slugs]
        assert ranked == sorted(shares.values(), reverse=True)
    near = {slug for slug, share in shares.items() if share >= Decimal("0.8")}
    assert near and set(viewer.get("/tenants?show=near").context["page"].rows) == near
    assert viewer.get("/").context["near_total"] == len(near)


@pytest.mark.parametrize("groups", ["user", "key", "plan,month", "month,user", "key,model", "day,plan"])
def test_every_row_and_subtotal_of_usage_leads_to_exactly_its_charges(viewer, api, clock, pro, groups):
    acme, other, backend = api.tenant(plan="pro"), api.tenant("other"), Api(api.with_key().key, tenant="acme")
    api.feature()
    for when in ("2026-05-31T12:00Z", "2026-06-01T12:00Z"):
        clock.set(at(when))
        for client, user in ((acme, " ada&co"), (other, " ada&co"), (backend, "bob"), (acme, None)):
            client.spend("1", **({"user": user} if user else {}))
        api.start(user="eve").spend("2", tool="search")
    for hold in Hold.objects.all():  # An id takes its time from the machine, whose clock has not been moved.
        Hold.objects.filter(pk=hold.pk).update(id=ids.new_id(hold.created_at))
    Hold.objects.filter(user="eve").update(user=None, key_id=None)  # As an upgrade leaves them.
    rows = viewer.get(f"/usage?group_by={groups}").context["page"].rows
    subtotals = [row["subtotal"] for row in rows if "subtotal" in row]
    assert sum(row["spent_usd"] for row in rows) == 12 and (subtotals or groups == "key")
    for row in rows + subtotals:
        charges = viewer.get(row["charges"]).context["page"].rows
        assert (len(charges), sum(hold.cost_usd for hold in charges)) == (row["calls"], row["spent_usd"])


def test_the_import_takes_a_plan_by_slug_or_name_in_any_case(admin, api, pro):
    api.tenant("leaving", plan="pro")
    confirm(admin, upload(admin, "Slug;Plan;Billing day\na;PRO;15\nb;pro plan;\nleaving;none;\n"))
    found = Tenant.objects.order_by("slug").values_list("plan", "billing_day")
    assert list(found) == [("pro", 15), ("pro", 1), (None, 1)]
    assert "no plan named 'gold'" in text_of(upload(admin, "slug,plan\nc,gold\n"))


def test_a_key_can_be_a_readers_or_a_users_and_can_expire(admin, api, clock):
    api.tenant()
    shown = send(admin, "/settings/keys/new", role="reader", tenant="acme", expires_at="2026-06-02T00:00")
    assert "/tenants/acme/budgets" in shown.text and Api(shown.context["key"]).get("/usage").status == 200
    send(admin, "/settings/keys/new", role="agent", tenant="acme", user="ada")
    assert ApiKey.objects.latest("id").user == "ada"
    clock.advance(DAY_S)
    assert "Expired 12 h ago" in text_of(admin.get("/settings/keys"))


def test_a_run_that_a_budget_stopped_names_it_and_goes_on_only_if_it_is_an_agent_keys(viewer, api, pro):
    api.tenant(plan="pro")
    api.feature()
    agent = api.start()
    assert agent.reserve(usd="101").outcome == "budget_exceeded"
    page = viewer.get(f"/runs/{agent.id}")
    assert "monthly budget" in page.text and "resets on Jul 1, 2026" in text_of(page) and "by itself" not in page.text
    Run.objects.update(agent_key_id=ApiKey.objects.first().pk)
    assert "goes on by itself" in text_of(viewer.get(f"/runs/{agent.id}"))


def test_the_installations_month_follows_its_own_billing_day(admin, api):
    acme = api.tenant()
    api.budget("month", "5")
    send(admin, "/settings", billing_day="15")
    acme.spend("5")
    assert (api.get("/global")["billing_day"], acme.reserve(usd="1")["resets_at"][:10]) == (15, "2026-06-15")


@pytest.mark.parametrize("owner", [{"tenant": "acme"}, {"plan": "pro"}, {}])
def test_a_daily_limit_that_is_set_to_nothing_on_its_own_page_clears_what_was_added(admin, api, pro, owner):
    acme, other = api.tenant(plan="pro", daily_limit_usd=None), api.tenant("other", "1", plan="pro")
    daily = api.budget("day", "1", **owner)
    for path in ("/tenants/acme", "/tenants/other", "/global"):
        api.ok("PATCH", path, {"extra_today_usd": "50"})
    send(admin, f"/budgets/{daily['id']}/edit", limit_usd="0")
    assert (acme.reserve(usd="2").status, other.reserve(usd="2").status) == (402, 201 if owner else 402)


def test_an_allowed_model_that_has_no_price_is_questioned(admin, api):
    assert "No price is listed for gtp-5." in text_of(
        send(admin, "/plans/-/new", slug="a", allowed_models="GPT-5 gtp-5")
    )
    api.tenant()
    assert "No price" not in text_of(send(admin, "/tenants/acme/edit", allowed_models="None"))
    assert Tenant.objects.get().allowed_models == []


def test_saving_a_plans_budget_names_the_tenants_that_it_does_not_reach(admin, api, pro):
    api.tenant(limit="5", plan="pro"), api.tenant("follows", plan="pro", daily_limit_usd=None)
    api.budget("month", "1", tenant="follows", mode="observe"), api.budget("month", "1", tenant="follows", user="ada")
    page = send(admin, "/plans/pro/budgets/new", period="day", limit_usd="20")
    assert "does not apply to 1 tenant whose own daily limit replaces it: acme." in text_of(page)
    assert "does not apply" not in text_of(send(admin, f"/budgets/{pro['id']}/edit", limit_usd="200"))


def test_a_new_budget_follows_the_user_that_was_looked_up_and_takes_a_feature_in_any_case(admin, api):
    api.tenant()
    path = "/tenants/acme/budgets/new?user=ada"
    assert fields_of(admin.get(path))["per"] == "user"
    send(admin, path, limit_usd="1", feature="Default")
    assert [(budget.user, budget.feature) for budget in Budget.objects.filter(per="user")] == [("ada", "default")]
