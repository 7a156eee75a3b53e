import re

import pytest
from django.contrib.sessions.models import Session
from django.db import connection
from django.test.utils import CaptureQueriesContext

from governance.alerts import recording, selectors, services, sweeping
from governance.alerts.kinds.base import Failure
from governance.alerts.models import Channel, Delivery
from governance.ledger.commands.switching import flip
from tenants import clock, vault
from tenants.services import create_tenant
from tests.console.pages import fields_of, text_of
from tests.support.slack import Slack


@pytest.fixture
def slack():
    with Slack() as server:
        yield server


def kill(slug, reason="a test"):
    """Returns the alert."""
    create_tenant(actor="test", slug=slug, values={"daily_limit_usd": None})
    flip(actor="test", scope="tenant", name=slug, engaged=True, reason=reason)
    return selectors.alerts().first()


def email_channel(address="ops@example.com"):
    return services.create_channel(actor="test", kind="email", target=address)[0]


def fail_everything():
    sweeping.route(now=clock.now())
    Delivery.objects.update(state="failed", error="It answered 404.", tries=1, tried_at=clock.now())


def listed(response):
    return re.findall(r">The kill switch for tenant (\S+) was", response.text)


def test_open_alerts_are_listed_and_past_ones_are_a_filter_away(operator):
    first, _ = kill("first"), kill("second", "<script>alert(1)</script>")
    page = operator.get("/alerts")
    assert listed(page) == ["second", "first"] and "<script>alert" not in page.text
    assert "Alerts are only listed here" in text_of(page) and "No worker is delivering" in text_of(page)

    assert listed(operator.post("/alerts/acknowledge", {"one": first.pk}, follow=True)) == ["second"]
    past = operator.get("/alerts?state=acknowledged")
    assert listed(past) == ["first"] and "by operator@example.com" in text_of(past)
    assert listed(operator.get("/alerts?state=all&tenant=second")) == ["second"]
    assert "No alerts match" in text_of(operator.get("/alerts?kind=threshold"))
    assert "Select a valid choice" in text_of(operator.get("/alerts?kind=nonsense"))


def test_acknowledging_all_keeps_to_the_filter_and_to_what_the_page_showed(operator):
    kill("first"), kill("second")
    newest = re.search(r'name="up_to" value="(\d+)"', operator.get("/alerts").text)[1]
    kill("third")
    assert operator.post("/alerts/acknowledge?tenant=first", {"up_to": newest}).url == "/alerts?tenant=first"
    assert listed(operator.get("/alerts")) == ["third", "second"]
    assert operator.post("/alerts/acknowledge").status_code == 400
    assert listed(operator.post("/alerts/acknowledge", {"up_to": newest}, follow=True)) == ["third"]


def test_failed_deliveries_say_why_and_can_be_retried(operator):
    email_channel(), kill("first"), kill("second"), kill("third")
    fail_everything()
    assert "Failed ops@example.com It answered 404." in text_of(operator.get("/alerts"))
    assert "Failed deliveries (3)" in text_of(operator.get("/alerts/failed"))
    newest = selectors.failed_deliveries().first().pk
    assert listed(operator.post("/alerts/failed/retry", {"one": newest}, follow=True)) == ["second", "first"]
    assert "No failed deliveries" in text_of(operator.post("/alerts/failed/retry", {"up_to": newest}, follow=True))
    assert {delivery.state for delivery in Delivery.objects.all()} == {"pending"}


def test_an_admin_adds_tests_and_removes_a_channel(admin, slack):
    hook = slack.hook()
    added = admin.post(
        "/alerts/channels/new", {"kind": "slack", "target": f" {hook.url} ", "name": "#ops"}, follow=True
    )
    assert "Not tried yet" in text_of(added) and hook.url not in added.text
    path = f"/alerts/channels/{Channel.objects.get().pk}"
    assert "Sent a test to #ops" in text_of(admin.post(f"{path}/test", follow=True)) and len(hook.accepted) == 1
    assert "Remove #ops?" in text_of(admin.get(f"{path}/remove"))
    assert "No channels yet" in text_of(admin.post(f"{path}/remove", follow=True))


def test_a_webhooks_secret_is_shown_once(admin, slack):
    shown = admin.post("/alerts/channels/new", {"kind": "webhook", "target": slack.endpoint().url})
    assert "whsec_" in shown.text and "whsec_" not in admin.get("/alerts/channels").text
    assert "whsec_" not in str([session.get_decoded() for session in Session.objects.all()])


def test_the_form_says_what_is_wrong_and_that_there_is_no_mail_server(admin):
    def add(**values):
        return text_of(admin.post("/alerts/channels/new", {"kind": "email", **values}, follow=True))

    assert "Enter one email address" in add(target="ops")
    assert "There is no tenant named 'acme'" in add(target="ops@example.com", tenant="acme")
    assert "nothing can be sent to it. No mail server is set." in add(target="ops@example.com")


def test_viewers_only_look_and_operators_leave_channels_alone(viewer, operator):
    path, alert = f"/alerts/channels/{email_channel().pk}", kill("first")
    for change in ("/alerts/channels/new", f"{path}/test", f"{path}/remove"):
        assert operator.post(change).status_code == 403
    for change in ("/alerts/acknowledge", "/alerts/failed/retry"):
        assert viewer.post(change, {"one": alert.pk}).status_code == 403
    assert "Send a test" not in operator.get("/alerts/channels").text
    assert 'name="one"' not in viewer.get("/alerts").text


@pytest.mark.parametrize("path", ["/alerts", "/alerts/failed", "/alerts/channels"])
def test_a_page_takes_no_more_queries_for_more_rows(admin, path):
    counts = []
    for numbers in (range(1), range(1, 6)):
        for number in numbers:
            email_channel(f"ops{number}@example.com"), kill(f"t{number}")
        fail_everything()
        with CaptureQueriesContext(connection) as queries:
            assert admin.get(path).status_code == 200
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_a_channel_that_keeps_failing_is_on_the_overview_and_among_the_failures(admin):
    channel, _ = email_channel(), kill("first")
    sweeping.route(now=clock.now())
    assert "not reaching" not in text_of(admin.get("/"))
    recording.record([recording.Try(channel, list(Delivery.objects.all()), Failure("It answered 503."))])
    assert "Alerts are not reaching ops@example.com. It answered 503." in text_of(admin.get("/"))
    assert "Send now" in text_of(admin.get("/alerts/failed"))

    path = f"/alerts/channels/{channel.pk}"
    assert "still owed 1 alert" in text_of(admin.get(f"{path}/remove"))
    saved = admin.post(f"{path}/edit", fields_of(admin.get(f"{path}/edit")) | {"target": "b@example.com"}, follow=True)
    assert "Saved b@example.com. Sending the 1 undelivered alert to its new address." in text_of(saved)
    assert "not reaching" not in text_of(admin.get("/"))


def test_a_webhook_is_renamed_and_given_a_new_secret_and_keeps_its_address(admin):
    channel, secret = services.create_channel(actor="test", kind="webhook", target="http://127.0.0.1:9/hook")
    path = f"/alerts/channels/{channel.pk}"
    admin.post(f"{path}/edit", fields_of(admin.get(f"{path}/edit")) | {"name": "Backend"})
    shown, saved = admin.post(f"{path}/secret").context["secret"], Channel.objects.get()
    assert (saved.name, saved.sealed_target) == ("Backend", channel.sealed_target)
    assert vault.decrypt(saved.sealed_secret) == shown != secret


def test_an_acknowledgement_can_be_taken_back(operator):
    chosen = {"one": kill("first").pk}
    operator.post("/alerts/acknowledge", chosen)
    assert "Reopened 1 alert" in text_of(operator.post("/alerts/reopen?state=acknowledged", chosen, follow=True))
    assert listed(operator.get("/alerts?tenant=FIRST")) == ["first"]
