"""Changes to features, and the keys that may be bound to one."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from governance.ledger.models import DEFAULT_FEATURE, Feature
from governance.ledger.runs.limits import FEATURE_FIELDS
from governance.pricing.selectors import find_rates
from tenants import audit, keys
from tenants.editing import assign, check_text, check_version, differences
from tenants.errors import Problem, invalid, unknown
from tenants.lock import ledger_lock
from tenants.models import ApiKey


def create_feature(*, actor: str, slug: str, values: Mapping[str, Any]) -> Feature:
    feature = Feature()
    assign(feature, {"slug": slug}, ("slug",))
    set_limits(feature, values)
    with ledger_lock() as now:
        if twin := Feature.objects.filter(slug__iexact=slug).first():
            taken = f"A feature named {twin.slug!r} already exists."
            raise Problem("conflict", taken, errors={"slug": taken})
        feature.created_at = now
        feature.save(force_insert=True)
        audit.record(actor=actor, action="feature.create", target=slug, after=audit.snapshot(feature, FEATURE_FIELDS))
    return feature


def update_feature(
    *, actor: str, slug: str, values: Mapping[str, Any], reason: str = "", version: int | None = None
) -> Feature:
    """New limits apply at once, to live runs too."""
    with ledger_lock():
        feature = Feature.objects.filter(slug=slug).first()
        if feature is None:
            raise Problem("not_found", f"There is no feature named {slug!r}.")
        check_version(feature.version, version)
        old = audit.snapshot(feature, FEATURE_FIELDS)
        set_limits(feature, values)
        before, after = differences(old, audit.snapshot(feature, FEATURE_FIELDS))
        if after:
            feature.version += 1
            feature.learned_at = None  # What was learned depends on the rate rules, so the supervisor learns again.
            feature.save(update_fields=[*after, "version", "learned_at"])
            audit.record(actor=actor, action="feature.update", target=slug, reason=reason, before=before, after=after)
    return feature


def set_limits(feature: Feature, values: Mapping[str, Any]) -> None:
    """Validate and set, without saving."""
    assign(feature, values, FEATURE_FIELDS)
    feature.fallback_model = feature.fallback_model or None
    if feature.on_limit == Feature.OnLimit.DOWNGRADE and not feature.fallback_model:
        raise invalid({"fallback_model": "To downgrade, name the model to go on with."})
    if "fallback_model" in values and feature.fallback_model and find_rates(feature.fallback_model) is None:
        text = f"The model {feature.fallback_model!r} has no price."
        raise Problem("unknown_model", text, errors={"fallback_model": text})


def create_key(
    *,
    actor: str,
    role: str,
    name: str = "",
    tenant: str | None = None,
    feature: str | None = None,
    user: str | None = None,
    expires_at: datetime | None = None,
) -> tuple[ApiKey, str]:
    """The row, and the key itself, which cannot be had again."""
    check_text(tenant=tenant, feature=feature)
    if tenant == "":  # An unset shell variable must not widen a key to all tenants.
        raise unknown("tenant", tenant)
    if role == ApiKey.Role.AGENT:
        feature = feature or DEFAULT_FEATURE
        if not Feature.objects.filter(slug=feature).exists():
            raise unknown("feature", feature)
    return keys.issue(
        actor=actor,
        role=role,
        name=name,
        tenant=tenant,
        feature=feature or None,
        user=user or None,
        expires_at=expires_at,
    )
