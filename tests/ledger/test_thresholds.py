import pytest

from governance.ledger.models import Alert
from tests.support.ledger import supervise


def raised():
    alerts = Alert.objects.filter(kind="threshold").order_by("id")
    return [(alert.tenant_id, alert.data["percent"], alert.data["limit_usd"]) for alert in alerts]


def test_only_settled_spend_reaches_a_threshold_and_only_once(admin):
    acme = admin.tenant(limit="10")
    acme.spend("7")
    acme.settle(acme.reserve(usd="2"), usd="0.10")
    assert raised() == []
    acme.settle(acme.reserve(usd="0.50"), usd="1")
    acme.spend("0.20")
    assert raised() == [("acme", 80, "10.00")]


def test_each_payer_and_day_has_its_own_alerts_at_its_own_percentages(admin, clock):
    x, y = admin.tenant("x", "10"), admin.tenant("y", "10", alert_percents=[50])
    admin.ok("PATCH", "/global", {"daily_limit_usd": "100", "alert_percents": [13]})
    x.spend("8")
    clock.advance(86_400)
    x.spend("8")
    y.spend("5")
    assert raised() == [("x", 80, "10.00"), ("x", 80, "10.00"), ("y", 50, "10.00"), (None, 13, "100.00")]


def test_raising_a_limit_rearms_its_alerts(admin):
    acme = admin.tenant(limit="10")
    acme.spend("8")
    admin.ok("PATCH", "/tenants/acme", {"extra_today_usd": "10"})
    acme.spend("7")
    acme.spend("1")
    assert raised() == [("acme", 80, "10.00"), ("acme", 80, "20.00")]


def test_a_final_refusal_has_its_own_alert_once_a_period_and_a_true_hundred_percent_follows(admin):
    acme = admin.tenant(limit="10")
    hold = acme.reserve(usd="6")
    acme.reserve(usd="6")
    assert raised() == []
    acme.reserve(usd="12")
    acme.reserve(usd="11")
    (refused,) = Alert.objects.values_list("data", flat=True)
    assert (refused["refused"], refused["requested_usd"], refused["spent_usd"]) == (True, "12.00", "0.00")
    acme.settle(hold, usd="10")
    assert raised()[1:] == [("acme", 80, "10.00"), ("acme", 100, "10.00")]


def test_with_no_percentages_a_refusal_raises_nothing(admin):
    admin.tenant(limit="10", alert_percents=[]).reserve(usd="12")
    assert raised() == []


def test_a_correction_that_takes_spend_back_under_a_threshold_arms_it_again(admin, clock):
    acme = admin.tenant(limit="10")
    hold = acme.reserve(usd="10")
    clock.advance(600)
    supervise()
    acme.settle(hold, usd="0.10")
    acme.spend("9.90")
    assert raised() == [("acme", 80, "10.00"), ("acme", 100, "10.00")] * 2


@pytest.mark.parametrize("period", ["day", "week"])
def test_a_period_that_is_over_is_judged_by_the_limit_that_it_had(admin, clock, period):
    acme, budget = admin.tenant(), admin.budget(period, "10", tenant="acme")
    hold = acme.reserve(usd="1")
    acme.settle(hold, usd="1")
    clock.advance(8 * 86_400)
    admin.ok("PATCH", f"/budgets/{budget['id']}", {"limit_usd": "2"})
    for usd, expected in (("5", []), ("9", [("acme", 80, "10.00")])):
        admin.ok("POST", f"/reservations/{hold['id']}/correct", {"usd": usd, "reason": "The invoice"})
        assert raised() == expected


def test_users_budgets_alert_only_at_percentages_of_their_own(admin):
    acme = admin.tenant()
    admin.budget("day", "1", tenant="acme", per="user")
    month = admin.budget("month", "2", tenant="acme", per="user", alert_percents=[50])
    for user in ("ada", "bob"):
        acme.spend("1", user=user)
    alerts = Alert.objects.order_by("id").values_list("data__user", "data__budget__id", "data__percent")
    assert list(alerts) == [("ada", month["id"], 50), ("bob", month["id"], 50)]


def test_each_top_up_arms_the_credit_alerts_again_for_what_is_then_left(admin):
    acme = admin.tenant()
    admin.ok("POST", "/tenants/acme/credits", {"usd": "1000"})
    acme.spend("995")
    acme.reserve(usd="6")
    Alert.objects.all().delete()
    admin.ok("POST", "/tenants/acme/credits", {"usd": "95"})
    acme.spend("79")
    assert raised() == []
    acme.settle(hold := acme.reserve(usd="1"), usd="1")
    admin.ok("POST", f"/reservations/{hold['id']}/correct", {"usd": "0", "reason": "Refunded"})
    acme.spend("2")
    acme.reserve(usd="30")
    assert [alert["headline"] for alert in admin.get("/alerts")["results"]][::-1] == [
        "acme reached 80% of its prepaid credit: $20.00 is left",
        "acme reached 80% of its prepaid credit: $19.00 is left",
        "A call of up to $30.00 was refused for acme by its prepaid credit: $19.00 is left",
    ]
