from tests.support.ledger import Agent


def reserve(api, key="k", **body):
    return api.post("/reservations", api.defaults | {"usd": "1"} | body, Idempotency_Key=key)


def test_a_repeated_reservation_is_the_same_hold_until_that_has_ended(admin):
    acme, other = admin.tenant(limit="1"), admin.tenant("other")
    first = reserve(acme)
    assert reserve(acme, usd=1.0) == first
    assert reserve(acme, usd="0.50").outcome == "idempotency_mismatch"
    assert reserve(other)["id"] != first["id"]
    assert admin.today() == ("0.00", "1.00")
    acme.release(first)
    assert reserve(acme).outcome == "hold_ended"


def test_a_replayed_reservation_meets_the_switches_and_the_runs_state_again(admin):
    agent = admin.agent()
    sibling = admin.start()
    assert reserve(agent)["id"] != reserve(sibling)["id"]
    admin.ok("POST", f"{sibling.path}/stop")
    assert reserve(sibling).outcome == "credential_revoked"
    admin.switch("global")
    assert reserve(agent).outcome == "kill_switch"


def test_a_redelivered_job_joins_its_run_and_its_budget(admin):
    admin.tenant(runs_per_user_per_minute=1)
    admin.feature(max_usd="1")

    def start(**body):
        return admin.post("/runs", {"tenant": "acme", "feature": "agent", "user": "u", **body}, Idempotency_Key="job-7")

    first = Agent(start())
    first.spend("0.80")
    first.ok("PUT", f"{first.path}/checkpoint", {"data": [1]})
    again = start()
    assert (again["id"], again["credential"], again["spent_usd"], again["checkpoint"]) == (
        first.id,
        first.key,
        "0.80",
        [1],
    )
    assert start(metadata={"other": 1}).outcome == "idempotency_mismatch"
    assert Agent(again).reserve(usd="0.30").outcome == "run_budget"
    assert (start()["state"], "credential" in start()) == ("stopped", False)
