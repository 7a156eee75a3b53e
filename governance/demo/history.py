"""A month of history, for the demo and, scaled up, for the benchmarks. `history.sql` does the copying."""

from datetime import datetime, timedelta
from pathlib import Path
from random import Random
from typing import NamedTuple
from zoneinfo import ZoneInfo

import msgspec
from django.db import connection, transaction

from governance.demo import cast, shapes
from governance.ledger.features import set_limits
from governance.ledger.integrity import hold_sums
from governance.ledger.models import Feature
from governance.pricing.models import ToolPrice
from tenants import clock, daily_limits, people

DAYS = 31
AFTERNOON = 15


class Size(NamedTuple):
    tenants: int = len(cast.TENANTS)
    runs: int = 7000
    waiting: int = 7  # Stopped runs with no decision yet.
    live: int = 0
    users: int = 40  # Of each tenant, at most.


def load(size: Size) -> None:
    """Into a database that has no tenants yet, in one transaction."""
    now = clock.now()
    with transaction.atomic(), connection.cursor() as cursor:
        features = _features(now)
        library = shapes.library(features, Random(1))
        for feature in features.values():
            feature.save()
        ToolPrice.objects.bulk_create(ToolPrice(tool=tool, usd_per_call=usd) for tool, usd in cast.TOOL_PRICES.items())
        script = Path(__file__).with_suffix(".sql").read_text()
        script = script.replace("{BUDGETS}", Path(__file__).with_name("budgets.sql").read_text())
        script = script.replace("{QUARTER}", hold_sums.QUARTER)
        script = script.replace("{ADD_DAILY_LIMITS}", daily_limits.adding("daily_limit"))
        cursor.execute(
            script,
            {
                **size._asdict(),
                "now": now,
                "shapes": msgspec.json.encode(library).decode(),
                "cast": msgspec.json.encode(_tenants(now)).decode(),
                "days_ago": _days_ago(now),
                "admin": people.DEMO_EMAIL,
                "operator": cast.OPERATOR,
            },
        )


def _features(now: datetime) -> dict[str, Feature]:
    features = {}
    for agent in cast.AGENTS:
        feature, _ = Feature.objects.get_or_create(slug=agent.feature, defaults={"created_at": now - timedelta(DAYS)})
        set_limits(feature, agent.limits)
        features[agent.feature] = feature
    return features


def _tenants(now: datetime) -> list[dict[str, object]]:
    afternoon = min(cast.ZONES_ROUND_THE_WORLD, key=lambda zone: abs(now.astimezone(ZoneInfo(zone)).hour - AFTERNOON))
    return [
        {"n": n, "slug": slug, "name": name, "zone": afternoon if slug in cast.PRESSED else zone}
        | {"pressed": cast.PRESSED.get(slug), "on_plan": cast.ON_PLAN.get(slug), "prepaid": slug in cast.PREPAID}
        for n, (slug, name, zone) in enumerate(cast.TENANTS)
    ]


def _days_ago(now: datetime) -> list[int]:
    """To draw from: weekends are quieter, and business grows."""
    weights = ((6 if (now - timedelta(ago)).weekday() > 4 else 12) * (1.3 - ago / 60) for ago in range(DAYS))
    return [ago for ago, weight in enumerate(weights) for _ in range(round(weight))]
