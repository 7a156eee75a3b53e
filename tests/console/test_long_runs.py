"""A run of several stretches reads as the same trace as when it is one."""

import pytest

from governance.ledger.reads import stretches
from tests.console.pages import text_of


@pytest.fixture
def agent(api, clock):
    agent = api.agent()
    for step in range(8):
        clock.advance(1)
        hold = agent.reserve(usd="0.10")
        agent.ok("POST", f"/reservations/{hold['id']}/settle", {"usd": "0.10"})
        if step == 3:
            api.ok("POST", f"{agent.path}/stop", {"reason": "operator"})
            agent = api.resume(agent)
    return agent


@pytest.mark.parametrize("holds", [3, 4])
def test_the_api_pages_through_every_entry_once(api, agent, monkeypatch, holds):
    whole = api.get(f"{agent.path}/events")["results"]
    monkeypatch.setattr(stretches, "HOLDS_IN_A_STRETCH", holds)
    paged, url = [], f"{agent.path}/events?limit=4"
    while url:
        page = api.get(url)
        paged, url = paged + page["results"], page["next"]
        agent.reserve(usd="0.01")  # The run goes on meanwhile.
    assert paged == whole


def test_the_page_leads_back_to_the_start_with_the_steps_numbered_as_in_the_whole(viewer, agent, monkeypatch):
    def lines(page):
        return [(line.kind, line.step) for line in page.context["trace"].rows]

    whole = viewer.get(agent.path)
    monkeypatch.setattr(stretches, "HOLDS_IN_A_STRETCH", 3)
    pages = [viewer.get(agent.path)]
    while url := pages[-1].context["trace"].next_url:
        pages.append(viewer.get(url))
    assert [line for page in pages for line in lines(page)] == lines(whole)
    assert "The charts show 3 calls" in text_of(pages[0]) and "Highest: $0.80" in pages[0].text
    assert "very long" not in text_of(whole)
