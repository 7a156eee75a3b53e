"""Recorded calls through the gateway: which are refused, and whether the others are charged right. It times nothing."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

import httpx2

from tests.benchmarks import recorded_calls
from tests.benchmarks.traffic import created

PRICED_AT = datetime(2027, 1, 2, 12, tzinfo=UTC)  # Some prices change with the hour.
FEATURE = "coding-agent"
SAME_USD = Decimal("1e-9")
# What docs/gateway.md lists as refused, by the words of the refusal.
LISTED_REFUSALS = {
    "a model with no price": r"has no price",
    "a background job": r"background job",
}
# Why docs/charges.md says that a charge can be below genai-prices', by what the reply shows.
LISTED_DIFFERENCES = {"Mistral's cached tokens": rb'"num_cached_tokens": ?[1-9]'}
HAS_USAGE = re.compile(rb'"(total_tokens|output_tokens|totalTokenCount|totalTokens)": ?[1-9]')


@dataclass
class Outcome:
    call: recorded_calls.Call
    refusal: str | None = None
    hold: dict | None = None

    def __str__(self):
        return f"{self.call.conversation} {self.call.provider} {self.call.path}: {self.refusal or self.figures}"

    @property
    def figures(self):
        call, hold = self.call, self.hold
        return f"{hold['model']} charged {hold['cost_usd']}, stated {call.stated_usd}, listed {call.genai_prices_usd}"


def run(bench):
    if not (path := bench.recording("provider-calls.jsonl.xz")):
        return
    calls = recorded_calls.read(path)
    with recorded_calls.stand_in() as provider, bench.server(workers=1, roles=("web",)) as server:
        server.clock.set(PRICED_AT)
        set_up(server.admin, calls, f"http://127.0.0.1:{provider.server_port}")
        outcomes = list(replay(server, provider, calls))
        assert "agrees" in server.command("verify").stdout
    report(bench, outcomes)


def slug_of(call):
    return f"{call.provider}-{call.protocol}"


def set_up(admin, calls, url):
    """A provider's kind would follow from its real address. No price is added."""
    for call in {slug_of(call): call for call in calls}.values():
        values = {"slug": slug_of(call), "protocol": call.protocol, "base_url": url, "api_key": "sk-0123456789"}
        if admin.post("/providers", json=values | {"kind": call.provider}).is_error:
            created(admin.post("/providers", json=values))  # A service with no bundled prices has no kind.
    created(admin.post("/tenants", json={"slug": "acme", "daily_limit_usd": None}))
    created(admin.patch(f"/features/{FEATURE}", json={"unbounded_call_usd": "1"}))


def replay(server, provider, calls):
    """Each conversation is one run."""
    credentials = {}
    with httpx2.Client(base_url=server.url, timeout=60, trust_env=False) as client:
        for call in calls:
            if call.conversation not in credentials:
                started = server.admin.post("/runs", json={"tenant": "acme", "feature": FEATURE})
                credentials[call.conversation] = created(started)["credential"]
            provider.call, provider.answered = call, False
            headers = {"authorization": f"Bearer {credentials[call.conversation]}"}
            reply = client.post(f"/{slug_of(call)}{call.path}", content=call.request, headers=headers)
            if provider.answered:
                yield Outcome(
                    call, hold=created(server.admin.get(f"/reservations/{reply.headers['spendbrake-reservation']}"))
                )
            else:
                yield Outcome(call, refusal=f"{reply.status_code} {reply.text[:300]}")


def report(bench, outcomes):
    def none_of(label, wrong):
        bench.report(label, len(wrong), at_most=0)
        for outcome in wrong[:40]:
            print(f"      {outcome}")

    def by_cause(some, cause_of):
        causes = [(cause_of(outcome), outcome) for outcome in some]
        for cause, count in Counter(cause for cause, _ in causes if cause).most_common():
            bench.report(f"  {cause}", count)
        none_of("  for a cause that the manual does not list", [outcome for cause, outcome in causes if not cause])

    answered = [each for each in outcomes if each.call.status < 300]
    refused, passed = [each for each in answered if each.refusal], [each for each in answered if each.hold]
    bench.report("Recorded calls", len(outcomes))
    none_of("Answered with an error status, and charged", [e for e in outcomes if e.call.status >= 300 and cost(e)])
    bench.report("Answered by the provider", len(answered))
    bench.report("Refused", len(refused))
    bench.report("Refused, of those answered", 100 * len(refused) / len(answered), "%", at_most=2)
    by_cause(refused, lambda each: first_found(LISTED_REFUSALS, each.refusal))

    stated = [each for each in passed if each.call.stated_usd is not None]
    bench.report("Passed, and state their cost", len(stated))
    none_of("  charged something else", [e for e in stated if abs(cost(e) - e.call.stated_usd) > SAME_USD])

    priced = [each for each in passed if each.call.stated_usd is None and each.call.genai_prices_usd is not None]
    above = [each for each in priced if cost(each) > each.call.genai_prices_usd + SAME_USD]
    below = [each for each in priced if cost(each) < each.call.genai_prices_usd - SAME_USD]
    bench.report("Passed, state no cost, and are priced by genai-prices", len(priced))
    bench.report("Charged the same", len(priced) - len(above) - len(below))
    bench.report("Charged more", len(above))
    bench.report("Charged less", len(below))
    by_cause(below, lambda each: first_found(LISTED_DIFFERENCES, each.call.reply))

    estimated = [each for each in passed if each.hold["estimated"]]
    bench.report("Marked estimated", len(estimated))
    as_held = [each for each in estimated if cost(each) == Decimal(each.hold["amount_usd"])]
    none_of("Charged their hold, though they have usage", [e for e in as_held if HAS_USAGE.search(e.call.reply)])
    bench.report("Charged more than their hold", sum(cost(e) > Decimal(e.hold["amount_usd"]) for e in passed))


def cost(outcome):
    return Decimal(outcome.hold["cost_usd"]) if outcome.hold else None


def first_found(patterns, text):
    return next((name for name, pattern in patterns.items() if re.search(pattern, text)), None)
