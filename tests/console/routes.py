"""Every route of the console, read from the resolver, and sample data to fill its parameters."""

import re

from django.urls import URLResolver, get_resolver

from tests.support.ledger import model_call, usage

HOSTILE = '<script>alert("x")</script>'


def routes(patterns=None, prefix=""):
    """(route, view) for all but the API."""
    for entry in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + str(entry.pattern)
        if isinstance(entry, URLResolver):
            yield from routes(entry.url_patterns, route)
        elif not re.match(r"api/|ofrep/|healthz$|metrics$|\^\(\?:api", route):
            yield f"/{route}", entry.callback


def filled(route, samples):
    return re.sub(r"<(?:\w+:)?(\w+)>", lambda found: str(samples[found[1]]), route)


def furnish(call, sql):
    """One of everything, with markup wherever text is free. Returns a value for each path parameter.

    `call(method, path, body, key=None)` uses the API, as an admin unless a key is given.
    """
    call("POST", "/plans", {"slug": "pro", "name": HOSTILE})
    call("POST", "/budgets", {"plan": "pro", "period": "month", "limit_usd": "1"})
    budget = call(
        "POST", "/budgets", {"plan": "pro", "per": "user", "period": "day", "limit_usd": "0", "mode": "observe"}
    )
    call("POST", "/budgets", {"period": "week", "limit_usd": "100"})
    call("POST", "/tenants", {"slug": "acme", "name": HOSTILE, "daily_limit_usd": "1", "plan": "pro"})
    call("POST", "/budgets", {"tenant": "acme", "user": HOSTILE, "period": "week", "limit_usd": "5"})
    call("POST", "/tenants/acme/credits", {"usd": "20", "reason": HOSTILE})
    call("POST", "/tenants", {"slug": "halted", "daily_limit_usd": None})
    call("PUT", "/switches/tenant/halted", {"engaged": True, "reason": HOSTILE})
    price = call("POST", "/prices", {"model": "house", "input_per_mtok": "2", "output_per_mtok": "8"})
    call("POST", "/tool-prices", {"tool": HOSTILE, "usd_per_call": "0.01"})
    call("POST", "/providers", {"slug": "local", "protocol": "openai", "base_url": "http://127.0.0.1:9/v1"})
    key = call("POST", "/keys", {"role": "service", "name": HOSTILE, "tenant": "acme"})
    call("POST", "/features", {"slug": "helper", "max_steps": 1, "on_limit": "ask"})
    start = {"tenant": "acme", "feature": "helper", "user": HOSTILE}
    running, stopped = call("POST", "/runs", start), call("POST", "/runs", start)
    for run in (running, stopped):
        hold = call("POST", "/reservations", model_call(model="house"), run["credential"])
        call("POST", f"/reservations/{hold['id']}/settle", usage(), run["credential"])
    call("PUT", f"/runs/{running['id']}/checkpoint", {"data": {"draft": HOSTILE}}, running["credential"])
    call("POST", "/reservations", {"usd": "0.01"}, stopped["credential"])
    call("POST", "/reservations", {"tenant": "acme", **model_call(model="nameless")})
    large = call("POST", "/reservations", {"tenant": "acme", "usd": "0.8"})
    call("POST", f"/reservations/{large['id']}/settle", {"usd": "0.8"})
    channel = call("POST", "/channels", {"kind": "webhook", "target": "http://127.0.0.1:9/hook", "name": HOSTILE})
    person = "INSERT INTO tenants_person (email, role, password) VALUES ('new@example.com', 'viewer', '!') RETURNING id"
    return {
        "slug": "acme",
        "plan": "pro",
        "budget_id": budget["id"],
        "feature": "helper",
        "provider": "local",
        "run_id": running["id"],
        "hold_id": hold["id"],
        "price_id": price["id"],
        "key_id": key["id"],
        "channel_id": channel["id"],
        "tool_id": sql("SELECT id FROM pricing_toolprice")[0][0],
        "person_id": sql(person)[0][0],
        "token": "not-the-token",
    }
