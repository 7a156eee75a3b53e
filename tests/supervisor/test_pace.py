"""The rate rules on simulated time."""

import random

import pytest

from governance.ledger.runs.token_rate import Rule, first_trip
from tests.supervisor import simulated, trials

RULE = Rule("token_rate", tokens_per_s=300, sustain_s=10)


def trips_at(calls, rule=RULE):
    streak = first_trip(sorted(calls, key=lambda call: call[1]), rule, ended=float("inf"))
    return streak and streak.trips_at


def back_to_back(tokens_per_s, call_s, start, end):
    return [
        (start + n * call_s, start + (n + 1) * call_s, tokens_per_s * call_s)
        for n in range(round((end - start) / call_s))
    ]


@pytest.mark.parametrize("call_s", [0.1, 0.5, 1, 3])
@pytest.mark.parametrize("tokens_per_s", [400, 30_000])
def test_a_loop_trips_when_its_ten_seconds_are_up_however_fast_it_is(call_s, tokens_per_s):
    calls = back_to_back(100, 2, 0, 20) + back_to_back(tokens_per_s, call_s, 20, 50)
    assert 30 - 1e-6 <= trips_at(calls) <= 30.01 + (call_s if tokens_per_s == 400 else 0)


def test_quick_calls_with_pauses_between_them_add_up():
    assert 10 <= trips_at([(n * 4, n * 4 + 0.01, 4000) for n in range(10)]) <= 12.1


def test_parallel_calls_add_up():
    one = back_to_back(100, 4, 0, 60)
    assert trips_at(one + [(start + 1, end + 1, n) for start, end, n in one]) is None
    assert trips_at([(start + lag, end + lag, n) for start, end, n in one for lag in range(5)]) < 20


@pytest.mark.parametrize("seconds", [0.001, 5, 60])
def test_no_single_call_trips_the_rule(seconds):
    giant = [(20, 20 + seconds, 10_000_000)]
    assert trips_at(back_to_back(100, 1, 0, 20) + giant + back_to_back(250, 1, 20 + seconds, 200)) is None


def test_bursts_shorter_than_the_sustain_time_do_not_trip_it():
    bursts = [call for start in range(0, 300, 30) for call in back_to_back(5000, 0.5, start, start + 7)]
    calm = [call for start in range(7, 300, 30) for call in back_to_back(100, 1, start, start + 23)]
    assert trips_at(bursts + calm) is None


def test_a_slow_burner_stays_under_the_fast_rule_and_meets_the_slow_one():
    calls = simulated.steady(random.Random(1), 200, 1000)
    assert trips_at(calls) is None
    assert 270 <= trips_at(calls, Rule("slow_burn", 150, 300)) <= 400


def test_learned_rules_stop_under_one_in_two_hundred_honest_runs_and_every_runaway():
    wronged, caught = trials.trial(seed=2027)
    assert wronged / trials.HONEST < 0.005
    assert {len(times) for times in caught.values()} == {trials.RUNAWAYS}


@pytest.mark.parametrize(("width", "call_s"), [(10, 6), (20, 8), (50, 10)])
def test_waves_of_parallel_calls_add_up_although_each_call_is_slow(width, call_s):
    waves = [
        (start, start + call_s + n / 100, 200 * call_s) for start in range(0, 100, call_s + 1) for n in range(width)
    ]
    assert trips_at(waves) <= 3 * (call_s + 1)
