"""What a reader is told about each kind of budget."""

import json

import pytest

from governance.alerts import wording
from governance.ledger.models import Alert
from tests.alerts.test_messages import HOSTILE
from tests.support.ledger import model_call, supervise, unique

DAY_S = 86_400


def lines_of(slack):
    return slack.texts[-1].replace("\xa0", " ").splitlines()


def test_every_kind_of_alert_has_words_of_its_own():
    assert set(wording.WORDS) == set(Alert.Kind.values)


@pytest.mark.parametrize("period", ["day", "week", "month", "prepaid"])
def test_a_refusal_is_told_as_one_and_a_true_100_percent_follows(
    admin, sweep, hook, endpoint, mail, add_channel, period
):
    slack, events, acme, address = hook(), endpoint(), admin.tenant(), f"{unique('ops')}@example.com"
    add_channel("email", address)
    admin.budget(period, "10", tenant="acme")
    acme.reserve(usd="12")
    sweep()
    for text in (slack.texts[0], mail.inbox(address)[0]["Subject"], events.accepted[0].json["data"]["headline"]):
        assert "A call of up to $12.00 was refused for acme by its" in text and "reached" not in text.splitlines()[0]
    acme.spend("10")
    sweep(5)
    told = [post.json["data"] for post in events.accepted]
    assert [(data["percent"], data["refused"]) for data in told] == [(100, True), (80, False), (100, False)]
    stands = "$0.00 is left" if period == "prepaid" else "$10.00 of $10.00"
    assert stands in told[2]["headline"] and "%" not in told[2]["headline"]
    documented = {"limit_usd", "spent_usd", "date", "resets_at", "timezone", "limit_reached_at", "top_spenders", "url"}
    assert all(documented <= data.keys() for data in told)


def test_an_expired_hold_that_is_corrected_does_not_silence_real_spend(admin, clock, sweep, endpoint):
    acme = admin.tenant(limit="10")
    hold = acme.reserve(usd="10")
    clock.advance(3600)
    supervise()
    acme.settle(hold, usd="0.10")
    sweep()
    events = endpoint()
    acme.spend("9.90")
    sweep()
    assert [post.json["data"]["percent"] for post in events.accepted] == [80, 100]


def test_with_no_percentages_a_refusal_tells_nobody(admin, sweep, hook):
    slack = hook()
    admin.tenant(limit="10", alert_percents=[]).reserve(usd="12")
    sweep()
    assert not slack.texts


def test_a_month_is_forecast_by_the_last_days_and_not_by_the_last_hour(admin, clock, sweep, hook):
    admin.ok("POST", "/plans", {"slug": "pro"})
    admin.budget("month", "100", plan="pro")
    slack, acme = hook(), admin.tenant(plan="pro")
    for _ in range(8):
        clock.advance(DAY_S)
        acme.spend("10")
    sweep(7200)
    assert lines_of(slack)[:5] == [
        "acme reached 80% of its monthly budget: $80.00 of $100.00",
        "The budget comes from the plan pro.",
        "At this pace the limit will be reached in 2 days, at 14:00 on Thu 11 Jun (UTC).",
        "The month resets in 3 weeks, at 00:00 on Wed 1 Jul (UTC).",
        "Top spenders: default $80.00.",
    ]


def test_a_models_forecast_counts_it_under_every_name(admin, sweep, hook):
    slack, acme = hook(), admin.tenant()
    admin.budget("day", "10", tenant="acme", model="gpt-4o")
    for model, usd in (("openai/gpt-4.1", "5"), ("openai/gpt-4o", "8")):
        acme.settle(acme.reserve(**model_call(model=model), provider="openrouter"), usd=usd)
    sweep(239)
    assert lines_of(slack)[1].startswith("At this pace")
    assert "Top spenders: default on openai/gpt-4o $8.00." in lines_of(slack)


def test_a_users_alert_counts_that_user_alone_and_the_name_stays_text(admin, clock, sweep, hook):
    slack, acme, user = hook(), admin.tenant(), HOSTILE.replace("\r\n", " ")
    admin.budget("day", "10", tenant="acme", per="user", alert_percents=[80])
    acme.spend("7", user="bystander")
    acme.spend("8", user=user)
    sweep(239)
    assert lines_of(slack)[1].startswith("At this pace the limit will be reached within a minute")
    assert "Top spenders: default $8.00." in lines_of(slack)
    assert "<!" not in json.dumps(slack.accepted[0].json) and slack.texts[0].startswith("User “&lt;!channel")


@pytest.mark.parametrize(
    ("budget", "said", "unsaid"),
    [
        ({"tenant": "acme", "period": "prepaid"}, "refused until credit is added.", "resets"),
        ({"tenant": "acme", "period": "week", "mode": "observe"}, "only observes", "are refused"),
        ({"tenant": "acme", "period": "week", "per": "key"}, "Calls under this budget", "day resets"),
        ({"period": "month", "feature": "default"}, "Top spenders: acme $10.00.", "ceiling"),
    ],
)
def test_a_full_budget_says_what_follows_from_it(admin, sweep, hook, budget, said, unsaid):
    slack, acme = hook(), admin.tenant()
    admin.ok("POST", "/budgets", {"limit_usd": "10", "alert_percents": [100], **budget})
    acme.spend("10")
    sweep()
    assert said in slack.texts[0] and unsaid not in slack.texts[0]


def test_a_late_message_knows_that_its_budget_is_gone(admin, sweep, hook):
    slack, acme = hook(), admin.tenant()
    budget = admin.budget("week", "10", tenant="acme")
    acme.spend("8")
    admin.ok("DELETE", f"/budgets/{budget['id']}")
    sweep()
    assert "That budget has since been removed." in lines_of(slack)


def test_a_digest_counts_refusals_apart_from_limits_reached(admin, sweep, hook):
    slack = hook()
    for number in range(7):
        admin.tenant(f"t{number}", limit="1").reserve(usd="2")
    sweep()
    assert "Calls refused (2)" in slack.texts[0] and "Reached" not in slack.texts[0]


def test_the_metrics_cover_every_budget_and_name_no_user(admin):
    acme = admin.tenant()
    month = admin.budget("month", "100", tenant="acme")
    admin.budget("week", "500")
    admin.budget("day", "5", tenant="acme", per="user")
    for user, usd in {"ada": "5", "bob": "4", "eve": "1"}.items():
        acme.spend(usd, user=user)
    text = admin.client.get("/metrics", headers={"Authorization": f"Bearer {admin.key}"}).content.decode()
    labels = f'budget="{month["id"]}",feature="",mode="enforce",model="",period="month",plan="",tenant="acme"'
    assert f"spendbrake_budget_spent_usd{{{labels}}} 10.0" in text and 'period="week",plan="",tenant=""} 500.0' in text
    assert 'subject_budgets_near{per="user",period="day"} 2.0' in text
    assert 'subject_budgets_full{per="user",period="day"} 1.0' in text and "ada" not in text
