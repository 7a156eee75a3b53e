"""The same bytes read by a guard and by the gateway, for replies that the simulated provider never gives."""

import json
from types import SimpleNamespace

import httpx2
import pytest
from spendbrake import _scope
from spendbrake._usage import settle_body
from spendbrake.guards import _cuts
from spendbrake.guards._http.replies import Reply
from spendbrake.guards._http.requests import PaidRequest
from spendbrake.guards._prompt import Bounds

from governance.gateway.events import EventReader
from governance.gateway.tally import Tally
from governance.pricing.catalog import Upstream
from governance.pricing.usage import read_usage
from tests.gateway import test_reply_shapes as shapes
from tests.gateway.conftest import body_for
from tests.gateway.test_bounds import METERED, bound_of
from tests.gateway.test_estimates import CREATED, START, TEXT, WEB, block, item
from tests.sdk.test_same_as_the_gateway import ADVISOR, AN_HOUR, CODE, FETCH, FILES, SEARCH

USED = [block("server_tool_use"), block("web_search_tool_result")]


def read_by_a_guard(content):
    reply = Reply(_cuts.Shown(may_reason_with_no_sign=False))
    reply.feed(content) if isinstance(content, bytes) else reply.whole(content)
    return reply


@pytest.mark.parametrize("content", [content for api, content in shapes.ERRORS if api != "gemini"])
def test_an_error_before_any_output_is_free_at_a_guard(content):
    assert read_by_a_guard(content).failed_before_output


@pytest.mark.parametrize("content", [content for api, content in shapes.USAGES if api != "gemini"])
def test_a_guard_finds_usage_wherever_it_is_put(content):
    reply = read_by_a_guard(content)
    usage = read_usage(settle_body(reply.summary())["usage"])
    assert (reply.is_billed, reply.failed, usage.input_tokens, usage.output_tokens) == (True, False, 1000, 10)


@pytest.mark.parametrize(
    ("api", "fields", "events"),
    [
        ("messages", {"tools": [SEARCH]}, [START, *USED, *USED, TEXT]),
        ("messages", {"tools": [SEARCH], "system": [AN_HOUR]}, [START, *USED]),
        ("messages", {"tools": [ADVISOR]}, [START, USED[0]]),
        ("messages", {"tools": [FETCH]}, [START, USED[0]]),
        ("messages", {"speed": "fast", "inference_geo": "us"}, []),
        ("responses", {"tools": WEB}, [CREATED, item("reasoning"), item("web_search_call")]),
        ("responses", {"tools": [FILES], "max_tool_calls": 1}, [CREATED, *[item("file_search_call")] * 2]),
        ("responses", {"tools": [CODE]}, [CREATED, item("code_interpreter_call")]),
        ("responses", {"context_management": [{"type": "compaction"}]}, [CREATED]),
    ],
)
def test_a_cut_after_the_providers_tools_is_estimated_alike(monkeypatch, api, fields, events):
    for module in ("governance.gateway.meters", "spendbrake.guards._cuts"):
        monkeypatch.setattr(f"{module}.time", SimpleNamespace(monotonic=lambda: 1.0))
    body, path = body_for(api, stream=True, **fields), f"/{api}"
    bound, content = bound_of(path, json.loads(json.dumps(body))), shapes.stream(*events)
    meter = METERED[path].meter(bound)
    EventReader(meter, bytes, bytes).feed(content)
    hold = SimpleNamespace(id="h", run_id="r", model=bound.model, held_input_tokens=10**7, held_output_tokens=2000)
    gateways = Tally(bound, meter, Upstream("p", "", "", "")).settlement(hold, None, counted=50).usage

    request = httpx2.Request("POST", f"http://127.0.0.1{path}", json=body)
    ask, reply = PaidRequest(request, path, _scope.Sender(), Bounds(None, None)).ask, read_by_a_guard(content)
    guards = None
    if _cuts.can_estimate(ask.terms, reply.shown, is_open_ended=bool(ask.open_ended)):
        estimate = _cuts.estimate(ask.terms, reply.shown, reply.so_far, input_tokens=50, cap=500)
        guards = read_usage(settle_body(estimate)["usage"])
    assert guards == gateways
