from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import kombu
import pytest

from governance import proxies
from governance.alerts import recording, worker
from governance.alerts.kinds import http
from governance.alerts.models import Delivery
from tests.support.ledger import unique
from tests.support.server import free_port
from tests.support.slack import HANG, TRICKLE


def failures(admin):
    return admin.get("/deliveries?state=failed")["results"]


def waits_s():
    delivery = Delivery.objects.get()
    return (delivery.next_try_at - delivery.tried_at).total_seconds()


def test_tries_back_off_for_a_day_and_then_end_in_the_list_of_failures(admin, sweep, endpoint, clock):
    events, waits = endpoint(*[503] * 20), []
    admin.switch("global")
    sweep()
    for _ in range(12):
        waits.append(waits_s())
        sweep(waits[-1] + 0.001)
    assert len(events.tries) == 13 and 1 <= waits[0] <= 2 and 450 <= waits[-1] <= 900
    assert waits[:9] == sorted(waits[:9]) and len(set(waits)) == 12
    assert len({post.headers["webhook-id"] for post in events.tries}) == 1

    sweep(86_000 - sum(waits))
    assert failures(admin) == []
    sweep(900)
    [failed] = failures(admin)
    assert (failed["tries"], failed["error"]) == (15, "It answered 503 Service Unavailable.")


def test_retry_after_holds_back_the_whole_channel(admin, sweep, hook):
    slack = hook((429, {"Retry-After": "30"}, "rate_limited"))
    admin.switch("global")
    sweep()
    admin.switch("global", engaged=False)
    sweep(29)
    assert len(slack.tries) == 1
    sweep()
    assert [text.splitlines()[0] for text in slack.texts] == ["2 alerts. The global kill switch was lifted"]


@pytest.mark.parametrize(
    ("value", "least_s", "most_s"),
    [(timedelta(hours=1), 3000, 3600), ("9" * 400, 86_400, 86_400), ("soon", 1, 2), ("-5", 1, 2)],
    ids=["date", "huge", "word", "negative"],
)
def test_retry_after_may_be_a_date_or_nonsense(admin, sweep, endpoint, value, least_s, most_s):
    header = value if isinstance(value, str) else format_datetime(datetime.now(UTC) + value, usegmt=True)
    endpoint((503, {"Retry-After": header}, ""))
    admin.switch("global")
    sweep()
    assert least_s <= waits_s() <= most_s


@pytest.mark.parametrize("status", [400, 403, 404, 410])
def test_slacks_permanent_errors_are_listed_and_can_be_retried(admin, sweep, hook, status):
    slack = hook((status, {}, "channel_is_archived"))
    admin.switch("global")
    sweep()
    sweep(3600)
    [failed] = failures(admin)
    assert len(slack.tries) == 1 and f"{status}" in failed["error"] and "channel_is_archived" in failed["error"]
    assert admin.post(f"/deliveries/{failed['id']}/retry")["state"] == "pending"
    sweep()
    assert len(slack.accepted) == 1 and failures(admin) == []
    assert admin.post(f"/deliveries/{failed['id']}/retry").outcome == "conflict"


@pytest.mark.parametrize("status", [301, 307])
def test_no_redirect_is_followed(admin, sweep, slack, hook, endpoint, status):
    elsewhere = slack.endpoint()
    for make in (hook, endpoint):
        make((status, {"Location": elsewhere.url}, ""))
    admin.switch("global")
    sweep()
    assert elsewhere.tries == []
    assert ["Redirects are not followed" in failed["error"] for failed in failures(admin)] == [True, True]


def test_410_disables_a_webhook_until_its_failures_are_retried(admin, sweep, endpoint):
    events = endpoint(410)
    for engaged in (True, False):
        admin.switch("global", engaged=engaged)
        sweep()
    assert (len(events.tries), len(failures(admin))) == (1, 2)
    assert admin.get(f"/channels/{events.channel['id']}")["disabled_at"]
    assert admin.post("/deliveries/retry", {"channel": events.channel["id"]}) == {"count": 2}
    sweep()
    assert [post.json["data"]["engaged"] for post in events.accepted] == [True, False]


def test_one_event_that_a_webhook_rejects_does_not_hold_back_the_next(admin, sweep, endpoint):
    events = endpoint(422)
    admin.switch("global")
    admin.switch("global", engaged=False)
    sweep()
    assert [post.json["data"]["engaged"] for post in events.accepted] == [False]


@pytest.mark.parametrize("answer", [HANG, TRICKLE])
def test_a_receiver_that_never_finishes_is_cut_off_and_tried_again(admin, sweep, endpoint, monkeypatch, answer):
    monkeypatch.setattr(http, "TIMEOUT_S", 0.2)
    endpoint(answer, answer)
    admin.switch("global")
    sweep()
    assert Delivery.objects.values_list("state", "error").get() == ("pending", "No answer within 0.2 seconds.")


def test_a_receiver_that_is_down_is_tried_again(admin, sweep, mail, add_channel, settings):
    settings.MAILERS["default"]["OPTIONS"]["port"] = free_port()
    add_channel("email", "ops@example.com")
    add_channel("slack", f"http://127.0.0.1:{free_port()}/hook")
    admin.switch("global")
    sweep()
    assert [(row.state, row.tries, row.error[:9]) for row in Delivery.objects.all()] == [
        ("pending", 1, "Could not")
    ] * 2


def test_mail_is_retried_after_a_4xx_and_not_after_a_5xx(admin, sweep, mail, add_channel):
    busy, unknown = f"{unique('busy')}@example.com", f"{unique('unknown')}@example.com"
    mail.replies |= {busy: ["451 Try later"], unknown: ["550 No such user"]}
    add_channel("email", busy)
    add_channel("email", unknown)
    admin.switch("global")
    sweep()
    sweep(recording.FIRST_RETRY_S)
    assert (len(mail.inbox(busy)), len(mail.inbox(unknown))) == (1, 0)
    assert [failed["error"] for failed in failures(admin)] == ["The mail server answered 550: No such user"]


def test_an_email_channel_with_no_mail_server_says_so(admin, sweep, add_channel):
    channel = add_channel("email", "ops@example.com")
    assert channel["last_result"] == {
        "ok": False,
        "detail": "No mail server is set. Set EMAIL_URL and restart.",
        "at": None,
    }
    assert admin.post(f"/channels/{channel['id']}/test")["last_result"]["ok"] is False
    admin.switch("global")
    sweep()
    assert [failed["error"] for failed in failures(admin)] == [channel["last_result"]["detail"]]


def test_a_proxy_in_the_environment_is_used(admin, sweep, slack, add_channel, monkeypatch):
    proxy, target = slack.endpoint(), f"http://127.0.0.1:{free_port()}/hook"
    monkeypatch.setitem(slack.hooks, target, proxy)
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{slack.server_port}")
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setattr(proxies, "_proxy", proxies._proxy.__wrapped__)
    add_channel("webhook", target)
    admin.switch("global")
    sweep()
    assert len(proxy.accepted) == 1


def test_one_receivers_cookie_is_not_sent_to_another(admin, sweep, slack, add_channel):
    first, second = slack.endpoint((200, {"Set-Cookie": "session=1; Path=/"}, "")), slack.endpoint()
    for hook in (first, second):
        channel = add_channel("webhook", hook.url.replace("127.0.0.1", "localhost"))
        assert admin.post(f"/channels/{channel['id']}/test")["last_result"]["ok"]
    assert "cookie" not in second.tries[0].headers


def test_a_broker_that_is_away_is_tried_every_second_however_long_it_takes(monkeypatch):
    slept_s, errors = [], [ConnectionRefusedError()] * 100

    def connect():
        if errors:
            raise errors.pop()

    broker = kombu.Connection("redis://127.0.0.1:1")
    monkeypatch.setattr(broker, "_connection_factory", connect)
    monkeypatch.setattr("kombu.utils.functional.sleep", slept_s.append)
    worker.Consumer.ensure_connected(None, broker)
    assert sum(slept_s) == 100
