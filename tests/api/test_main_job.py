from tests.support.ledger import unique


def test_an_agent_reserves_a_real_model_settles_and_is_refused_at_the_limit(server):
    tenant = unique("acme")
    assert server.admin.post("/tenants", json={"slug": tenant, "daily_limit_usd": "0.03"}).status_code == 201
    agent = server.client(server.admin.post("/keys", json={"role": "service", "tenant": tenant}).json()["key"])
    call = {"tenant": tenant, "model": "claude-sonnet-5-6", "input_tokens": 2000, "max_output_tokens": 1000}

    hold = agent.post("/reservations", json=call)
    assert (hold.status_code, hold.json()["amount_usd"]) == (201, "0.018")
    usage = {"input_tokens": 2000, "output_tokens": 900}
    charge = agent.post(f"/reservations/{hold.json()['id']}/settle", json={"usage": usage}).json()
    assert charge == {"id": hold.json()["id"], "state": "settled", "cost_usd": "0.013", "estimated": False}

    refused = agent.post("/reservations", json=call)
    assert (refused.status_code, refused.headers["x-should-retry"]) == (402, "false")
    assert refused.headers["content-type"] == "application/problem+json"
    today = server.admin.get(f"/tenants/{tenant}").json()["today"]
    numbers = {"limit": "0.03", "used": "0.013", "requested": "0.018", "resets_at": today["resets_at"]}
    assert refused.json().items() >= {"code": "tenant_daily_limit", **numbers}.items()
    assert (today["spent_usd"], today["held_usd"]) == ("0.013", "0.00")


def test_a_run_is_stopped_at_its_step_cap_and_resumed_with_its_checkpoint(server):
    tenant = unique("acme")
    server.admin.post("/tenants", json={"slug": tenant, "daily_limit_usd": None})
    run = server.admin.post("/runs", json={"tenant": tenant, "user": "u1", "limits": {"max_steps": 1}}).json()
    agent, path = server.client(run["credential"]), f"/runs/{run['id']}"

    assert agent.post("/reservations", json={"usd": "0.01"}).json()["last_step"] is True
    assert agent.post("/reservations", json={"usd": "0.01"}).json()["code"] == "step_cap"
    assert agent.put(f"{path}/checkpoint", json={"data": {"draft": "half\0done"}}).status_code == 200
    assert server.admin.post(f"{path}/decision", json={"action": "resume"}).status_code == 409
    resumed = server.admin.post(f"{path}/decision", json={"action": "resume", "limits": {"max_steps": 5}})
    assert resumed.json()["state"] == "resumable"

    claimed = server.admin.post(f"{path}/claim").json()
    assert claimed["checkpoint"] == {"draft": "half\0done"}
    assert agent.post("/reservations", json={"usd": "0.01"}).json()["code"] == "credential_revoked"
    assert server.client(claimed["credential"]).post("/reservations", json={"tool": "search"}).status_code == 201
    kinds = [event["kind"] for event in agent.get(f"{path}/events").json()["results"]]
    assert kinds[::-1] == ["start", "hold", "refusal", "stop", "decision", "claim", "hold"]
    assert "agrees" in server.command("verify").stdout
