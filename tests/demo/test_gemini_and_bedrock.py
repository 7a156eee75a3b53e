"""The simulated provider, as Google's, Amazon's and Azure's own clients find it."""

from contextlib import closing

import httpx2
import openai
import pytest
from botocore.exceptions import EventStreamError
from google.genai import errors

from governance.demo.provider import marker
from tests.support import clients

CALL = {"name": "look", "arguments": {"at": "this"}}


@pytest.fixture(scope="module")
def gemini(provider):
    with clients.gemini(provider, "any") as client:
        yield client.models


@pytest.fixture(scope="module")
def bedrock(provider):
    with closing(clients.bedrock(provider, "any")) as client:
        yield client


def asked(**script):
    return {"modelId": "arn:aws:bedrock:a/b:0", "messages": [{"role": "user", "content": [{"text": marker(**script)}]}]}


def test_geminis_stream_adds_up_to_its_plain_reply(gemini):
    call = {"model": "g", "contents": marker(text="One two three", thinking_tokens=5, tool_calls=[CALL])}
    plain, chunks = gemini.generate_content(**call), list(gemini.generate_content_stream(**call))
    parts = [part for chunk in chunks for part in chunk.parts]
    assert "".join(part.text or "" for part in parts) == plain.parts[0].text == "One two three"
    assert parts[-1].function_call.args == plain.function_calls[0].args == CALL["arguments"]
    assert [bool(chunk.candidates[0].finish_reason) for chunk in chunks] == [False] * 4 + [True]
    assert chunks[-1].usage_metadata == plain.usage_metadata
    assert gemini.count_tokens(**call).total_tokens == plain.usage_metadata.prompt_token_count


def test_geminis_errors_are_raised(gemini):
    with pytest.raises(errors.ClientError, match="429 RESOURCE_EXHAUSTED"):
        gemini.generate_content(model="g", contents=marker(status=429))
    with pytest.raises(errors.ServerError, match="503 UNAVAILABLE"):
        list(gemini.generate_content_stream(model="g", contents=marker(error_after=1)))


def test_bedrocks_stream_adds_up_to_its_plain_reply(bedrock):
    call = asked(text="One two three", tool_calls=[CALL])
    plain, events = bedrock.converse(**call), list(bedrock.converse_stream(**call)["stream"])
    deltas = [event["contentBlockDelta"]["delta"] for event in events if "contentBlockDelta" in event]
    assert "".join(delta.get("text", "") for delta in deltas) == plain["output"]["message"]["content"][0]["text"]
    assert (events[-2]["messageStop"]["stopReason"], events[-1]["metadata"]["usage"]) == ("tool_use", plain["usage"])
    counted = bedrock.count_tokens(modelId="m", input={"converse": {"messages": call["messages"]}})
    assert counted["inputTokens"] == plain["usage"]["inputTokens"]


def test_bedrocks_errors_are_raised(bedrock):
    with pytest.raises(bedrock.exceptions.ThrottlingException):
        bedrock.converse(**asked(status=429))
    with pytest.raises(EventStreamError, match="modelStreamErrorException"):
        list(bedrock.converse_stream(**asked(error_after=1))["stream"])


def test_azures_deployment_answers(provider):
    http = httpx2.Client(trust_env=False, verify=False)
    with openai.AzureOpenAI(
        azure_endpoint=provider, api_key="any", api_version="2024-10-21", http_client=http
    ) as azure:
        assert azure.chat.completions.create(model="mine", messages=[{"role": "user", "content": "Hi"}]).model == "mine"
