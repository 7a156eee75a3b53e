"""The API in this process, on the test's own database and clock."""

import json
import secrets
from datetime import UTC, datetime

import pytest

from governance.ledger.engine.batch import execute_all
from governance.ledger.features import create_key
from governance.ledger.holds import allowances
from governance.ledger.integrity.verification import verify
from governance.supervisor.passes import due_commands
from tests.support.in_process import Client

# Invented prices, in dollars per million tokens.
PRICES = {
    "model-o": {"input_per_mtok": "2", "cache_read_per_mtok": "0.50", "output_per_mtok": "8"},
    "model-cheap": {"input_per_mtok": "0.2", "output_per_mtok": "0.8"},
}
NO_LIMITS = dict.fromkeys(("max_steps", "max_tokens", "max_usd", "deadline_s", "repeat_limit"))


def unique(prefix):
    return f"{prefix}-{secrets.token_hex(4)}"


def at(text):
    return datetime.fromisoformat(text)


def model_call(input_tokens=1000, max_output_tokens=500, model="model-o"):
    return {"model": model, "input_tokens": input_tokens, "max_output_tokens": max_output_tokens}


def usage(input_tokens=1000, output_tokens=500):
    return {"usage": {"prompt_tokens": input_tokens, "completion_tokens": output_tokens}}


def supervise():
    """One pass of the supervisor."""
    execute_all(due_commands())


class Answer(dict):
    """A reply's body, with its `status` and `headers`."""

    def __init__(self, response):
        super().__init__(json.loads(response.content) if response.content else {})
        self.status, self.headers = response.status_code, response.headers

    @property
    def outcome(self):
        return self.get("code") if self.status >= 400 else self.status


class Api:
    def __init__(self, key, **defaults):
        self.key, self.defaults, self.client = key, defaults, Client()

    def request(self, method, path, body=None, **headers):
        content = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body)
        headers = {"Authorization": f"Bearer {self.key}"} | {k.replace("_", "-"): v for k, v in headers.items()}
        url = path if path.startswith("http") else f"/api/v1{path}"
        return Answer(self.client.generic(method, url, content, "application/json", headers=headers))

    def get(self, path, **headers):
        return self.request("GET", path, **headers)

    def post(self, path, body=None, **headers):
        return self.request("POST", path, body, **headers)

    def ok(self, method, path, body=None):
        answer = self.request(method, path, body)
        assert answer.status < 300, answer
        return answer

    def reserve(self, **body):
        return self.post("/reservations", self.defaults | body)

    def settle(self, hold, **body):
        return self.post(f"/reservations/{hold['id']}/settle", body)

    def release(self, hold):
        return self.post(f"/reservations/{hold['id']}/release")

    def spend(self, usd, **body):
        assert self.settle(self.reserve(usd=usd, **body), usd=usd).status == 200


class Agent(Api):
    def __init__(self, run):
        super().__init__(run["credential"])
        self.id, self.path = run["id"], f"/runs/{run['id']}"

    @property
    def run(self):
        return self.get(self.path)

    @property
    def events(self):
        return self.get(f"{self.path}/events?limit=1000")["results"][::-1]


class Admin(Api):
    def tenant(self, slug="acme", limit=None, **values):
        """Returns a client that reserves for it."""
        self.ok("POST", "/tenants", {"slug": slug, "daily_limit_usd": limit, **values})
        return Api(self.key, tenant=slug)

    def budget(self, period, limit, **values):
        return self.ok("POST", "/budgets", {"period": period, "limit_usd": limit, **values})

    def standing(self, query="", slug="acme"):
        return self.ok("GET", f"/tenants/{slug}/budgets?{query}")["results"]

    def feature(self, slug="agent", **limits):
        return self.ok("POST", "/features", {"slug": slug, **NO_LIMITS, **limits})

    def start(self, tenant="acme", feature="agent", **body):
        return Agent(self.ok("POST", "/runs", {"tenant": tenant, "feature": feature, **body}))

    def agent(self, limit=None, **limits):
        """A run of a new tenant and a new feature, which has these limits and no others."""
        self.tenant(limit=limit)
        self.feature(**limits)
        return self.start()

    def decide(self, agent, action="resume", **body):
        return self.post(f"{agent.path}/decision", {"action": action, **body})

    def resume(self, agent, **body):
        assert self.decide(agent, **body).status == 200
        return Agent(self.ok("POST", f"{agent.path}/claim"))

    def switch(self, path, engaged=True, **body):
        return self.ok("PUT", f"/switches/{path}", {"engaged": engaged, "reason": "a test", **body})

    def today(self, slug="acme"):
        today = self.get(f"/tenants/{slug}" if slug else "/global")["today"]
        return today["spent_usd"], today["held_usd"]

    def days(self, slug="acme"):
        return {day["date"]: day["spent_usd"] for day in self.get(f"/tenants/{slug}/days")["results"]}

    def with_key(self, role="service", **values):
        return Api(self.ok("POST", "/keys", {"role": role, **values})["key"])


@pytest.fixture
def admin(db, clock):
    """The clock stands still, and the totals must agree with the entries when the test ends."""
    clock.set(datetime(2026, 6, 1, 12, tzinfo=UTC))
    allowances.names_seen.cache_clear()
    api = Admin(create_key(actor="test", role="admin", name="root")[1])
    for model, rates in PRICES.items():
        api.ok("POST", "/prices", {"model": model, **rates})
    yield api
    assert verify().mismatches == []
