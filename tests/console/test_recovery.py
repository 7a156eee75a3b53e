import pytest

from tests.console.pages import fields_of, text_of
from tests.support.ledger import at, supervise

BUDGET = "agent:run_budget"


@pytest.fixture(autouse=True)
def noon(clock):
    clock.set(at("2026-06-01T12:00Z"))


def over_budget(agent, usd="1.5"):
    assert agent.reserve(usd=usd).outcome == "run_budget"
    return agent


def opened(client, query):
    """Opens the form, and returns a function that sends it."""
    url = f"/recovery/decide?{query}"
    shown = fields_of(client.get(url))
    return lambda action, **typed: client.post(url, shown | {"action": action} | typed, follow=True)


def test_stopped_runs_are_grouped_by_reason_with_their_partial_work(viewer, api):
    first = api.agent(max_usd="1")
    first.ok("PUT", f"{first.path}/checkpoint", {"data": {"draft": "Half a report"}})
    api.ok("POST", f"{first.path}/stop", {"reason": "operator"})
    for _ in range(7):
        over_budget(api.start())
    page = viewer.get("/recovery")
    groups = [(group["reason"], group["total"], len(group["rows"])) for group in page.context["groups"]]
    assert groups == [("run_budget", 7, 5), ("operator", 1, 1)]
    assert "Half a report" in text_of(page)
    assert len(viewer.get("/recovery?stop_reason=run_budget").context["groups"][0]["rows"]) == 7


@pytest.mark.parametrize(("refused", "raised"), [("1.5", "2.00"), ("7.001", "7.01")])
def test_the_raised_limit_is_doubled_or_else_fits_the_refused_call(operator, api, refused, raised):
    agent = over_budget(api.agent(max_usd="1"), refused)
    assert "1 run resumed" in text_of(opened(operator, f"run={agent.id}")("resume", note="Worth it"))
    assert (agent.run["state"], agent.run["limits"]["max_usd"]) == ("resumable", raised)
    assert api.get("/audit?action=run.resume")["results"][0]["reason"] == "Worth it"


def test_a_resume_that_would_stop_again_keeps_the_form_and_says_why(operator, api):
    agent = over_budget(api.agent(max_usd="1"))
    send = opened(operator, f"run={agent.id}")
    assert "would stop again at once" in text_of(send("resume", **{BUDGET: ""}))
    assert "has no price" in send("resume", model="nameless").context["form"].errors["model"][0]
    assert BUDGET in send("resume", **{BUDGET: "lots"}).context["form"].errors
    assert "1 run discarded" in text_of(send("discard", **{BUDGET: "lots"}))


def test_a_run_is_downgraded_to_a_model_that_fits(operator, api):
    for model, rate in (("dear", "1000"), ("cheap", "1")):
        api.ok("POST", "/prices", {"model": model, "input_per_mtok": rate, "output_per_mtok": rate})
    agent = api.agent(max_usd="1")
    agent.reserve(model="dear", input_tokens=5000)
    opened(operator, f"run={agent.id}")("resume", model="cheap", **{BUDGET: ""})
    assert (agent.run["state"], agent.run["model"], agent.run["limits"]["max_usd"]) == ("resumable", "cheap", "1.00")


def test_a_rate_stop_can_be_marked_a_false_positive(operator, api, clock):
    api.ok("POST", "/prices", {"model": "m", "input_per_mtok": "1", "output_per_mtok": "1"})
    agent = api.agent(normal_tokens_per_s=10)
    for _ in range(11):
        hold = agent.reserve(model="m", input_tokens=1000)
        clock.advance(1)
        agent.settle(hold, usage={"input_tokens": 1000, "output_tokens": 0})
    supervise()
    opened(operator, f"run={agent.id}")("resume", false_positive="on")
    assert "as a false positive" in text_of(operator.get(agent.path))


def test_a_group_is_decided_with_a_limit_for_each_feature_and_without_later_stops(operator, api, clock):
    small = over_budget(api.agent(max_usd="1"))
    api.feature("large", max_usd="100")
    large = over_budget(api.start(feature="large"), "101")
    send = opened(operator, "stop_reason=run_budget")
    clock.advance(1)
    later = over_budget(api.start())
    assert "2 runs resumed" in text_of(send("resume"))
    assert [each.run["limits"]["max_usd"] for each in (small, large)] == ["2.00", "200.00"]
    assert later.run["state"] == "stopped"


def test_only_ticked_or_filtered_runs_are_discarded(operator, api):
    one, two, kept = over_budget(api.agent(max_usd="1")), over_budget(api.start()), over_budget(api.start())
    api.tenant("other")
    other = over_budget(api.start("other"))
    opened(operator, f"run={one.id}&run={two.id}")("discard", confirmed="1")
    opened(operator, "stop_reason=run_budget&tenant=other")("discard")
    assert [each.run["state"] for each in (one, two, other, kept)] == ["discarded"] * 3 + ["stopped"]
    for query in ("", "tenant=acme", "stop_reason=mistyped"):
        assert operator.post(f"/recovery/decide?{query}", {"action": "discard"}).url.partition("?")[0] == "/recovery"
    assert kept.run["state"] == "stopped"


def test_the_second_of_two_people_is_told_who_decided_first(operator, admin, api):
    agent = over_budget(api.agent(max_usd="1"))
    mine, theirs = opened(operator, f"run={agent.id}"), opened(admin, f"run={agent.id}")
    theirs("resume", note="A big customer")
    told = "admin@example.com decided first, and resumed this run. Your decision was not applied. Their note: A big"
    assert told in text_of(mine("discard"))
    assert agent.run["state"] == "resumable"


def test_a_stale_form_does_not_decide_on_a_later_stop_of_the_same_run(operator, api, clock):
    agent = over_budget(api.agent(max_usd="1"))
    stale = opened(operator, f"run={agent.id}")
    clock.advance(5)
    over_budget(api.resume(agent, limits={"max_usd": "2"}), "3")
    assert "decided first" in text_of(stale("discard"))
    assert api.get(agent.path)["state"] == "stopped"


def test_a_bulk_decision_reports_what_it_could_not_do(operator, api):
    fits, taken = over_budget(api.agent(max_usd="1")), over_budget(api.start())
    over_budget(api.start(), "9")
    send = opened(operator, "stop_reason=run_budget")
    api.decide(taken, "discard")
    text = text_of(send("resume", **{BUDGET: "2"}))
    assert all(part in text for part in ("1 run resumed", "1 run could not be resumed", "decided first on 1 run"))
    assert fits.run["state"] == "resumable"


def test_a_decision_leads_back_to_the_same_tenants_runs(operator, api):
    agent = over_budget(api.agent(max_usd="1"))
    assert 'href="/recovery?tenant=acme"' in operator.get("/tenants/acme").text
    assert f"/recovery/decide?tenant=acme&amp;run={agent.id}" in operator.get("/recovery?tenant=acme").text
    assert opened(operator, f"tenant=acme&run={agent.id}")("discard").redirect_chain == [("/recovery?tenant=acme", 302)]


def test_each_run_is_given_twice_its_own_limit_unless_one_value_is_typed(operator, api):
    api.agent(max_usd="100")
    for typed, expected in (({}, ["1.00", "50.00"]), ({BUDGET: "60"}, ["60.00", "60.00"])):
        agents = [over_budget(api.start(limits={"max_usd": usd}), f"{usd}1") for usd in ("0.50", "25.0")]
        assert "2 runs resumed" in text_of(opened(operator, "stop_reason=run_budget")("resume", **typed))
        assert [each.run["limits"]["max_usd"] for each in agents] == expected


@pytest.mark.parametrize(("since", "resumed_with"), [("5", "5.00"), (None, None)])
def test_a_resume_never_lowers_a_limit_that_was_raised_since(operator, api, since, resumed_with):
    agent = over_budget(api.agent(max_usd="0.50"), "0.51")
    api.ok("PATCH", "/features/agent", {"max_usd": since})
    opened(operator, f"run={agent.id}")("resume")
    assert (agent.run["state"], agent.run["limits"]["max_usd"]) == ("resumable", resumed_with)


def test_a_second_resume_offers_no_less_than_the_feature_now_allows(operator, api):
    agent = api.resume(over_budget(api.agent(max_usd="0.50"), "0.51"), limits={"max_usd": "1"})
    over_budget(agent, "1.01")
    api.ok("PATCH", "/features/agent", {"max_usd": "5"})
    opened(operator, f"run={agent.id}")("resume")
    assert agent.run["limits"]["max_usd"] == "5.00"


def test_discarding_many_shows_their_tenants_and_asks_first(operator, api):
    agents = [over_budget(api.agent(max_usd="1")), over_budget(api.start())]
    api.tenant("other")
    agents.append(over_budget(api.start("other")))
    asking = opened(operator, "stop_reason=run_budget")("discard", note="All stale")
    assert all(part in text_of(asking) for part in ("Discard 3 runs of 2 tenants?", "acme2", "other1"))
    assert {each.run["state"] for each in agents} == {"stopped"}
    operator.post("/recovery/decide?stop_reason=run_budget", fields_of(asking, "decision") | {"confirmed": "1"})
    assert {each.run["state"] for each in agents} == {"discarded"}


def test_whoever_opened_a_run_before_a_colleague_resumed_and_stopped_it_is_told(operator, admin, api):
    agent = over_budget(api.agent(max_usd="1"))
    mine = opened(operator, f"run={agent.id}")
    opened(admin, f"run={agent.id}")("resume")
    admin.post(f"{agent.path}/stop", {"note": "The customer cancelled"})
    assert "Then admin@example.com stopped it again. Their note: The customer cancelled" in text_of(mine("resume"))
    page = text_of(operator.get(agent.path))
    assert agent.run["state"] == "stopped"
    assert "Note: The customer cancelled" in page and "An operator stopped the run. By admin@example.com." in page
    assert "admin@example.com" not in str([agent.run, agent.events])


def test_lifting_a_switch_says_which_runs_still_wait_and_why(operator, api):
    agent = api.agent()
    api.switch("global")
    agent.reserve(usd="0.01")
    api.switch("feature/agent")
    shown = fields_of(operator.get("/switches/lift"))
    text = text_of(operator.post("/switches/lift", shown | {"resume": "on"}, follow=True))
    assert f"Still waiting under Recovery: 1 run. Run {agent.id[-8:]}: The kill switch for feature" in text
