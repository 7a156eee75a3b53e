import csv
import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from governance.console.runs import views
from governance.ledger.models import Hold
from tests.console.pages import text_of
from tests.support.ledger import at, supervise


@pytest.fixture(autouse=True)
def noon(clock):
    clock.set(at("2026-06-01T12:00Z"))


def listed(client, query):
    return [str(run.id) for run in client.get(f"/runs?{query}").context["page"].rows]


def test_runs_are_filtered_by_the_url_and_a_wrong_filter_matches_nothing(viewer, api):
    stopped = api.agent(max_steps=0)
    stopped.reserve(usd="1")
    api.tenant("other")
    other = api.start("other", "default", user="u-1")
    assert listed(viewer, "") == [other.id, stopped.id]
    for query in ("state=stopped", "stop_reason=step_cap", "tenant=acme", "feature=agent"):
        assert listed(viewer, query) == [stopped.id]
    assert listed(viewer, "user=u-1") == [other.id]
    assert listed(viewer, "state=asleep") == []


def test_the_export_has_every_matching_run_with_formulas_neutralised(viewer, api, monkeypatch):
    monkeypatch.setattr(views, "ROWS_PER_QUERY", 2)
    api.agent()
    runs = [api.start(feature="default", user=f"={n}+1") for n in range(5)]
    text = viewer.get("/runs.csv?feature=default").getvalue().decode("utf-8-sig")
    rows = list(csv.DictReader(text.splitlines()))
    assert [row["id"] for row in rows] == [run.id for run in reversed(runs)]
    assert (rows[0]["user"], rows[0]["tenant"], rows[0]["spent_usd"]) == ("'=4+1", "acme", "0.00")


def test_a_run_says_why_it_stopped_and_its_trace_has_the_numbers(viewer, api):
    agent = api.agent(max_usd="1")
    agent.spend("0.75")
    agent.reserve(usd="0.5")
    page = viewer.get(agent.path)
    assert "Run budget. The run has spent $0.75 of its $1.00 budget, and this call could cost $0.50." in text_of(page)
    assert [line.kind for line in page.context["trace"].rows] == ["stop", "refusal", "hold", "start"]
    assert "Cumulative cost. Highest: $0.75, over 1 s. Budget $1.00." in page.text


def test_a_long_trace_is_paged_with_the_same_queries_and_nothing_missing(viewer, api):
    agent, counts = api.agent(), []
    for calls in (1, 59):
        for _ in range(calls):
            agent.reserve(usd="0.01")
        with CaptureQueriesContext(connection) as queries:
            first = viewer.get(agent.path).context["trace"]
        counts.append(len(queries))
    second = viewer.get(first.next_url).context["trace"]
    assert [line.step for line in first.rows + second.rows] == [*range(60, 0, -1), None]
    assert counts[0] == counts[1]


def test_the_charts_spread_tokens_over_each_call_and_leave_out_the_wait_for_a_decision(viewer, api, clock):
    api.ok("POST", "/prices", {"model": "m", "input_per_mtok": "1", "output_per_mtok": "1"})

    def call(agent):
        hold = agent.reserve(model="m", input_tokens=1000)
        clock.advance(10)
        agent.settle(hold, usage={"input_tokens": 900, "output_tokens": 100})

    agent = api.agent(normal_tokens_per_s=50)
    call(agent)
    api.ok("POST", f"{agent.path}/stop", {"reason": "operator"})
    clock.advance(3600)
    call(api.resume(agent))
    assert "Tokens a second. Highest: 100, over 20 s. Threshold 150." in viewer.get(agent.path).text


@pytest.mark.parametrize(
    ("data", "shown"),
    [
        ({"draft": "<b>Half</b> done", "pages": [1, 2]}, "draft <b>Half</b> done"),
        ("Just text", "Just text"),
        ({"odd": "\ud800\0"}, "\\ud800"),
        ({"large": "é" * 400_000}, "large ééé"),
    ],
    ids=["an object", "a string", "odd characters", "large"],
)
def test_any_checkpoint_is_shown_as_text_and_downloads_whole(viewer, api, data, shown):
    agent = api.agent()
    agent.ok("PUT", f"{agent.path}/checkpoint", {"data": data})
    page = viewer.get(agent.path)
    assert shown in text_of(page)
    assert len(page.content) < 60_000
    assert json.loads(viewer.get(f"{agent.path}/checkpoint").content) == data


def test_the_stop_button_revokes_the_credential_and_is_audited(operator, api):
    agent = api.agent()
    assert "Note: Looping" in text_of(operator.post(f"{agent.path}/stop", {"note": "Looping"}, follow=True))
    assert agent.reserve(usd="0.01").outcome == "credential_revoked"
    assert api.get("/audit?action=run.stop")["results"][0]["actor"] == "operator@example.com"


def test_stopping_a_run_that_has_just_finished_says_so(operator, api):
    agent = api.agent()
    agent.ok("POST", f"{agent.path}/finish")
    assert "is finished" in text_of(operator.post(f"{agent.path}/stop", {"note": ""}))


def test_the_rate_chart_leaves_out_tokens_that_nobody_reported(viewer, api, clock):
    api.ok("POST", "/prices", {"model": "m", "input_per_mtok": "1", "output_per_mtok": "1"})
    agent = api.agent()
    known, lost = agent.reserve(model="m", input_tokens=1000), agent.reserve(model="m", input_tokens=90_000)
    clock.advance(10)
    agent.settle(known, usage={"input_tokens": 900, "output_tokens": 100})
    Hold.objects.filter(id=lost["id"]).update(ended_at=at("2026-06-01T12:00:10Z"), input_tokens=90_000, unreported=True)
    Hold.objects.filter(id=known["id"]).update(estimated=True)
    assert "Tokens a second. Highest: 100, over 10 s." in viewer.get(agent.path).text


def test_a_runs_time_is_what_its_deadline_counts(viewer, api, clock):
    agent = api.agent(deadline_s=4)
    clock.advance(3)
    assert "Time3 sof 4 s" in text_of(viewer.get(agent.path))
    clock.advance(1)
    supervise()
    clock.advance(60)
    assert "Time4 sof 4 s" in text_of(viewer.get(agent.path))


def test_nested_metadata_and_a_long_checkpoint_are_readable(viewer, api):
    api.agent()
    agent = api.start(metadata={"job": {"a": None}})
    work = {"task": "A report", "notes": [{"said": "é"}], "draft": "A line.\né" * 30_000}
    agent.ok("PUT", f"{agent.path}/checkpoint", {"data": work})
    api.ok("POST", f"{agent.path}/stop")
    assert '{"a": null}' in text_of(viewer.get(agent.path))
    for page in (agent.path, "/recovery"):
        assert 'task A reportnotes [ { "said": "é" } ]draft A line. éA line.' in text_of(viewer.get(page))
