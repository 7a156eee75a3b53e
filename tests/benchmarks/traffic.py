"""Tenants, runs and the requests that the API's benchmarks send."""

import random
from concurrent.futures import ThreadPoolExecutor

from governance.ledger.ids import new_id
from tests.benchmarks.load import load, request

CALL = {"model": "claude-sonnet-5-6", "input_tokens": 2000, "max_output_tokens": 500}
USAGE = {"input_tokens": 400, "cache_read_input_tokens": 1600, "output_tokens": 300}
NO_LIMITS = dict.fromkeys(("max_steps", "max_tokens", "max_usd", "deadline_s", "repeat_limit"))
FOUR_MORE = (("tenant", "month"), ("user", "day"), ("user", "month"), ("key", "month"))
LIMIT = {"limit_usd": "100000000"}


def created(reply):
    assert reply.status_code in (200, 201), reply.text
    return reply.json()


def put_on_a_plan(server):
    """With a tenant's daily limit and the ceiling, a call that has a user and a key then meets six budgets."""
    created(server.admin.post("/plans", json={"slug": "bench"}))
    server.sql("UPDATE tenants_tenant SET plan_id = 'bench'")
    for per, period in FOUR_MORE:
        created(server.admin.post("/budgets", json={"plan": "bench", "per": per, "period": period, **LIMIT}))


class Traffic:
    """1,000 tenants under a ceiling, with every limit set and none within reach."""

    def __init__(self, server, ttl_s=86_400, *, six_budgets=False):
        self.whose = {"feature": "bench"} | ({"user": "ada"} if six_budgets else {})
        self.call = CALL | {"ttl_s": ttl_s}
        self.server, admin = server, server.admin
        self.tenants = [f"bench-{number}" for number in range(1000)]
        random.Random(1).shuffle(self.tenants)
        created(admin.patch("/global", json={"daily_limit_usd": "1000000000", "new_tenant_limit_usd": "100000000"}))
        limits = {"max_steps": 10**9, "max_tokens": 10**15, "max_usd": 10**8, "deadline_s": 86_400}
        rate = {"normal_tokens_per_s": 1e9, "call_timeout_s": 80_000}
        admin.post("/features", json={"slug": "bench"})  # A database that is kept has it already.
        created(admin.patch("/features/bench", json=limits | rate))
        self.key = created(admin.post("/keys", json={"role": "service"}))["key"]
        self.credentials = self.start_runs(len(self.tenants))  # Which also creates the tenants.
        if six_budgets:
            put_on_a_plan(server)

    def start_runs(self, count):
        def start(number):
            body = {"tenant": self.tenants[number % len(self.tenants)], **self.whose}
            return created(client.post("/runs", json=body))["credential"]

        client = self.server.client(self.key)
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(start, range(count)))

    def reserves(self, tenants=None):
        bodies = ({"tenant": tenant, **self.whose, **self.call} for tenant in tenants or self.tenants)
        return [request("POST", "/api/v1/reservations", self.key, body) for body in bodies]

    def run_reserves(self):
        return [request("POST", "/api/v1/reservations", credential, self.call) for credential in self.credentials]

    def reserve_then_settle(self, seconds, tenants=None):
        """Both rates. Each settle ends a hold of its own."""
        ((began,),) = self.server.sql("SELECT now()")
        reserved = load(self.server.url, self.reserves(tenants), seconds=seconds + 2)
        newest = "SELECT id::text FROM ledger_hold WHERE id > %s ORDER BY id"
        holds = self.server.sql(newest, [new_id(began)])
        settles = [request("POST", f"/api/v1/reservations/{id}/settle", self.key, {"usage": USAGE}) for (id,) in holds]
        result = load(self.server.url, settles, seconds=seconds)
        assert result.requests < len(holds), "Some settles were repeats."
        return reserved.per_second, result.per_second
