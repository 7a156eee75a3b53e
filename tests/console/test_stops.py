import re
from html import unescape

from tests.console.pages import text_of
from tests.support.ledger import model_call


def test_a_count_on_the_overview_leads_to_its_stops_although_the_runs_were_resumed(viewer, api):
    agents = [api.agent(), api.start(), api.start()]
    for agent in agents:
        agent.spend("0.01")
        api.ok("POST", f"{agent.path}/stop")
        api.resume(agent)
    for link in ("stops-operator", "stops-today-operator", "stops-week-operator"):
        page = viewer.get(unescape(re.search(f'id="{link}"[^>]* href="([^"]+)"', viewer.get("/").text)[1]))
        assert "3 stops" in text_of(page)
        assert all(agent.path in page.text for agent in agents)
    assert "No run was stopped" in text_of(viewer.get("/stops?reason=deadline"))
    assert "3 stops" in text_of(viewer.get("/stops?tenant=ACME&feature=agent"))


def test_a_runs_page_marks_the_steps_that_brought_nothing_new(operator, api):
    api.ok("POST", "/prices", {"model": "model-o", "input_per_mtok": "2", "output_per_mtok": "8"})
    agent = api.agent(stall_limit=3)
    while (hold := agent.reserve(**model_call())).status == 201:
        agent.settle(hold, usd="0.01")
        agent.settle(agent.reserve(tool="look"), result="The same page")
    text = text_of(operator.get(agent.path))
    assert re.findall(r"Step (\d) model-o\s*Nothing new\s*From look. Stall score (\d)", text) == [
        ("4", "3"),
        ("3", "2"),
        ("2", "1"),
    ]
    assert "This was a false positive" in text
