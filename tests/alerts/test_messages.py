import json
import re

import pytest
from django.conf import settings
from standardwebhooks import Webhook, WebhookVerificationError

from governance.ledger.models import Run
from tests.support.ledger import model_call, unique, usage

HOSTILE = "<!channel> @all <b>&</b> [x](http://evil.test)\r\nBcc: eve@example.com =?utf-8?q?=0A?="


def test_a_threshold_message_has_what_a_person_needs_to_act(admin, clock, sweep, hook):
    slack, acme = hook(), admin.tenant(limit="10", name="Acme Ltd", timezone="Asia/Tokyo")
    admin.feature("support")
    acme.spend("2")
    clock.advance(2399)
    acme.settle(acme.reserve(feature="support", **model_call(1_000_000, 500_000)), **usage(1_000_000, 500_000))
    sweep()
    assert slack.texts[0].replace("\xa0", " ").splitlines() == [
        "Acme Ltd (acme) reached 80% of its daily limit: $8.00 of $10.00",
        "At this pace the limit will be reached in 10 minutes, at 21:50 on Mon 1 Jun (Asia/Tokyo).",
        "The day resets in 2 hours, 20 minutes, at 00:00 on Tue 2 Jun (Asia/Tokyo).",
        "Top spenders: support on model-o $6.00, default $2.00.",
        f"Raise its limit or kill it: {settings.PUBLIC_URL}/tenants/acme",
    ]


def test_the_ceiling_alerts_at_its_own_percentages_and_names_the_top_tenants(admin, sweep, hook):
    slack = hook()
    admin.ok("PATCH", "/global", {"daily_limit_usd": "100", "alert_percents": [50]})
    for slug, usd in {"a": "5", "b": "30", "c": "1", "d": "14"}.items():
        admin.tenant(slug).spend(usd)
    sweep()
    [text] = slack.texts
    assert text.startswith("Total spend reached 50% of the global ceiling: $50.00 of $100.00")
    assert "Top spenders: b $30.00, d $14.00, a $5.00." in text
    assert text.endswith(f"{settings.PUBLIC_URL}/settings")


def test_raising_a_limit_arms_its_alerts_again(admin, sweep, endpoint):
    events, acme = endpoint(), admin.tenant(limit="10")
    acme.spend("8")
    acme.spend("1")
    admin.ok("PATCH", "/tenants/acme", {"daily_limit_usd": "20"})
    acme.spend("7")
    assert acme.reserve(usd="5").outcome == "tenant_daily_limit"
    sweep()
    reached = [(post.json["data"]["percent"], post.json["data"]["limit_usd"]) for post in events.accepted]
    assert reached == [(80, "10.00"), (80, "20.00"), (100, "20.00")]


@pytest.mark.parametrize(
    ("delay_s", "more_usd", "line"),
    [
        (1, "2", "It now stands at $10.00 of $10.00.\nCalls that cost anything are refused"),
        (7200, None, "At this pace the limit will not be reached before the day resets."),
        (86_400, None, "That was on 2026-06-01 (UTC). A new day has begun since."),
    ],
)
def test_a_late_message_says_how_things_stand_now(admin, sweep, hook, delay_s, more_usd, line):
    slack, acme = hook(), admin.tenant(limit="10", alert_percents=[80])
    acme.spend("8")
    if more_usd:
        acme.spend(more_usd)
    sweep(delay_s)
    assert line in slack.texts[0]


def test_a_stop_goes_to_people_and_its_resumption_to_webhooks_alone(admin, sweep, hook, endpoint):
    slack, events, agent = hook(), endpoint(), admin.agent(max_steps=0, on_limit="ask")
    assert agent.reserve(usd="1").outcome == "step_cap"
    assert admin.decide(agent, limits={"max_steps": 5}).status == 200
    Run.objects.all().delete()  # As pruning does.
    sweep()
    [text] = slack.texts
    assert text.startswith("A run of agent for acme was stopped: it reached its step cap")
    assert text.endswith(f"/runs/{agent.id}")
    assert [(post.json["type"], post.json["data"]["run"]) for post in events.accepted] == [
        ("run_stopped", agent.id),
        ("run_resumable", agent.id),
    ]
    assert [alert["kind"] for alert in admin.get("/alerts?state=open")["results"]] == ["run_stopped"]


def test_switches_and_unpriced_models_are_announced(admin, sweep, hook):
    slack, acme = hook(), admin.tenant()
    for step in (
        lambda: acme.reserve(**model_call(model="made-up")),
        lambda: admin.switch("feature/default", reason="a bad deploy"),
        lambda: admin.switch("feature/default", engaged=False),
    ):
        step()
        sweep()
    unpriced, engaged, lifted = slack.texts
    assert unpriced.startswith("The model made-up has no price") and unpriced.endswith("/prices")
    assert engaged.startswith("The kill switch for feature default was engaged\nReason: a bad deploy\nBy key")
    assert lifted.startswith("The kill switch for feature default was lifted") and lifted.endswith("/switches")


def test_a_channel_with_a_tenant_hears_nothing_of_others_or_of_the_ceiling(admin, sweep, hook, endpoint):
    acme, rival = admin.tenant(limit="10"), admin.tenant("rival", limit="100")
    slack, events = hook(tenant="acme"), endpoint(tenant="acme")
    admin.ok("PATCH", "/global", {"daily_limit_usd": "99.77"})
    rival.spend("90")
    acme.spend("8")
    assert acme.reserve(usd="1.99").outcome == "global_daily_limit"
    rival.reserve(**model_call(model="made-up"))
    admin.switch("global")
    sweep()
    assert len(slack.accepted) == len(events.accepted) == 1
    assert not re.search(rb"rival|99\.77|98\.00|global|made-up", slack.accepted[0].body + events.accepted[0].body)


def test_an_email_has_the_same_facts_as_text_and_as_html(admin, sweep, mail, add_channel):
    address = f"{unique('ops')}@example.com"
    add_channel("email", address)
    admin.tenant(limit="10", name="Ünï & Co").spend("8")
    sweep()
    [message] = mail.inbox(address)
    assert "[Spendbrake] Ünï & Co (acme) reached 80% of its daily limit: $8.00 of $10.00" in message["Subject"]
    for form, name in {"plain": "Ünï & Co", "html": "Ünï &amp; Co"}.items():
        body = message.get_body([form]).get_content()
        assert name in body and "The day resets" in body and f"{settings.PUBLIC_URL}/tenants/acme" in body


def test_a_webhook_is_signed_to_standard_webhooks(admin, sweep, endpoint):
    events, other = endpoint(), endpoint()
    admin.tenant(limit="10").spend("8")
    sweep()
    [post] = events.accepted
    event = Webhook(events.channel["secret"]).verify(post.body, post.headers)
    assert (event["type"], event["timestamp"]) == ("threshold", "2026-06-01T12:00:00Z")
    facts = {"tenant": "acme", "spent_usd": "8.00", "top_spenders": [{"name": "default", "spent_usd": "8.00"}]}
    assert facts.items() <= event["data"].items()
    with pytest.raises(WebhookVerificationError):
        Webhook(other.channel["secret"]).verify(post.body, post.headers)


def test_users_text_cannot_mention_a_channel_or_make_a_link(admin, sweep, hook):
    slack = hook()
    admin.tenant(name=HOSTILE)
    admin.switch("tenant/acme", reason=HOSTILE)
    sweep()
    payload = slack.accepted[0].json
    assert "&lt;!channel&gt;" in payload["text"] and "<!" not in json.dumps(payload)
    assert not re.search(r"@\w|\]\(|\nBcc", payload["text"])
    markup = [block["text"]["text"] for block in payload["blocks"] if block["text"]["type"] != "plain_text"]
    assert markup == [f"<{settings.PUBLIC_URL}/switches|See the switches>"]


def test_users_text_cannot_add_a_mail_header_or_html(admin, sweep, mail, add_channel):
    address = f"{unique('ops')}@example.com"
    add_channel("email", address)
    admin.tenant(name=HOSTILE)
    admin.switch("tenant/acme", reason=HOSTILE)
    sweep()
    [message] = mail.inbox(address)
    assert message["Bcc"] is None and not mail.inbox("eve@example.com")
    assert "Bcc: eve@example.com" in message["Subject"] and "\n" not in message["Subject"]
    html = message.get_body(["html"]).get_content()
    assert "&lt;b&gt;" in html and "<b>" not in html


@pytest.mark.parametrize("letter", ["&", "😀"])
def test_the_longest_texts_fit_in_slacks_blocks(admin, sweep, hook, letter):
    slack = hook()
    for number in range(8):
        admin.tenant(f"t{number}", name=letter * 200)
        admin.switch(f"tenant/t{number}", reason=letter * 500)
    sweep()
    assert len(slack.accepted) == 1
