"""The readers of Gemini's and Bedrock's requests and replies, alone."""

import json
import random
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from governance import aws_frames
from governance.demo.provider import bedrock_api, gemini_api
from governance.demo.provider.prompt import Memory as Prompts
from governance.demo.provider.script import Script, ToolCall
from governance.gateway import document
from governance.gateway.bound import Bound
from governance.gateway.conversation import Answered, Asked
from governance.gateway.memory import Memory, Recall
from governance.gateway.protocols import PROTOCOLS
from governance.gateway.protocols.gemini.conversation import in_contents
from governance.gateway.tally import Tally
from governance.pricing.catalog import Upstream
from tenants.errors import Problem
from tests.gateway.test_events import HOLD, TRICKY

PATHS = {"gemini": "/v1beta/models/m:streamGenerateContent", "bedrock": "/model/m/converse-stream"}
MAKERS = {"gemini": gemini_api.generate_content, "bedrock": bedrock_api.converse}
HELLO = {"contents": [{"parts": [{"text": "Hello"}]}], "messages": [{"role": "user", "content": [{"text": "Hello"}]}]}
OWN = "additionalModelRequestFields"


def endpoint(api, path=None):
    return PROTOCOLS[api].route("POST", path or PATHS[api])


def bound_of(api, path=None, recall=None, **fields):
    request = document.read(json.dumps(HELLO | fields).encode())
    return endpoint(api, path).bound(request, recall or Recall(Memory(), "owner"))


def events_of(api, **script):
    script = Script(**{"text": TRICKY, "tool_calls": [ToolCall("look")]} | script)
    return list(MAKERS[api](HELLO | {"model": "m"}, script, Prompts()).events())


def settled(meter, bound):
    return Tally(bound, meter, Upstream("slug", "any", "", "")).settlement(HOLD, None)


def relayed(api, stream, cuts=(), bound=None):
    """What the client gets, and what the ledger is told."""
    bound = bound or Bound(model="model", stream=True)
    meter = endpoint(api).meter(bound)
    reader = PROTOCOLS[api].framing(meter, bytes, lambda text: text.replace(b"secret", b"[redacted]"))
    passed = b"".join(reader.feed(stream[start:end]) for start, end in pairwise([0, *sorted(cuts), len(stream)]))
    return passed + reader.finish(), settled(meter, bound)


@given(st.sampled_from(list(PATHS)), st.data())
def test_however_a_stream_is_cut_the_client_and_the_ledger_get_the_same(api, data):
    stream = b"".join(events_of(api))
    passed, settle = relayed(
        api, stream, data.draw(st.lists(st.integers(0, len(stream))) | st.just(range(len(stream))))
    )
    assert passed == stream
    assert (settle.estimated, settle.usage.input_tokens, settle.usage.output_tokens) == (False, 2, 17)


@pytest.mark.parametrize("api", PATHS)
def test_a_stream_that_ends_early_is_never_taken_for_final(api):
    events = events_of(api)
    assert all(relayed(api, b"".join(events[:count]))[1].estimated for count in range(len(events)))


def test_geminis_stream_without_events_is_read_as_one_array():
    bound = Bound(model="model", stream=True)
    meter = endpoint("gemini").meter(bound)
    meter.whole(b"[%b]" % b",".join(event.removeprefix(b"data:") for event in events_of("gemini")))
    assert (settled(meter, bound).estimated, settled(meter, bound).usage.output_tokens) == (False, 17)


def mangled(rng, whole):
    junk = [b"\n", b"\r\n\r\n", b"data:", b"\xff", b"null", b"[]", b"-1", b"1e999", b"\\ud800", b"[" * 2000, b'"', b""]
    text = bytearray(whole[: rng.choice([len(whole), rng.randrange(len(whole))])])
    for _ in range(rng.randint(1, 4)):
        at = rng.randint(0, len(text))
        text[at : at + rng.choice([0, 1, 2, 40])] = rng.choice(junk)
    return bytes(text)


def test_a_mangled_gemini_stream_is_passed_on_as_it_is_and_still_settles():
    rng, whole = random.Random(1), b"".join(events_of("gemini"))
    for _ in range(500):
        stream = mangled(rng, whole)
        passed, settle = relayed("gemini", stream, [rng.randint(0, len(stream)) for _ in range(8)])
        assert passed == stream and (settle.usage or settle.estimated)


def test_a_mangled_bedrock_stream_is_passed_on_only_in_sound_frames():
    rng, events = random.Random(1), events_of("bedrock")
    sound = {b"".join(events[:count]) for count in range(len(events) + 1)}
    for _ in range(500):
        try:
            assert relayed("bedrock", mangled(rng, b"".join(events)))[0] in sound
        except Problem as problem:
            assert problem.code == "provider_error"


def test_a_long_frame_is_passed_on_whole():
    stream = b"".join(events_of("bedrock", text="x" * 3_000_000, chunks=1))
    passed, settle = relayed("bedrock", stream, range(0, len(stream), 1000))
    assert passed == stream and not settle.estimated


def test_an_error_in_a_stream_loses_the_providers_key():
    before, after = (
        aws_frames.frame("exception", "x", b'{"message":"%b"}' % key) for key in (b"secret", b"[redacted]")
    )
    assert relayed("bedrock", before)[0] == after
    passed, settle = relayed("gemini", b'{\n "error": {"message": "secret"}\n}\n')
    assert b"secret" not in passed and (settle.failed, settle.usd) == (True, 0)


NAMES = """contents parts text role inlineData inline_data mimeType data fileData functionCall function_response name id
args response tools googleSearch generationConfig generation_config maxOutputTokens candidateCount thinkingConfig
thinkingBudget systemInstruction cachedContent serviceTier requests content messages system toolConfig toolUse
toolResult cachePoint image document source guardContent systemTool inferenceConfig maxTokens thinking budget_tokens
additionalModelRequestFields max_tokens type model user assistant candidates finishReason usageMetadata promptTokenCount
groundingMetadata webSearchQueries error usage inputTokens outputTokens delta reasoningContent trace promptRouter"""
WORDS = st.sampled_from(NAMES.split())
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2000) | WORDS,
    lambda inside: st.lists(inside, max_size=2) | st.dictionaries(WORDS, inside, max_size=3),
    max_leaves=12,
)


@settings(max_examples=150)
@given(VALUES, st.dictionaries(WORDS, VALUES, max_size=3))
def test_any_json_is_bounded_or_refused(value, fields):
    nested = {"contents": [{"parts": value}], "messages": [{"role": "user", "content": value}]}
    for api, path in (*PATHS.items(), ("gemini", "/v1/models/m:batchEmbedContents")):
        for body in (fields, nested, {OWN: fields, "generationConfig": fields}):
            try:
                assert bound_of(api, path, **body).order("p").ask.input_tokens > 0
                endpoint(api, path).counting(HELLO | body)
            except Problem as problem:
                assert problem.code == "invalid"


@settings(max_examples=150)
@given(st.dictionaries(WORDS, VALUES, max_size=4), st.sampled_from(["metadata", "contentBlockDelta", "messageStop"]))
def test_any_json_in_a_reply_still_settles(fields, event):
    text, bound = json.dumps(fields).encode(), Bound(model="model", searches=1)
    settles = [
        relayed("gemini", b"data: %b\n\n" % text)[1],
        relayed("bedrock", aws_frames.frame("event", event, text))[1],
    ]
    for api in PATHS:
        (meter := endpoint(api).meter(bound)).whole(text)
        settles.append(settled(meter, bound))
    assert all(settle.usage or settle.estimated for settle in settles)


@pytest.mark.parametrize(
    "fields",
    [
        {"generationConfig": {"maxOutputTokens": 1}, "generation_config": {"maxOutputTokens": 9999}},
        {"generationConfig": {"maxOutputTokens": 1, "max_output_tokens": 9999}},
        {"generationConfig": {"candidate_count": "8"}},
        {"generationConfig": [{"candidateCount": 8}]},
        {"tools": [[{"googleSearch": {}}]]},
        {"contents": [{"parts": [[{"fileData": {}}]]}]},
    ],
)
def test_what_google_could_read_otherwise_is_refused(fields):
    with pytest.raises(Problem):
        bound_of("gemini", **fields)


def test_geminis_fields_are_read_and_rewritten_in_snake_case():
    config = {"max_output_tokens": 9000, "candidate_count": 2, "thinking_config": {"thinking_budget": 8000}}
    bound = bound_of("gemini", generation_config=config, service_tier="PRIORITY")
    assert (bound.order("p").ask.output_tokens, bound.tier) == (18_000, "priority")
    assert [*bound.cap_fields, bound.thinking.field] == [
        "generation_config.max_output_tokens",
        "generation_config.thinking_config.thinking_budget",
    ]


def with_block(block):
    return {"contents": [{"parts": [block]}], "messages": [{"role": "user", "content": [block]}]}


@pytest.mark.parametrize(
    ("api", "fields", "unseen"),
    [
        ("gemini", with_block({"inlineData": {"mimeType": "image/png", "data": "A" * 99_999}}), None),
        ("gemini", with_block({"inline_data": {"mime_type": "application/pdf", "data": "AA"}}), "inline_data"),
        ("gemini", with_block({"fileData": {"mimeType": "image/png", "fileUri": "a"}}), "fileData"),
        ("gemini", with_block({"functionResponse": {"parts": [{"file_data": {}}]}}), "file_data"),
        ("gemini", {"cached_content": "cachedContents/1"}, "cached_content"),
        ("gemini", {"systemInstruction": {"parts": {"fileData": {}}}}, "fileData"),
        ("bedrock", with_block({"image": {"source": {"bytes": "A" * 99_999}}}), None),
        ("bedrock", with_block({"document": {"format": "txt", "source": {"bytes": "AA"}}}), None),
        ("bedrock", with_block({"document": {"format": "txt", "source": {"s3Location": {}}}}), "document"),
        ("bedrock", with_block({"toolResult": {"content": [{"video": {}}]}}), "video"),
        ("bedrock", with_block({"invented": {}}), "invented"),
    ],
)
def test_input_that_the_body_does_not_show_is_left_for_the_provider_to_count(api, fields, unseen):
    bound = bound_of(api, **{name: value for name, value in fields.items() if name != other_conversation(api)})
    assert bound.unseen == unseen and bound.input_tokens < 6000


def other_conversation(api):
    return "messages" if api == "gemini" else "contents"


@pytest.mark.parametrize(
    ("api", "fields"),
    [
        ("gemini", {"tools": {"code_execution": {}}}),
        ("gemini", {"tools": [{"functionDeclarations": [], "invented": {}}]}),
        ("bedrock", {"toolConfig": {"tools": [{"systemTool": {"name": "nova_grounding"}}]}}),
        ("bedrock", {"guardrailConfig": {"guardrailIdentifier": "a"}}),
        ("bedrock", {OWN: {"tools": [{"type": "web_search_20250305"}]}}),
        ("bedrock", {OWN: {"mcp_servers": [{}]}}),
    ],
)
def test_what_nothing_bounds_is_open_ended(api, fields):
    assert bound_of(api, **fields).open_ended and not bound_of(api).open_ended


def test_a_makers_own_fields_at_bedrock_are_bounded_too():
    own = {"max_tokens": 9000, "n": 2, "inferenceConfig": {"max_new_tokens": 10}}
    assert bound_of("bedrock", inferenceConfig={"maxTokens": 5}, **{OWN: own}).order("p").ask.output_tokens == 18_000
    with pytest.raises(Problem, match="another model"):
        bound_of("bedrock", **{OWN: {"fallbacks": [{"model": "dearer"}]}})


def test_a_cache_point_that_moves_on_is_held_for_and_does_not_hide_the_prefix():
    recall, point, first = Recall(Memory(), "owner"), {"cachePoint": {"ttl": "1h"}}, {"text": "word " * 2000}
    earlier = bound_of("bedrock", recall=recall, messages=[{"content": [first, point]}])
    recall.keep_count(earlier, 2000)
    later = bound_of("bedrock", recall=recall, messages=[{"content": [first]}, {"content": [{"text": "On"}, point]}])
    assert later.cache_write == "1h" and later.input_tokens < 2200


@pytest.mark.parametrize(("model", "searches"), [("gemini-2.5-pro", 1), ("gemini-3-flash-preview", 2)])
def test_gemini_bills_searches_by_the_prompt_or_by_the_distinct_query(model, searches):
    candidate = {"finishReason": "STOP", "groundingMetadata": {"webSearchQueries": ["a", "", "b", "a"]}}
    reply = {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 5}, "modelVersion": model}
    for tool, omits_a_fee in (("urlContext", False), ("googleMaps", True)):
        bound = bound_of("gemini", tools=[{"googleSearch": {}}, {tool: {}}])
        settle = relayed("gemini", b"data: %b\n\n" % json.dumps(reply).encode(), bound=bound)[1]
        assert (settle.usage.searches, settle.omits_a_fee) == (searches, omits_a_fee)


def test_bedrocks_tier_and_routed_model_are_read_from_beside_the_usage():
    settle = relayed("bedrock", b"".join(events_of("bedrock", service_tier="flex", model="arn:a/b")))[1]
    assert (settle.tier, settle.model) == ("flex", "arn:a/b")


def test_geminis_calls_with_no_ids_are_answered_in_order():
    calls = [{"functionCall": {"name": "look", "args": {"at": at}}} for at in "ab"]
    results = [
        {"functionResponse": {"name": "look", "id": "own", "response": {key: "x"}}} for key in ("output", "error")
    ]
    entries = list(in_contents([{"role": "model", "parts": calls}, {"role": "user", "parts": results}]))
    assert entries[1:] == [
        *(Asked("look 0", "look", {"at": "a"}), Asked("look 1", "look", {"at": "b"})),
        *(Answered("look 0", "x"), Answered("look 1", "x", failed=True)),
    ]
