"""Letter case does not tell tenants apart. Only an upgraded database can hold two that differ in nothing else."""

from collections.abc import Iterable
from typing import Any

from django.db.models import QuerySet
from django.db.models.functions import Lower

from tenants.fields import storable
from tenants.models import Tenant


def stored_slugs(typed: Iterable[str]) -> dict[str, str]:
    """For each name that means a tenant: that very slug, or else the oldest one with the same letters."""
    names = {name for name in typed if storable(name) == name}
    alike = Tenant.objects.alias(folded=Lower("slug")).filter(folded__in={name.lower() for name in names})
    slugs = list(alike.order_by("-created_at", "-slug").values_list("slug", flat=True))
    exact, oldest = set(slugs), {slug.lower(): slug for slug in slugs}
    return {name: name if name in exact else oldest[name.lower()] for name in names if name.lower() in oldest}


def stored_slug(typed: str) -> str:
    """As it was typed, if it means no tenant."""
    return stored_slugs([typed]).get(typed, typed)


def archived_slugs() -> QuerySet[Any]:
    """For leaving what belongs to them out of a list."""
    return Tenant.objects.filter(archived=True).values("slug")
