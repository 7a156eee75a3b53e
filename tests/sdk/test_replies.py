"""Streams as other services send them, read by a guard."""

import json

import pytest
from spendbrake.guards._cuts import Shown
from spendbrake.guards._http.replies import Reply

TEXT = {"choices": [{"delta": {"content": "Hé"}}]}
LAST = {"choices": [{"delta": {}, "finish_reason": "stop"}]}
USAGE = {"prompt_tokens": 1000, "completion_tokens": 100}
START = {"type": "message_start", "message": {"usage": {"input_tokens": 1000, "output_tokens": 1}}}


def read(*events, line_end="\n"):
    reply = Reply(Shown(may_reason_with_no_sign=False))
    for byte in "".join(f"data: {json.dumps(event, ensure_ascii=False)}{line_end * 2}" for event in events).encode():
        reply.feed(bytes([byte]))
    return reply


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "events",
    [
        [TEXT | {"usage": USAGE | {"completion_tokens": 50}}, LAST | {"usage": USAGE}],
        [TEXT, LAST | {"x_groq": {"usage": USAGE}}],
        [TEXT, {"choices": [LAST["choices"][0] | {"usage": USAGE}]}],
        [TEXT | {"usage": USAGE}, LAST | {"usage": {"prompt_tokens": 0, "completion_tokens": None}}],
    ],
    ids=["running totals", "Groq", "Moonshot", "a later zero"],
)
def test_the_usage_is_the_last_count_wherever_it_is(events, line_end):
    reply = read(*events, line_end=line_end)
    assert reply.is_billed and reply.summary()["usage"] == USAGE


def test_a_running_total_is_not_final_before_the_last_chunk():
    assert not read(TEXT | {"usage": USAGE}).is_billed


def test_an_error_before_any_output_costs_only_what_was_reported():
    error = {"type": "error", "error": {"type": "overloaded_error"}}
    assert read(error).failed_before_output
    assert not read(TEXT, error).failed_before_output
    assert read(START, error).is_billed and not read(START, error).failed_before_output
