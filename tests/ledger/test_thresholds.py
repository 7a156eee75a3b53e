from governance.ledger.models import Alert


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


def test_each_scope_and_day_has_its_own_alerts_at_its_own_percentages(admin, clock):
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


def test_the_days_first_final_refusal_fires_one_hundred_percent(admin):
    acme = admin.tenant(limit="10")
    acme.reserve(usd="6")
    acme.reserve(usd="6")
    assert raised() == []
    acme.reserve(usd="11")
    acme.reserve(usd="12")
    assert raised() == [("acme", 100, "10.00")]
