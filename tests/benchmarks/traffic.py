"""Tenants, runs and the requests that the API's benchmarks send."""

import random
from concurrent.futures import ThreadPoolExecutor

from tests.benchmarks.load import load, request

CALL = {"model": "claude-sonnet-5-6", "input_tokens": 2000, "max_output_tokens": 500, "ttl_s": 86_400}
USAGE = {"input_tokens": 400, "cache_read_input_tokens": 1600, "output_tokens": 300}
NO_LIMITS = dict.fromkeys(("max_steps", "max_tokens", "max_usd", "deadline_s", "repeat_limit"))


def created(reply):
    assert reply.status_code in (200, 201), reply.text
    return reply.json()


class Traffic:
    """1,000 tenants under a ceiling, with every limit set and none within reach."""

    def __init__(self, server):
        self.server, admin = server, server.admin
        self.tenants = [f"bench-{number}" for number in range(1000)]
        random.Random(1).shuffle(self.tenants)
        created(admin.patch("/global", json={"daily_limit_usd": "1000000000", "new_tenant_limit_usd": "100000000"}))
        limits = {"max_steps": 10**9, "max_tokens": 10**15, "max_usd": 10**8, "deadline_s": 86_400}
        rate = {"normal_tokens_per_s": 1e9, "call_timeout_s": 80_000}
        created(admin.post("/features", json={"slug": "bench", **limits, **rate}))
        self.key = created(admin.post("/keys", json={"role": "service"}))["key"]
        self.credentials = self.start_runs(len(self.tenants))  # Which also creates the tenants.

    def start_runs(self, count):
        def start(number):
            body = {"tenant": self.tenants[number % len(self.tenants)], "feature": "bench"}
            return created(client.post("/runs", json=body))["credential"]

        client = self.server.client(self.key)
        with ThreadPoolExecutor(4) as pool:
            return list(pool.map(start, range(count)))

    def reserves(self, tenants=None):
        bodies = ({"tenant": tenant, "feature": "bench", **CALL} for tenant in tenants or self.tenants)
        return [request("POST", "/api/v1/reservations", self.key, body) for body in bodies]

    def run_reserves(self):
        return [request("POST", "/api/v1/reservations", credential, CALL) for credential in self.credentials]

    def settles_per_second(self, seconds, tenants=None):
        """Each settle ends a hold of its own, made beforehand."""
        load(self.server.url, self.reserves(tenants), seconds=seconds + 2)
        newest = """SELECT id::text FROM ledger_hold WHERE due_at IS NOT NULL AND feature_id = 'bench'
            AND run_id IS NULL AND created_at > now() - %s * interval '1 s' ORDER BY id"""
        holds = self.server.sql(newest, [seconds + 3])
        settles = [request("POST", f"/api/v1/reservations/{id}/settle", self.key, {"usage": USAGE}) for (id,) in holds]
        result = load(self.server.url, settles, seconds=seconds)
        assert result.requests < len(holds), "Some settles were repeats."
        return result.per_second
