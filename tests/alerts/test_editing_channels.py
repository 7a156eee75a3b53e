import pytest

from governance.alerts import recording
from governance.alerts.kinds.base import Gone
from governance.alerts.models import Channel, Delivery


def edit(admin, made, **values):
    return admin.request("PATCH", f"/channels/{made.channel['id']}", values)


@pytest.mark.parametrize("answer", [410, 503, (503, {"Retry-After": "9000"}, "")])
def test_what_a_dead_address_was_owed_goes_to_the_new_one(admin, sweep, endpoint, slack, answer):
    dead, alive = endpoint(*[answer] * 9), slack.endpoint()
    admin.switch("global")
    sweep()
    edited = edit(admin, dead, target=alive.url, name="Backend")
    assert (edited["name"], edited["last_result"], edited["disabled_at"]) == ("Backend", None, None)
    sweep(0.1)
    assert (len(dead.tries), len(alive.accepted)) == (1, 1)
    assert alive.url not in str(admin.get("/audit"))


def test_a_failure_at_the_old_address_that_ends_after_the_edit_is_not_counted(admin, sweep, endpoint, slack):
    dead, alive = endpoint(503), slack.endpoint()
    admin.switch("global")
    sweep()
    under_way = recording.Try(Channel.objects.get(), list(Delivery.objects.all()), Gone("It answered 410."))
    edit(admin, dead, target=alive.url)
    recording.record([under_way])
    sweep()
    assert len(alive.accepted) == 1


def test_a_channel_that_is_given_to_a_tenant_is_no_longer_owed_anyone_elses_alerts(admin, sweep, endpoint):
    events = endpoint(503, 503, 503)
    for path in ("tenant/acme", "tenant/other"):
        admin.tenant(path.removeprefix("tenant/"))
        admin.switch(path)
    admin.switch("global")
    sweep()
    assert edit(admin, events, tenant="acme")["tenant"] == "acme"
    assert [delivery.alert.tenant_id for delivery in Delivery.objects.all()] == ["acme"]
    assert edit(admin, events, tenant=None)["tenant"] is None


def test_sending_back_what_was_shown_keeps_the_address_and_bad_edits_change_nothing(admin, sweep, endpoint):
    events = endpoint()
    assert edit(admin, events, **{name: events.channel[name] for name in ("kind", "target", "name")}).status == 200
    for bad in ({"kind": "email"}, {"target": "ops"}, {"tenant": "nobody"}):
        assert edit(admin, events, **bad).status == 400
    admin.switch("global")
    sweep()
    assert len(events.accepted) == 1 and admin.get("/audit?action=channel.update")["results"] == []


def test_a_delivery_that_waits_for_a_retry_can_be_sent_now(admin, sweep, endpoint):
    events = endpoint((503, {"Retry-After": "9000"}, ""))
    admin.switch("global")
    sweep()
    admin.ok("POST", f"/deliveries/{Delivery.objects.get().pk}/retry")
    sweep(0.1)
    assert len(events.accepted) == 1
