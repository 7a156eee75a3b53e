"""One server for all of the gateway's tests, in front of the simulated provider."""

import json
from contextlib import ExitStack
from decimal import Decimal

import anthropic
import httpx2
import openai
import pytest

from governance.demo.provider import marker
from governance.gateway.estimates import IN_TRANSIT_TOKENS
from tests.support.ledger import NO_LIMITS, unique
from tests.support.server import Server
from tests.support.waiting import eventually

PROVIDER_KEY = "sk-provider-0123456789abcdef"
ARN = "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc"
# Invented prices, in dollars per million tokens.
PRICES = {
    "model-o": {"input_per_mtok": "2", "cache_read_per_mtok": "0.50", "output_per_mtok": "8"},
    "model-a": {"input_per_mtok": "3", "cache_read_per_mtok": "0.30", "output_per_mtok": "15"}
    | {"cache_write_per_mtok": "3.75", "cache_write_1h_per_mtok": "6"},
    "model-cheap": {"input_per_mtok": "0.2", "output_per_mtok": "0.8"},
}
PATHS = {
    "chat": "/openai/v1/chat/completions",
    "responses": "/openai/v1/responses",
    "messages": "/anthropic/v1/messages",
}
APIS = list(PATHS)


def ok(reply):
    assert reply.status_code < 300, reply.text
    return reply.json()


def said(text="", /, **script):
    return [{"role": "user", "content": text + (marker(**script) if script else "")}]


def body_for(api, text="", script=None, **fields):
    messages = said(text or "Hello", **script or {})
    return {
        "chat": {"model": "model-o", "messages": messages, "max_completion_tokens": 500},
        "responses": {"model": "model-o", "input": messages, "max_output_tokens": 500},
        "messages": {"model": "model-a", "messages": messages, "max_tokens": 500},
    }[api] | fields


def assert_estimated_within_its_hold(hold):
    assert hold["estimated"] and 0 < hold["cost_usd"] <= hold["amount_usd"]
    assert hold["input_tokens"] > 0 and hold["output_tokens"] >= IN_TRANSIT_TOKENS


def install(server, provider):
    for slug, values in {
        "openai": {"base_url": f"{provider}/v1"},
        "anthropic": {},
        "gemini": {"base_url": f"{provider}/v1beta"},
        "bedrock": {"models": {ARN: "model-o"}},
        "azure": {"protocol": "openai", "models": {"my-deployment": "model-o"}},
    }.items():
        usual = {"slug": slug, "protocol": slug, "base_url": provider, "api_key": PROVIDER_KEY}
        ok(server.admin.post("/providers", json=usual | values))
    for model, rates in PRICES.items():
        fees = {"usd_per_search": "0.01", "context_window": 200_000}
        ok(server.admin.post("/prices", json={"model": model, **rates, **fees}))


class Agent:
    """A tenant and a feature of its own, and the official clients with its credential."""

    def __init__(self, server, http, *, limit=None, feature=None, agent_key=False, **limits):
        self.server, self.http, self.admin = server, http, server.admin
        self.tenant, self.feature = unique("tenant"), feature or unique("feature")
        ok(self.admin.post("/tenants", json={"slug": self.tenant, "daily_limit_usd": limit}))
        if not feature:
            ok(self.admin.post("/features", json={"slug": self.feature, **NO_LIMITS, **limits}))
        scope = {"tenant": self.tenant, "feature": self.feature}
        if agent_key:
            self.key = ok(self.admin.post("/keys", json={"role": "agent", **scope}))["key"]
        else:
            self.key = ok(self.admin.post("/runs", json=scope))["credential"]
        options = {"api_key": self.key, "http_client": http, "max_retries": 0, "_strict_response_validation": True}
        self.openai = openai.OpenAI(base_url=f"{server.url}/openai/v1", **options)
        self.anthropic = anthropic.Anthropic(base_url=f"{server.url}/anthropic", **options)

    def create(self, api, text="", script=None, **fields):
        resource = {"chat": self.openai.chat.completions, "responses": self.openai.responses}
        return resource.get(api, self.anthropic.messages).create(**body_for(api, text, script, **fields))

    def post(self, path, body, **headers):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self.key}"} | {k.replace("_", "-"): v for k, v in headers.items()}
        return self.http.post(self.server.url + PATHS.get(path, path), content=content, headers=headers)

    @property
    def runs(self):
        return ok(self.admin.get(f"/runs?tenant={self.tenant}"))["results"]

    @property
    def run(self):
        return self.runs[0]

    @property
    def holds(self):
        """Oldest first."""
        rows = "SELECT to_json(h)::text FROM ledger_hold h WHERE tenant_id = %s ORDER BY id"
        return [json.loads(row, parse_float=Decimal) for (row,) in self.server.sql(rows, [self.tenant])]

    @property
    def ended(self):
        """The latest hold, once it has ended."""
        return eventually(lambda: (hold := self.holds[-1])["state"] != "open" and hold)


class Seen:
    """What has reached the simulated provider during this test."""

    def __init__(self, url, http):
        self.url, self.http = url, http
        self.script()

    def script(self, **control):
        ok(self.http.post(f"{self.url}/_control", json=control))

    def report(self, limit=0):
        return ok(self.http.get(f"{self.url}/_calls?limit={limit}"))

    @property
    def calls(self):
        return self.report(1000)["calls"]

    @property
    def paths(self):
        return [call["path"] for call in self.calls]


@pytest.fixture(scope="package")
def http():
    with httpx2.Client(timeout=60, trust_env=False, verify=False) as client:
        yield client


@pytest.fixture(scope="package")
def gateway(postgres, provider):
    with Server(postgres) as server:
        install(server, provider)
        yield server
        assert "agrees" in server.command("verify").stdout
        assert '"level": "error"' not in server.log.lower(), server.log


@pytest.fixture
def seen(provider, http):
    return Seen(provider, http)


@pytest.fixture
def new_agent(gateway, http, seen):
    return lambda **options: Agent(gateway, http, **options)


@pytest.fixture
def agent(new_agent):
    return new_agent()


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack
