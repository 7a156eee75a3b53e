import json
import subprocess
import sys

import anthropic
import httpx2
import openai
import pytest
from anthropic.types import ErrorResponse, Message, RawMessageStreamEvent
from openai.types import CreateEmbeddingResponse
from openai.types.chat import ChatCompletion, ChatCompletionChunk
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from governance.demo.provider import IMAGE_TOKENS, marker

CHAT, RESPONSES, MESSAGES = "/v1/chat/completions", "/v1/responses", "/v1/messages"
HELLO = [{"role": "user", "content": "x" * 400}]
REQUESTS = {
    CHAT: {"model": "m", "messages": HELLO, "max_completion_tokens": 100, "stream_options": {"include_usage": True}},
    RESPONSES: {"model": "m", "input": HELLO, "max_output_tokens": 100},
    MESSAGES: {"model": "m", "messages": HELLO, "max_tokens": 100},
}
TYPES = {
    CHAT: (ChatCompletion, TypeAdapter(ChatCompletionChunk)),
    RESPONSES: (Response, TypeAdapter(ResponseStreamEvent)),
    MESSAGES: (Message, TypeAdapter(RawMessageStreamEvent)),
}
LOOKUP = [{"name": "lookup", "arguments": {"id": 7}}]


@pytest.fixture(scope="module")
def connection(provider):
    with httpx2.Client(base_url=provider, timeout=30, trust_env=False) as client:
        yield client


@pytest.fixture(autouse=True)
def http(connection):
    connection.post("/_control", json={})
    yield connection
    connection.post("/_control", json={})


@pytest.fixture(scope="module")
def gpt(provider):
    with openai.OpenAI(base_url=f"{provider}/v1", api_key="k", max_retries=0) as client:
        yield client


@pytest.fixture(scope="module")
def claude(provider):
    with anthropic.Anthropic(base_url=provider, api_key="k", max_retries=0) as client:
        yield client


def scripted(**script):
    return {"x-simulate": json.dumps(script)}


def payloads(reply):
    return [line[6:] for line in reply.text.splitlines() if line.startswith("data: {")]


@pytest.mark.parametrize("path", REQUESTS)
@pytest.mark.parametrize(
    "script", [{}, {"text": "héllo", "tool_calls": LOOKUP * 2, "thinking_tokens": 5}, {"output_tokens": 500}]
)
def test_replies_and_events_are_valid_under_the_official_types(http, path, script):
    whole, event = TYPES[path]
    whole.model_validate_json(http.post(path, json=REQUESTS[path], headers=scripted(**script)).text, strict=True)
    streamed = http.post(path, json=REQUESTS[path] | {"stream": True}, headers=scripted(**script))
    assert len([event.validate_json(data, strict=True) for data in payloads(streamed)]) >= 7


def test_the_official_clients_assemble_streams_into_the_scripted_reply(gpt, claude):
    headers = scripted(text="Looking it up.", tool_calls=LOOKUP, thinking_tokens=3)
    with gpt.chat.completions.stream(**REQUESTS[CHAT], extra_headers=headers) as stream:
        message = stream.get_final_completion().choices[0].message
    assert (message.content, message.tool_calls[0].function.arguments) == ("Looking it up.", '{"id":7}')
    with gpt.responses.stream(**REQUESTS[RESPONSES], extra_headers=headers) as stream:
        response = stream.get_final_response()
    assert (response.output_text, response.output[-1].arguments) == ("Looking it up.", '{"id":7}')
    with claude.messages.stream(**REQUESTS[MESSAGES], extra_headers=headers) as stream:
        final = stream.get_final_message()
    assert [block.type for block in final.content] == ["thinking", "text", "tool_use"]
    assert (final.content[2].input, final.usage.input_tokens, final.usage.output_tokens) == ({"id": 7}, 100, 10)


def test_output_stops_at_the_cap_for_each_of_n_choices(gpt):
    reply = gpt.chat.completions.create(**REQUESTS[CHAT], n=3, extra_headers=scripted(output_tokens=500))
    assert (reply.usage.prompt_tokens, reply.usage.completion_tokens) == (100, 300)
    assert [(choice.finish_reason, len(choice.message.content)) for choice in reply.choices] == [("length", 400)] * 3


def test_a_chat_stream_has_usage_only_when_asked(gpt):
    assert not any(chunk.usage for chunk in gpt.chat.completions.create(model="m", messages=HELLO, stream=True))
    last = list(gpt.chat.completions.create(**REQUESTS[CHAT], stream=True))[-1]
    assert (last.choices, last.usage.total_tokens) == ([], 110)


def test_an_image_has_a_fixed_count(claude):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "A" * 100_000}}
    counted = claude.messages.count_tokens(model="m", messages=[{"role": "user", "content": [image]}])
    assert counted.input_tokens == IMAGE_TOKENS


def test_a_marked_prefix_is_written_once_and_then_read(claude):
    system = [{"type": "text", "text": "s" * 4000, "cache_control": {"type": "ephemeral", "ttl": "1h"}}]
    first, second = (claude.messages.create(**REQUESTS[MESSAGES], system=system).usage for _ in range(2))
    assert (first.input_tokens, first.cache_creation.ephemeral_1h_input_tokens) == (100, 1000)
    assert (second.cache_read_input_tokens, second.cache_creation_input_tokens) == (1000, 0)


def test_a_growing_conversation_reads_its_earlier_turns_from_the_cache(gpt):
    gpt.chat.completions.create(model="m", messages=HELLO, prompt_cache_key="k")
    usage = gpt.chat.completions.create(model="m", messages=HELLO * 3, prompt_cache_key="k").usage
    assert (usage.prompt_tokens, usage.prompt_tokens_details.cached_tokens) == (300, 100)


def test_a_previous_response_adds_to_the_input(gpt):
    follow_up = {"model": "m", "input": "more", "previous_response_id": gpt.responses.create(**REQUESTS[RESPONSES]).id}
    assert gpt.responses.input_tokens.count(**follow_up).input_tokens == 111
    assert gpt.responses.create(**follow_up).usage.input_tokens == 111
    with pytest.raises(openai.BadRequestError):
        gpt.responses.create(model="m", input="more", previous_response_id="resp_unknown")


def test_embeddings_and_model_lists_suit_the_official_clients(http, gpt, claude):
    request = {"model": "m", "input": ["abcd", "abcde"]}
    reply = CreateEmbeddingResponse.model_validate_json(http.post("/v1/embeddings", json=request).text, strict=True)
    assert (reply.usage.prompt_tokens, reply.data) == (3, gpt.embeddings.create(**request).data)
    for entry in http.get("/v1/models").json()["data"]:
        openai.types.Model.model_validate(entry, strict=True)
        anthropic.types.ModelInfo.model_validate_json(json.dumps(entry), strict=True)
    assert [model.id for model in gpt.models.list()] == [model.id for model in claude.models.list()]


def test_a_marker_keeps_the_model_calling_a_tool_with_fresh_ids(claude):
    messages, ids = [{"role": "user", "content": f"Go. {marker(tool_calls=LOOKUP)} Thanks."}], set()
    for _ in range(3):
        (call,) = claude.messages.create(model="m", max_tokens=100, messages=messages).content
        result = {"type": "tool_result", "tool_use_id": call.id, "content": "no"}
        messages += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
        ids.add(call.id)
    assert len(ids) == 3


def test_the_queue_is_played_before_the_default_and_every_call_is_logged(http):
    http.post("/_control", json={"default": {"text": "usual"}, "queue": [{"status": 529}]})
    http.post(f"{MESSAGES}/count_tokens", json=REQUESTS[MESSAGES])
    first, second = (http.post(MESSAGES, json=REQUESTS[MESSAGES], headers={"x-api-key": "k"}) for _ in range(2))
    assert ErrorResponse.model_validate_json(first.text, strict=True).error.type == "overloaded_error"
    assert second.json()["content"][0]["text"] == "usual"
    log = http.get("/_calls?limit=2").json()
    assert (log["total"], log["open"], [call["status"] for call in log["calls"]]) == (3, 0, [529, 200])
    assert (log["calls"][1]["body"], log["calls"][1]["headers"]["x-api-key"]) == (REQUESTS[MESSAGES], "k")


def test_a_script_overrides_usage_model_tier_and_headers(http):
    script = scripted(usage={"prompt_tokens": 1}, model="other", service_tier="flex", headers={"Set-Cookie": "a=b"})
    reply = http.post(CHAT, json=REQUESTS[CHAT], headers=script)
    assert [reply.json()[name] for name in ("usage", "model", "service_tier")] == [
        {"prompt_tokens": 1},
        "other",
        "flex",
    ]
    assert reply.headers["set-cookie"] == "a=b"


@pytest.mark.parametrize("path", REQUESTS)
@pytest.mark.parametrize("stream", [False, True])
def test_usage_can_be_left_out_and_the_connection_dropped(http, path, stream):
    request = REQUESTS[path] | {"stream": stream}
    assert '"usage":{' not in http.post(path, json=request, headers=scripted(no_usage=True)).text
    with pytest.raises(httpx2.RemoteProtocolError):
        http.post(path, json=request, headers=scripted(drop_after=2))


def test_an_error_event_ends_a_stream(gpt, claude):
    options = {"stream": True, "extra_headers": scripted(error_after=2)}
    with pytest.raises(openai.APIError, match="simulated"):
        list(gpt.chat.completions.create(**REQUESTS[CHAT], **options))
    with pytest.raises(anthropic.APIError, match="simulated"):
        list(claude.messages.create(**REQUESTS[MESSAGES], **options))
    events = list(gpt.responses.create(**REQUESTS[RESPONSES], **options))
    assert [event.type for event in events] == ["response.created", "response.in_progress", "response.failed"]


def test_the_log_tells_a_peer_that_left_from_one_that_waited(http, eventually):
    request = REQUESTS[CHAT] | {"stream": True}
    slow = http.post(CHAT, json=request, headers=scripted(delay_s=0.01, chunks=10, chunk_delay_s=0.001))
    assert len(payloads(slow)) == 13
    with http.stream("POST", CHAT, json=request, headers=scripted(hang_after=1)):
        assert http.get("/_calls").json()["calls"][1]["open"]
    with pytest.raises(httpx2.ReadTimeout):
        http.post(CHAT, json=request, headers=scripted(hang=True), timeout=httpx2.Timeout(30, read=0.2))
    eventually(lambda: http.get("/_calls").json()["closed_early"] == 2)
    log = http.get("/_calls").json()
    assert (log["open"], [call["closed_early"] for call in log["calls"]]) == (0, [False, True, True])


def test_mistakes_are_refused_by_name(http):
    assert "delay" in http.post("/_control", json={"default": {"delay": 1}}).json()["error"]["message"]
    assert "max_tokens" in http.post(MESSAGES, json=REQUESTS[CHAT]).json()["error"]["message"]
    assert http.post(CHAT, content=b"{").status_code == 400
    assert http.post("/v1/batches", json={}).status_code == 404


def test_it_does_not_import_django():
    check = "import sys, governance.demo.provider; sys.exit('django' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
