"""Model fields and validators that several apps share."""

import functools
import zoneinfo
from decimal import Decimal
from typing import Any

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

from tenants.money import MAX_USD, ZERO

SLUG_PATTERN = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
validate_slug = RegexValidator(
    rf"^{SLUG_PATTERN}$(?!\n)", "Use up to 64 letters, digits, dots, dashes and underscores, led by a letter or digit."
)


class MoneyField(models.DecimalField):
    """Dollars. The validators bound what people enter; the column has room for totals far above that."""

    default_validators = [MinValueValidator(ZERO), MaxValueValidator(MAX_USD)]

    def __init__(self, *args: Any, **options: Any) -> None:
        super().__init__(*args, **{"max_digits": 32, "decimal_places": 12, **options})


def between(low: float | Decimal, high: float | Decimal) -> list[MinValueValidator | MaxValueValidator]:
    return [MinValueValidator(low), MaxValueValidator(high)]


@functools.cache
def zone_names() -> frozenset[str]:
    # "localtime" is whatever each node's own zone happens to be.
    return frozenset(zoneinfo.available_timezones() - {"localtime", "Factory"})


@functools.cache
def _zones_by_letters() -> dict[str, str]:
    return {name.casefold(): name for name in zone_names()}


def zone_named(typed: Any) -> Any:
    """Asia/Tokyo for asia/tokyo, and America/New_York for america/new york. What is no zone comes back as it is."""
    return _zones_by_letters().get(str(typed).strip().casefold().replace(" ", "_"), typed)


def validate_zone(name: str) -> None:
    if name not in zone_names():
        raise ValidationError("%(name)r is not an IANA time zone, such as Europe/Paris or UTC.", params={"name": name})


def storable(text: str) -> str:
    """The text without what PostgreSQL cannot store: NUL and unpaired surrogates."""
    return text.encode(errors="replace").decode().replace("\0", "?")
