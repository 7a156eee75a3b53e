import re

import pytest
from django.db import connection

from governance.alerts import leases, sending, sweeping, tasks
from governance.alerts.models import Channel, Delivery
from governance.ledger.models import Alert
from tenants import heartbeats


def stop_runs(clock, count):
    data = {"feature": "agent", "user": None, "reason": "token_rate", "detail": "Fast.", "spent_usd": "1", "steps": 3}
    now = clock.now()
    Alert.objects.bulk_create(
        Alert(kind="run_stopped", tenant_id="acme", data=data, created_at=now) for _ in range(count)
    )


def test_a_storm_becomes_a_few_digests_and_a_switch_does_not_wait_for_them(admin, clock, sweep, hook):
    slack = hook()
    admin.tenant()
    for second in range(20):
        stop_runs(clock, 50)
        if second == 15:
            admin.switch("global")
        sweep()
    sweep(10)
    titles = [text.partition(":")[0].splitlines()[0] for text in slack.texts]
    stopped = "alerts. A run of agent for acme was stopped"
    assert titles == [
        f"50 {stopped}",
        f"500 {stopped}",
        "251 alerts. The global kill switch was engaged",
        f"200 {stopped}",
    ]
    assert "And 495 more\nRuns stopped (495): agent for acme" in slack.texts[1]

    for _ in range(2):  # The storm is over.
        sweep(15)
        stop_runs(clock, 1)
        sweep()
    stop_runs(clock, 1)
    sweep()
    assert len(slack.texts) == 7


def test_a_storm_takes_fewer_statements_than_it_has_channels_and_tells_each_tenant_only_its_own(
    admin, sweep, hook, endpoint, monkeypatch, django_assert_max_num_queries
):
    monkeypatch.setattr(sending, "RECORD_EVERY_S", 60)
    monkeypatch.setattr(sending, "TURN_S", 60)
    events, hooks = endpoint(), {}
    for number in range(1, 41):
        admin.tenant(f"t{number}", str(number)).spend(str(number))
        hooks[number] = hook(tenant=f"t{number}")
    with django_assert_max_num_queries(39):
        sweep()
    assert len(events.accepted) == 80
    for number, slack in hooks.items():
        assert set(re.findall(r"\bt(\d+)\b|\$(\d+)", slack.texts[0])) == {(str(number), ""), ("", str(number))}


def test_global_alerts_come_first_and_then_switches(admin, clock, sweep, hook, endpoint):
    slack, events, acme = hook(), endpoint(), admin.tenant()
    admin.ok("PATCH", "/global", {"daily_limit_usd": "10"})
    stop_runs(clock, 3)
    admin.switch("model/model-o")
    acme.spend("8")
    stop_runs(clock, 3)
    sweep()
    assert [post.json["type"] for post in events.accepted] == ["threshold", "switch", *["run_stopped"] * 6]
    headlines = [part[:15] for part in slack.texts[0].split("\n\n")[1:4]]
    assert headlines == ["Total spend rea", "The kill switch", "A run of agent "]


def test_a_lost_message_is_published_again_and_not_before(admin, clock, hook):
    channel_id = hook().channel["id"]
    admin.switch("global")
    sweeping.route(now=clock.now())
    woken = []
    for _ in range(7):
        woken.append(sweeping.channels_to_wake(now=clock.now()))
        clock.advance(1)
    assert woken == [[channel_id], [], [], [], [], [channel_id], []]


def test_a_slow_sender_keeps_its_channel_and_a_dead_one_loses_it(admin, clock, sweep, hook):
    slack = hook()
    admin.switch("global")
    with leases.new_token() as token:
        assert leases.take([slack.channel["id"]], token, clock.now())
        for _ in range(3):
            sweep(15)
            leases.renew(clock.now())
            sending.deliver(channel_ids=[slack.channel["id"]])
    assert slack.tries == []
    sweep(20)
    assert len(slack.accepted) == 1


def test_failing_channels_leave_half_the_threads_to_the_others(admin, clock, hook, monkeypatch):
    monkeypatch.setattr(sweeping, "MAX_FAILING", 2)
    ids = [hook().channel["id"] for _ in range(12)]
    Channel.objects.filter(pk__in=ids[:10]).update(error="No answer.")
    admin.switch("global")
    sweeping.route(now=clock.now())
    woken = sweeping.channels_to_wake(now=clock.now())
    assert len(woken) == 4 and set(ids[10:]) <= set(woken)


def test_an_idle_sweep_writes_nothing_but_its_heartbeat_in_place(admin, sweep, hook, monkeypatch):
    def writes():
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT relname, n_tup_ins + n_tup_upd - n_tup_hot_upd, n_tup_hot_upd FROM pg_stat_xact_user_tables"
            )
            return {table: counts for table, *counts in cursor.fetchall()}

    hook()
    admin.switch("global")
    sweep()
    monkeypatch.setattr(tasks.consuming, "is_set", lambda: True)
    tasks.sweep()
    before = writes()
    for _ in range(30):
        tasks.sweep()
    added, in_place = before["tenants_heartbeat"]
    assert writes() == before | {"tenants_heartbeat": [added, in_place + 30]}
    assert Delivery.objects.get().state == "sent"


@pytest.fixture
def watch(admin, clock):
    """Sweeps for some seconds, and returns when the supervisor last ran according to each alert so far."""
    watching = sweeping.SupervisorWatch()

    def run(seconds, *, beating=False):
        for _ in range(seconds // 5):
            clock.advance(5)
            if beating:
                heartbeats.beat("supervisor", clock.now())
            watching.look(clock.now())
        return [alert.data["last_ran_at"] for alert in Alert.objects.filter(kind="supervisor_quiet").order_by("id")]

    return run


def test_each_silence_of_the_supervisor_is_announced_once(watch, sweep, hook):
    slack = hook()
    assert watch(10, beating=True) == watch(25) == []
    assert watch(5) == watch(60) == ["2026-06-01T12:00:10+00:00"]
    sweep()
    assert slack.texts[0].startswith("The supervisor has gone quiet\nIt last ran at 12:00 on Mon 1 Jun (UTC).")
    watch(5, beating=True)
    assert len(watch(30)) == 2


def test_time_when_everything_was_down_is_no_silence(watch, clock):
    heartbeats.beat("supervisor", clock.now())
    clock.advance(3600)
    assert watch(25) == watch(5, beating=True) == []
    clock.advance(3600)
    assert watch(25) == []
    assert len(watch(10)) == 1


def test_a_supervisor_that_never_started_is_announced(watch):
    assert watch(25) == []
    assert watch(10) == [None]
