"""The half of `pages` that runs inside Django. It leaves nothing in the database."""

import gc
import io
import json
import re
import statistics
import time
from datetime import timedelta
from functools import partial

from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext

from governance.ledger.models import Feature, Hold, Run
from governance.pricing.models import Price, ToolPrice
from tenants import clock
from tenants.models import Budget, Person
from tests.console.routes import filled, routes

# Besides each route as it comes.
VARIANTS = (
    *("/tenants?q=lark", "/tenants?sort=spent", "/tenants?sort=name", "/prices?q=claude"),
    *("/runs?state=running", "/runs?state=resumable", "/runs?stop_reason=token_rate", "/runs?tenant=kestrel"),
    *("/runs?feature=coding-agent", "/runs?feature=default", "/runs?user=<user>", "/runs?tenant=kestrel&state=stopped"),
    *("/runs?feature=coding-agent&stop_reason=token_rate", "/features/coding-agent", "/features/invoice-reader"),
    *("/recovery?stop_reason=step_cap", "/recovery?tenant=kestrel", "/recovery/decide?stop_reason=step_cap"),
    *("/usage?group_by=day,model", "/usage?tenant=kestrel&group_by=day,model", "/usage?group_by=tenant"),
    *("/usage?group_by=day,tenant,model", "/usage?group_by=tenant&feature=coding-agent"),
    *("/usage/charges?estimated=true", "/usage/charges?tenant=kestrel&model=gpt-5"),
    *("/usage/charges?from=<day>&to=<day>", "/alerts?state=acknowledged", "/alerts?tenant=kestrel"),
    *("/tenants?show=near", "/tenants?plan=team", "/tenants/ondine", "/tenants/ondine/credit"),
    *("/tenants/kestrel/budgets?user=<user>", "/usage?group_by=month,plan", "/usage?group_by=key"),
    *("/usage?group_by=user", "/usage?tenant=kestrel&group_by=user", "/usage?user=<user>"),
    *("/usage/charges?tenant=kestrel&user=<user>", "/usage/charges?plan=team"),
    *("/audit?action=tenant.create", "/audit?target=kestrel"),
)
EXPORTS = ("/runs.csv?feature=coding-agent", "/audit.csv", "/usage.csv?group_by=tenant,model&from=<day>&to=<day>")
IMPORTED_ROWS = 1000


def main(rounds):
    with transaction.atomic():
        client = Client(SERVER_NAME="localhost")
        person = Person.objects.create(email="benchmark@example.com", role="admin")
        client.force_login(person, "django.contrib.auth.backends.ModelBackend")
        jobs = dict(_jobs(client, _samples(person)))
        gc.freeze()
        print(json.dumps({label: _measure(job, rounds) for label, job in jobs.items()}))
        transaction.set_rollback(True)


def _samples(person):
    """The busiest tenant, and the rest to match."""
    run = Run.objects.filter(state="stopped", stop_reason="token_rate").latest("id")
    return {
        "slug": "kestrel",
        "feature": "research-agent",
        "plan": "business",
        "budget_id": Budget.objects.get(mode="observe").pk,
        "run_id": run.id,
        "user": run.user,
        "hold_id": Hold.objects.filter(estimated=True).latest("id").id,
        "price_id": Price.objects.filter(model="gpt-5").latest("id").id,
        "tool_id": ToolPrice.objects.latest("id").id,
        "person_id": person.id,
        "day": clock.now().date() - timedelta(days=10),
    }


def _jobs(client, samples):
    for route, view in routes():
        known = set(re.findall(r"(\w+)>", route)) <= set(samples)
        is_page = known and "GET" in view.roles and not route.endswith(".csv")
        if is_page and client.get(filled(route, samples)).status_code == 200:
            yield re.sub(r"<\w+:", "<", route), partial(_open, client, filled(route, samples))
    for route in VARIANTS:
        yield route, partial(_open, client, filled(route, samples))
    for feature in Feature.objects.filter(slug__in=("research-agent", "coding-agent")).order_by("slug"):
        yield f"Replay of {feature}", partial(_open, client, f"/features/{feature}/replay")
    for path in EXPORTS:
        yield f"Export {path.partition('?')[0]}, for each 1,000 rows", partial(_download, client, filled(path, samples))
    tenants = "slug,daily_limit_usd\n" + "".join(f"imported-{n},25\n" for n in range(IMPORTED_ROWS))
    prices = "model,input_per_mtok,output_per_mtok\n" + "".join(f"own-{n},1,4\n" for n in range(IMPORTED_ROWS))
    for path, text in (("/tenants/-/import", tenants), ("/prices/import", prices)):
        yield f"Preview and import {IMPORTED_ROWS:,} rows at {path}", partial(_import, client, path, text)


def _measure(job, rounds):
    """A job that returns a float did that many units of work."""
    with CaptureQueriesContext(connection) as queries:
        job()
    count, taken = len(queries), []
    for _ in range(rounds):
        started = time.perf_counter()
        done = job()
        taken.append(1000 * (time.perf_counter() - started) / (done if isinstance(done, float) else 1))
    return statistics.median(taken), count


def _open(client, path, data=None):
    response = client.post(path, data) if data else client.get(path)
    assert response.status_code == 200, (path, response.status_code)
    return response


def _download(client, path):
    return sum(chunk.count(b"\n") for chunk in _open(client, path).streaming_content) / 1000


def _import(client, path, text):
    with transaction.atomic():
        preview = _open(client, path, {"file": io.BytesIO(text.encode())}).text
        carried = {name: re.search(f'name="{name}" value="([^"]*)"', preview)[1] for name in ("previewed", "data")}
        assert client.post(path, carried).status_code == 302
        transaction.set_rollback(True)
