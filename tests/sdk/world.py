"""What the SDK's tests stand on: a server, the simulated provider, and models with round prices."""

import secrets
from decimal import Decimal

import httpx2
import spendbrake

MODEL, CHEAP_MODEL = "test-large", "test-small"
USAGE = {"prompt_tokens": 1000, "completion_tokens": 100}
COST, HELD = Decimal("0.0028"), Decimal("0.006")
TOOL_PRICE, SEARCH_FEE, FILE_SEARCH_FEE = Decimal("0.05"), Decimal("0.01"), Decimal("0.0025")
FEES = {"usd_per_search": str(SEARCH_FEE), "usd_per_file_search": str(FILE_SEARCH_FEE)}
CALL = {"model": MODEL, "input_tokens": 1000, "max_output_tokens": 500, "cache_write": "none"}
RATES = {"cache_read_per_mtok": "0.5", "cache_write_per_mtok": "2.5", "cache_write_1h_per_mtok": "4"}


def checked(response):
    assert response.is_success, response.text
    return response.json()


class Installation:
    def __init__(self, server, provider_url):
        self.server, self.provider_url = server, provider_url
        self.provider = httpx2.Client(base_url=provider_url, trust_env=False, verify=False)
        self.key = self.create("/keys", role="service", name="sdk")["key"]
        self.create("/prices", model=MODEL, input_per_mtok=2, output_per_mtok=8, **RATES, **FEES)
        self.create("/prices", model=CHEAP_MODEL, input_per_mtok="0.02", output_per_mtok="0.08")
        self.create("/tool-prices", tool="priced", usd_per_call=str(TOOL_PRICE))
        self.create("/providers", slug="openai", protocol="openai", base_url=f"{provider_url}/v1", api_key="real-key")
        self.create("/providers", slug="anthropic", protocol="anthropic", base_url=provider_url, api_key="real-key")
        self.create("/tenants", slug="acme", daily_limit_usd=None)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.provider.close()

    def create(self, path, **body):
        return checked(self.server.admin.post(path, json=body))


class World:
    def __init__(self, installation):
        self.installation, self.admin = installation, installation.server.admin
        self.tenant = self.feature = f"sdk-{secrets.token_hex(4)}"
        self.names = {"tenant": self.tenant, "feature": self.feature}
        installation.create("/tenants", slug=self.tenant, daily_limit_usd=10)
        installation.create("/features", slug=self.feature)
        self.script()
        self.environment = {
            "SPENDBRAKE_URL": installation.server.url,
            "SPENDBRAKE_KEY": installation.key,
            "OPENAI_BASE_URL": f"{installation.provider_url}/v1",
            "OPENAI_API_KEY": "a-real-openai-key",
            "ANTHROPIC_BASE_URL": installation.provider_url,
            "ANTHROPIC_API_KEY": "a-real-anthropic-key",
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "LANGSMITH_TRACING": "false",
        }

    def run(self, **options):
        return spendbrake.Client().run(**self.names, **options)

    def async_run(self, **options):
        return spendbrake.AsyncClient().run(**self.names, **options)

    def limit_tenant(self, usd):
        checked(self.admin.patch(f"/tenants/{self.tenant}", json={"daily_limit_usd": usd}))

    def limit_feature(self, **limits):
        checked(self.admin.patch(f"/features/{self.feature}", json=limits))

    def switch(self, target=None, engaged=True):
        body = {"engaged": engaged, "reason": "A test.", "message": "Back soon."}
        checked(self.admin.put(f"/switches/{target or f'feature/{self.feature}'}", json=body))

    def stop(self, run_id):
        checked(self.admin.post(f"/runs/{run_id}/stop", json={"reason": "operator"}))

    def decide(self, run_id, action, **more):
        checked(self.admin.post(f"/runs/{run_id}/decision", json={"action": action, **more}))

    def runs(self, tenant=None):
        return checked(self.admin.get("/runs", params={"tenant": tenant or self.tenant}))["results"]

    @property
    def the_run(self):
        (run,) = self.runs()
        return run

    @property
    def holds(self):
        """Oldest first."""
        return checked(self.admin.get("/reservations", params={"tenant": self.tenant}))["results"][::-1]

    @property
    def endings(self):
        """Each hold's state, cost, and whether that is estimated."""
        return [(hold["state"], Decimal(hold["cost_usd"] or 0), hold["estimated"]) for hold in self.holds]

    def script(self, *queue, **default):
        """The provider's next replies, and its reply from then on."""
        checked(self.installation.provider.post("/_control", json={"queue": queue, "default": default}))

    @property
    def calls(self):
        return checked(self.installation.provider.get("/_calls"))["calls"]

    @property
    def billed(self):
        return self.billed_for(self.calls)

    @property
    def tool_charges(self):
        return [Decimal(hold["cost_usd"]) for hold in self.holds if hold["tool"] and Decimal(hold["cost_usd"] or 0)]

    @staticmethod
    def billed_for(calls):
        """What the provider would charge for MODEL, with nothing cached."""
        usages = [call["usage"] for call in calls if call["usage"]]
        read = sum(usage.get("prompt_tokens") or usage["input_tokens"] for usage in usages)
        written = sum(usage.get("completion_tokens") or usage.get("output_tokens", 0) for usage in usages)
        return Decimal(read * 2 + written * 8) / 10**6
