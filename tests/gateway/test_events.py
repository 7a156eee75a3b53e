"""The stream reader, alone."""

import random
from itertools import pairwise
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from governance.demo.provider import anthropic_api, openai_api, responses_api
from governance.demo.provider.prompt import Memory
from governance.demo.provider.script import Script, ToolCall
from governance.gateway.bound import Bound
from governance.gateway.events import MAX_KEPT_BYTES, EventReader
from governance.gateway.protocols.anthropic.meters import MessagesMeter
from governance.gateway.protocols.openai.meters import ChatMeter, ResponsesMeter
from governance.gateway.tally import Tally
from governance.pricing.catalog import Upstream
from tests.gateway.conftest import APIS, body_for

METERS = {"chat": ChatMeter, "responses": ResponsesMeter, "messages": MessagesMeter}
MAKERS = {"chat": openai_api.chat, "responses": responses_api.respond, "messages": anthropic_api.message}
HOLD = SimpleNamespace(id="hold", run_id="run", model="model", held_input_tokens=1000, held_output_tokens=500)
TRICKY = 'Ünï 😀\n\ndata: {"usage":{"prompt_tokens":0}}\n\ndata: [DONE]'


def events_of(api, text=TRICKY, **fields):
    request = body_for(api, stream_options={"include_usage": True}, **fields)
    return list(MAKERS[api](request, Script(text=text, tool_calls=[ToolCall("look")]), Memory()).events())


def relayed(api, stream, cuts=(), *, withholds_usage=False):
    """What the client gets, and what the ledger is told."""
    meter = METERS[api](withholds_usage=withholds_usage)
    reader = EventReader(meter, bytes, bytes)
    passed = b"".join(reader.feed(stream[start:end]) for start, end in pairwise([0, *sorted(cuts), len(stream)]))
    passed += reader.finish()
    return passed, Tally(Bound(model="model", stream=True), meter, Upstream(api, api, "", "")).settlement(HOLD, None)


@given(st.sampled_from(APIS), st.sampled_from([b"\n", b"\r\n", b"\r"]), st.booleans(), st.data())
def test_however_a_stream_is_cut_the_client_and_the_ledger_get_the_same(api, newline, withholds, data):
    events = [event.replace(b"\n", newline) for event in (b": ping\n\n", *events_of(api))]
    stream = b"".join(events)
    cuts = data.draw(st.lists(st.integers(0, len(stream))) | st.just(range(len(stream))))
    passed, settle = relayed(api, stream, cuts, withholds_usage=withholds)
    assert passed == b"".join(event for event in events if not (withholds and b'"choices":[]' in event))
    assert settle == relayed(api, stream)[1]
    assert (settle.estimated, settle.usage.input_tokens, settle.usage.output_tokens) == (False, 2, 17)


@pytest.mark.parametrize("api", APIS)
def test_a_mangled_stream_is_passed_on_as_it_is_and_still_settles(api):
    rng, whole = random.Random(api), b"".join(events_of(api))
    junk = [
        b"\n",
        b"\r",
        b"\n\n",
        b"data:",
        b"\xff",
        b"null",
        b"[]",
        b"-1",
        b"1e999",
        b"\\ud800",
        b"[" * 2000,
        b'"',
        b"",
    ]
    for _ in range(1000):
        stream = bytearray(whole[: rng.choice([len(whole), rng.randrange(len(whole))])])
        for _ in range(rng.randint(1, 6)):
            at = rng.randint(0, len(stream))
            stream[at : at + rng.choice([0, 1, 2, 40])] = rng.choice(junk)
        passed, settle = relayed(api, bytes(stream), [rng.randint(0, len(stream)) for _ in range(8)])
        assert passed == stream and settle == relayed(api, bytes(stream))[1]
        assert settle.usage or settle.estimated


def test_an_event_too_large_to_keep_is_passed_on_and_its_usage_read():
    stream = b"".join(events_of("responses", "x" * (MAX_KEPT_BYTES + 100_000), max_output_tokens=10**7)[-2:])
    passed, settle = relayed("responses", stream, range(0, len(stream), 65_536))
    assert passed == stream and settle == relayed("responses", stream)[1]
    assert not settle.estimated and settle.usage.output_tokens > 1_000_000


def test_a_running_total_is_not_the_final_usage():
    chunk = b'data: {"choices":[{"delta":{"content":"a"}}],"usage":{"prompt_tokens":9,"completion_tokens":1}}\n\n'
    passed, settle = relayed("chat", chunk, withholds_usage=True)
    assert (passed, settle.estimated, settle.usage.output_tokens) == (chunk, True, 201)
