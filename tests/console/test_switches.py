import re

import pytest

from flags.models import Switch
from tests.console.pages import text_of
from tests.support.ledger import model_call

CALL = model_call(1_000_000, 1, "house")


@pytest.fixture
def busy(api):
    """Two runs of acme and one of beta, with $2 held for a call of acme's and $3 spent by beta."""
    api.ok("POST", "/prices", {"model": "house", "input_per_mtok": "2", "output_per_mtok": "0"})
    agent = api.agent()
    api.start()
    api.tenant("beta").spend("3")
    api.start("beta", "default")
    assert agent.reserve(**CALL).status == 201
    return agent


def lift(client, query="", **fields):
    version = client.get(f"/switches/lift{query}").context["form"]["version"].value()
    return client.post(f"/switches/lift{query}", {"version": version, **fields}, follow=True)


@pytest.mark.parametrize(
    ("query", "numbers"),
    [
        ("", "Stop everything? Live runs3 Calls in flight1$2.00 held Spent today$3.00"),
        ("?scope=tenant&name=beta", "Stop tenant beta? Live runs1 Calls in flight0$0.00 held Spent today$3.00"),
        ("?scope=feature&name=agent", "Stop feature agent? Live runs2 Calls in flight1$2.00 held Spent today$0.00"),
        ("?scope=model&name=HOUSE", "Stop model house? Runs calling it1 Calls in flight1$2.00 held Spent today$0.00"),
    ],
)
def test_the_confirmation_says_what_it_will_stop(operator, busy, query, numbers):
    assert numbers in text_of(operator.get(f"/switches{query}"))


def test_a_switch_needs_a_reason_and_then_refuses_calls_and_shows_on_every_page(operator, busy):
    assert "This field is required" in text_of(operator.post("/switches", {"reason": " "}))
    operator.post("/switches", {"reason": "A loop", "message": "Back soon."})
    assert busy.reserve(usd="0.01").outcome == "kill_switch"
    assert "engaged for everything. operator@example.com: A loop" in text_of(operator.get("/prices"))


@pytest.mark.parametrize("query", ["scope=tenant&name=", "scope=tenant&name=acne", "name=acme", "scope=x&name=acme"])
def test_a_mistyped_target_stops_nothing(operator, busy, query):
    assert "Stop everything?" not in text_of(operator.post(f"/switches?{query}", {"reason": "A loop"}))
    assert not Switch.objects.exists()


def test_lifting_offers_to_resume_the_runs_that_the_switch_stopped(operator, busy, api):
    api.switch("tenant/acme")
    busy.reserve(usd="0.01")
    assert "Resume the 1 run that it stopped" in text_of(operator.get("/switches/lift?scope=tenant&name=acme"))
    assert "Resumed 1 run." in text_of(lift(operator, "?scope=tenant&name=acme", resume="on"))
    assert api.get(busy.path)["state"] == "resumable"


def test_runs_that_are_not_resumed_keep_waiting(operator, busy, api):
    api.switch("global")
    busy.reserve(usd="0.01")
    assert "Still waiting under Recovery: 1 run." in text_of(lift(operator))


def test_a_colleagues_switch_is_neither_overwritten_nor_lifted_unseen(operator, api):
    api.switch("global", reason="First")
    version = operator.get("/switches/lift").context["form"]["version"].value()
    assert "Their reason stands" in text_of(operator.post("/switches", {"reason": "Mine"}, follow=True))
    api.switch("global", reason="Worse than we thought")
    page = text_of(operator.post("/switches/lift", {"version": version}))
    assert "Someone else changed this" in page and "Worse than we thought" in page
    assert Switch.objects.get().engaged


def test_an_open_page_learns_of_a_switch(viewer, api):
    assert viewer.get("/banner?seen=0").status_code == 204
    api.switch("feature/default")
    api.switch("global")
    assert "engaged for everything, and 1 more" in text_of(viewer.get("/banner?seen=0"))


def test_another_name_for_a_model_leads_to_the_same_switch(operator, busy):
    query = "?scope=model&name=house-2026-01-01"
    assert "Stop model house? Runs calling it1" in text_of(operator.get(f"/switches{query}"))
    operator.post(f"/switches{query}", {"reason": "First"})
    assert "Their reason stands" in text_of(operator.post(f"/switches{query}", {"reason": "Second"}, follow=True))
    assert list(Switch.objects.values_list("name", "reason")) == [("house", "First")]
    assert "The switch was lifted" in text_of(lift(operator, query))


def test_a_features_page_offers_its_switch_and_then_shows_it(operator, busy, api):
    assert 'href="/switches?scope=feature&amp;name=agent"' in operator.get("/features/agent").text
    api.switch("feature/agent", reason="A loop")
    assert re.search("stopped this feature .*: “A loop” Lift the switch", text_of(operator.get("/features/agent")))
