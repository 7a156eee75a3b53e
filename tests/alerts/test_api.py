import pytest
from django.core import serializers

from governance.alerts import services
from governance.alerts.models import Channel
from governance.ledger.models import Alert
from tenants.models import AuditEntry


def test_alerts_are_kept_listed_and_acknowledged_with_no_channel(admin, sweep):
    admin.tenant(limit="10").spend("8")
    admin.switch("global")
    sweep()
    switch, threshold = admin.get("/alerts")["results"]
    assert (threshold["tenant"], threshold["data"]["percent"], threshold["deliveries"]) == ("acme", 80, [])
    assert admin.get("/alerts?tenant=acme&kind=threshold")["results"] == [threshold]

    done = admin.post(f"/alerts/{threshold['id']}/acknowledge")
    assert done["acknowledged_at"] and done["acknowledged_by"].endswith("(root)")
    assert admin.post(f"/alerts/{threshold['id']}/acknowledge") == done
    assert admin.get("/alerts?state=open")["results"] == [switch]
    assert admin.post("/alerts/999999999/acknowledge").outcome == "not_found"


def test_acknowledging_all_spares_what_has_not_been_seen(admin, monkeypatch):
    monkeypatch.setattr(services, "ACKNOWLEDGED_AT_ONCE", 2)
    for number in range(6):
        admin.switch("global", engaged=number % 2 == 0)
    newest, seen = admin.get("/alerts?limit=2")["results"]
    assert admin.post("/alerts/acknowledge", {"kinds": "switch"}).outcome == "invalid"
    assert admin.post("/alerts/acknowledge", {"up_to": 0}) == {"count": 0}
    assert admin.post("/alerts/acknowledge", {"up_to": seen["id"]}) == {"count": 5}
    assert admin.get("/alerts?state=open")["results"] == [newest]
    assert sum(entry.after["alerts"] for entry in AuditEntry.objects.filter(action="alert.acknowledge")) == 5


def test_a_channel_can_be_tested_and_shows_its_last_result(admin, clock, hook):
    slack = hook((404, {}, "no_service"))
    path = f"/channels/{slack.channel['id']}"
    assert slack.channel["last_result"] is None
    assert admin.post(f"{path}/test")["last_result"]["detail"] == "It answered 404 Not Found (no_service)."
    clock.advance(1)
    assert admin.post(f"{path}/test")["last_result"] == admin.get(path)["last_result"]
    assert admin.get(path)["last_result"] == {"ok": True, "detail": "Delivered.", "at": "2026-06-01T12:00:01Z"}
    assert slack.texts[0].startswith("This is a test from Spendbrake") and not Alert.objects.exists()


def test_a_test_does_not_break_a_retry_after(admin, hook, monkeypatch):
    monkeypatch.setattr(services, "WAIT_FOR_TURN_S", 0)
    slack = hook((429, {"Retry-After": "60"}, ""))
    assert [admin.post(f"/channels/{slack.channel['id']}/test").outcome for _ in range(2)] == [200, "conflict"]
    assert len(slack.tries) == 1


def test_a_removed_channel_gets_nothing_more(admin, sweep, hook):
    slack = hook(500)
    admin.switch("global")
    sweep()
    assert admin.request("DELETE", f"/channels/{slack.channel['id']}").status == 204
    sweep(60)
    assert len(slack.tries) == 1 and admin.get("/alerts")["results"][0]["deliveries"] == []
    assert admin.post(f"/channels/{slack.channel['id']}/test").outcome == "not_found"


def test_neither_an_address_nor_a_secret_is_stored_logged_or_shown_again(admin, sweep, endpoint, caplog):
    events = endpoint()
    key, secret = events.url.rpartition("/")[2], events.channel["secret"]
    events.script.append((404, {}, f"Cannot POST {events.url}"))
    admin.switch("global")
    sweep()
    stored = serializers.serialize("json", [*Channel.objects.all(), *AuditEntry.objects.all()])
    everything = f"{stored} {caplog.text} {[admin.get(path) for path in ('/channels', '/alerts', '/deliveries')]}"
    assert "404" in caplog.text and key not in everything and secret not in everything


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"kind": "pager", "target": "a@example.com"}, "kind"),
        ({"kind": "email", "target": "a@example.com, b@example.com"}, "target"),
        ({"kind": "email", "target": "a@example.com\nBcc: b@example.com"}, "target"),
        ({"kind": "slack", "target": "hooks.example.com/abc"}, "target"),
        ({"kind": "slack", "target": "https://example.com:99999/abc"}, "target"),
        ({"kind": "slack", "target": "https://[example/abc"}, "target"),
        ({"kind": "webhook", "target": "ftp://example.com/abc"}, "target"),
        ({"kind": "webhook", "target": "https://example.com/a\nb"}, "target"),
        ({"kind": "webhook", "target": "https://example.com", "secret": "mine"}, "secret"),
    ],
)
def test_a_bad_channel_is_refused_by_the_name_of_its_field(admin, body, field):
    assert list(admin.post("/channels", body)["errors"]) == [field]
    assert not Channel.objects.exists()


def test_a_channel_needs_a_tenant_that_exists(admin):
    body = {"kind": "email", "target": "a@example.com"}
    assert admin.post("/channels", body | {"tenant": "nobody"}).outcome == "unknown_tenant"
    assert admin.post("/channels", body | {"tenant": ""}).outcome == "invalid"


def test_only_an_admin_key_reaches_channels_and_alerts(admin, hook):
    channel, service = f"/channels/{hook().channel['id']}", admin.with_key("service")
    calls = [("GET", path) for path in ("/channels", channel, "/alerts", "/alerts/1", "/deliveries")]
    calls += [("POST", path) for path in ("/channels", f"{channel}/test", "/alerts/acknowledge", "/deliveries/retry")]
    calls += [("DELETE", channel), ("POST", "/alerts/1/acknowledge"), ("POST", "/deliveries/1/retry")]
    assert {service.request(*call).outcome for call in calls} == {"forbidden"}


def test_a_host_with_an_empty_label_is_refused(admin):
    assert admin.post("/channels", {"kind": "webhook", "target": "https://hooks..example/x"}).outcome == "invalid"
