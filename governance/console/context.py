"""What every template is given. Anything that needs a query is a function, which runs only if it is used."""

import functools
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import Count, QuerySet, Window
from django.db.models.functions import Length
from django.http import HttpRequest

from flags.models import Switch
from governance.console.access import has_role
from governance.console.forms import version_of
from tenants import clock
from tenants.slugs import archived_slugs

SECTIONS = {
    "/": "Overview",
    "/tenants": "Tenants",
    "/plans": "Plans",
    "/runs": "Runs",
    "/recovery": "Recovery",
    "/features": "Features",
    "/prices": "Prices",
    "/alerts": "Alerts",
    "/usage": "Usage",
    "/audit": "Audit log",
    "/settings": "Settings",
}


class Engaged(NamedTuple):
    total: int
    widest: Switch | None
    digest: int  # Changes when the banner would.


def engaged_switches() -> QuerySet[Switch]:
    """An archived tenant's switch stops nothing more, so it is left out until the tenant is brought back."""
    return Switch.objects.filter(engaged=True).exclude(scope=Switch.Scope.TENANT, name__in=archived_slugs())


def engaged() -> Engaged:
    switches = engaged_switches().annotate(total=Window(Count("id")))
    widest = switches.order_by(Length("name"), "id").first()  # The global switch has no name.
    if widest is None:
        return Engaged(0, None, 0)
    return Engaged(widest.total, widest, version_of(widest.total, widest.pk, widest.changed_at))


def console(request: HttpRequest) -> dict[str, Any]:
    section = "/" + request.path.split("/")[1]
    return {
        "navigation": [
            {"path": path, "label": label, "icon": path[1:] or "overview", "current": path == section}
            for path, label in SECTIONS.items()
        ],
        "engaged": engaged,
        "now": functools.cache(clock.now),
        "is_operator": lambda: has_role(request, "operator"),
        "is_admin": lambda: has_role(request, "admin"),
        "single_sign_on": settings.SINGLE_SIGN_ON is not None,
        "passwords_allowed": settings.PASSWORDS_ALLOWED,
        "demo": settings.DEMO,
        "public_url": settings.PUBLIC_URL,
    }
