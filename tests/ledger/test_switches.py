import pytest

from governance.ledger.models import Alert
from tests.support.ledger import model_call


@pytest.mark.parametrize("path", ["global", "feature/agent", "tenant/acme", "model/model-o"])
def test_a_switch_refuses_the_next_step_with_its_message_and_keeps_its_reason_private(admin, path):
    agent = admin.agent()
    admin.switch(path, reason="Incident 12", message="Back at noon.")
    flags = agent.get("/flags?model=model-o")
    refused = agent.reserve(**model_call())
    assert (refused.status, refused["code"], refused["message"]) == (402, "kill_switch", "Back at noon.")
    assert (flags["paused"], flags["message"], agent.run["stop_reason"]) == (True, "Back at noon.", "kill_switch")
    assert "Incident" not in f"{refused}{flags}{agent.run}{agent.events}"


@pytest.mark.parametrize("path", ["feature/coding-agent", "tenant/other", "model/model-cheap"])
def test_a_switch_leaves_everything_else_alone(admin, path):
    agent = admin.agent()
    admin.tenant("other")
    admin.switch(path)
    assert agent.reserve(**model_call()).outcome == 201
    assert agent.get("/flags?model=model-o") == {"paused": False, "message": None, "switches": []}


@pytest.mark.parametrize("switched", ["gpt-4o", "GPT-4o", "openai/gpt-4o", "gpt-4o-2024-11-20"])
def test_no_other_spelling_of_a_model_gets_round_its_switch(admin, switched):
    acme = admin.tenant()
    admin.switch(f"model/{switched}")
    for name in ("gpt-4o", "GPT-4O", "openai/gpt-4o", "gpt-4o-2024-08-06"):
        assert acme.reserve(**model_call(model=name)).outcome == "kill_switch", name
    assert acme.reserve(**model_call(model="gpt-4o-mini")).outcome == 201


@pytest.mark.parametrize("scope", ["tenant", "feature", "model"])
def test_a_switch_on_a_mistyped_name_is_an_error(admin, scope):
    assert (
        admin.request("PUT", f"/switches/{scope}/typo", {"engaged": True, "reason": "x"}).outcome == f"unknown_{scope}"
    )


def test_engaging_needs_a_reason_and_each_flip_is_audited_and_alerted_once(admin):
    assert admin.request("PUT", "/switches/global", {"engaged": True}).outcome == "invalid"
    for engaged in (False, True, True, False):
        admin.switch("global", engaged)
    assert [entry["action"] for entry in admin.get("/audit?target=global")["results"]] == [
        "switch.lift",
        "switch.engage",
    ]
    assert [alert.data["engaged"] for alert in Alert.objects.order_by("id")] == [True, False]


def test_no_run_starts_under_a_switch_and_lifting_offers_to_resume_those_that_it_stopped(admin):
    stopped = admin.agent()
    by_hand = admin.start()
    admin.ok("POST", f"{by_hand.path}/stop")
    admin.switch("tenant/acme")
    stopped.reserve(usd="0.01")
    assert admin.post("/runs", {"tenant": "acme"}).outcome == "kill_switch"
    assert admin.decide(stopped).outcome == "conflict"
    assert admin.switch("tenant/acme", False)["stopped_runs"] == 1
    assert admin.switch("tenant/acme", False, resume=True)["resumed_runs"] == 1
    assert (stopped.run["state"], by_hand.run["state"]) == ("resumable", "stopped")


def test_flags_have_an_etag_that_changes_with_them(admin):
    etag = admin.get("/flags").headers["ETag"]
    assert admin.get("/flags", If_None_Match=etag).status == 304
    admin.switch("global")
    assert admin.get("/flags", If_None_Match=etag)["paused"] is True


def test_a_run_under_two_switches_is_offered_by_the_last_to_be_lifted_and_never_sees_a_reason(admin):
    agent = admin.agent()
    admin.switch("global")
    admin.switch("tenant/acme")
    agent.reserve(usd="0.01")
    resumed = [
        admin.switch(path, False, resume=True, reason="Private")["resumed_runs"] for path in ("global", "tenant/acme")
    ]
    assert (resumed, "Private" in str(agent.events)) == ([0, 1], False)
