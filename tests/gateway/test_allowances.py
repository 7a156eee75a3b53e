"""Input that could fill the context window, on limits that have no room for one."""

from decimal import Decimal

import pytest

from governance.gateway.memory import FILE_TOKENS, Memory, Recall
from governance.gateway.protocols import PROTOCOLS
from tests.gateway.conftest import body_for, ok

DATA = "A" * 16_000
URL, LINK = f"data:application/pdf;base64,{DATA}", "https://example.com/a.pdf"
FETCH = {"type": "web_fetch_20250910", "name": "web_fetch"}
PATHS = {
    "openai": "/v1/chat/completions",
    "anthropic": "/v1/messages",
    "gemini": "/v1beta/models/m:generateContent",
    "bedrock": "/model/m/converse",
}


def bound_with(protocol, *blocks):
    messages = [{"role": "user", "content": list(blocks)}]
    body = {"model": "m", "max_tokens": 10, "messages": messages}
    body = {"contents": [{"parts": list(blocks)}]} if protocol == "gemini" else body
    return PROTOCOLS[protocol].route("POST", PATHS[protocol]).bound(body, Recall(Memory(), "owner"))


@pytest.mark.parametrize(
    ("protocol", "attached", "linked"),
    [
        ("openai", {"type": "file", "file": {"file_data": URL}}, {"type": "file", "file": {"file_data": LINK}}),
        ("openai", {"type": "input_file", "file_data": URL}, {"type": "input_file", "file_id": "file-1"}),
        ("openai", {"type": "document_url", "document_url": URL}, {"type": "document_url", "document_url": LINK}),
        ("anthropic", {"type": "document", "source": {"data": DATA}}, {"type": "document", "source": {"url": LINK}}),
        ("gemini", {"inline_data": {"mime_type": "application/pdf", "data": DATA}}, {"fileData": {"fileUri": LINK}}),
        ("bedrock", {"document": {"source": {"bytes": DATA}}}, {"document": {"source": {"s3Location": {}}}}),
    ],
)
def test_an_attached_file_has_an_allowance_and_a_linked_one_has_none(protocol, attached, linked):
    bound = bound_with(protocol, attached)
    assert bound.order("p", whole_context=True).windows == 1
    bound.do_without_windows()
    order = bound.order("p", whole_context=True)
    assert (order.windows, order.open_ended) == (0, None)
    assert 0 < order.ask.input_tokens - FILE_TOKENS - len(DATA) < 500

    both = bound_with(protocol, linked, attached)
    both.do_without_windows()
    assert both.open_ended


def test_a_fetched_page_that_is_sent_back_is_text():
    page = {"type": "web_fetch_result", "content": {"type": "document", "source": {"type": "text", "data": DATA}}}
    bound = bound_with("anthropic", {"type": "web_fetch_tool_result", "content": page})
    assert bound.unseen is None and bound.input_tokens > len(DATA)


def test_pages_are_cut_only_where_a_whole_context_does_not_fit(new_agent, seen):
    body = body_for("messages", tools=[FETCH | {"max_uses": 1}])
    roomy = new_agent().post("messages", body)
    assert "spendbrake-lowered-page" not in roomy.headers and seen.calls[-1]["body"] == body
    tight = new_agent(feature="default").post("messages", body)
    assert tight.headers["spendbrake-lowered-page"] == "15000"
    assert seen.calls[-1]["body"]["tools"] == [FETCH | {"max_uses": 1, "max_content_tokens": 15_000}]


def test_an_attached_file_passes_on_the_default_feature_uncounted(new_agent):
    agent, block = new_agent(feature="default"), {"type": "document_url", "document_url": URL}
    ok(agent.post("chat", body_for("chat", messages=[{"role": "user", "content": [block]}])))
    assert len(DATA) < agent.ended["held_input_tokens"] < 25_000


def test_input_that_the_provider_keeps_passes_with_the_feature_s_amount(new_agent):
    agent = new_agent(max_tokens=100_000, unbounded_call_usd="0.25")
    block = {"type": "document_url", "document_url": LINK}
    ok(agent.post("chat", body_for("chat", messages=[{"role": "user", "content": [block]}])))
    assert agent.ended["amount_usd"] > Decimal("0.25") and not agent.ended["estimated"]

    poor = new_agent(max_usd="0.10", unbounded_call_usd="0.25")
    reply = poor.post("chat", body_for("chat", messages=[{"role": "user", "content": [block]}]))
    assert (reply.status_code, reply.json()["error"]["param"], poor.run["state"]) == (400, "document_url", "running")
