"""What lists with filters share: fields that offer choices, and the way back to a list as it was left."""

from collections.abc import Callable, Iterable
from typing import Any

from django import forms
from django.http import HttpRequest
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from governance.ledger.models import Feature
from tenants.models import Plan, Tenant
from tenants.slugs import stored_slug

MOST_OFFERED = 200


def remember_filters(request: HttpRequest) -> None:
    queries, query = request.session.get("filters", {}), request.GET.urlencode()
    if queries.get(request.path, "") != query:
        request.session["filters"] = queries | {request.path: query}


def as_it_was_left(request: HttpRequest, path: str) -> str:
    """The address of a list, with the filters and the page at which this person last saw it."""
    query = request.session.get("filters", {}).get(path)
    return f"{path}?{query}" if query else path


class Offering(forms.TextInput):
    """Takes any text, and offers some as you type."""

    def __init__(self, offers: Callable[[], Iterable[str]], **attrs: str) -> None:
        super().__init__({"autocomplete": "off", "autocapitalize": "none", "spellcheck": "false", **attrs})
        self.offers = offers

    def render(self, name: str, value: Any, attrs: dict[str, Any] | None = None, renderer: Any = None) -> SafeString:
        options = format_html_join("", '<option value="{}"></option>', ((text,) for text in self.offers()))
        field = super().render(name, value, {**(attrs or {}), "list": f"{name}-offers"}, renderer)
        return format_html('{}<datalist id="{}-offers">{}</datalist>', field, name, options)


def _active_slugs() -> Iterable[str]:
    return Tenant.objects.filter(archived=False).order_by("slug").values_list("slug", flat=True)[:MOST_OFFERED]


class TenantSlug(forms.CharField):
    """Names a tenant in any letter case, and gives the slug as it is stored."""

    widget = Offering(_active_slugs)

    def __init__(self, label: str = "Tenant", **options: Any) -> None:
        super().__init__(**{"label": label, "required": False, "max_length": 64, **options})

    def clean(self, value: Any) -> Any:
        typed = super().clean(value)
        return typed and stored_slug(typed)


class _Slug(forms.CharField):
    """As `TenantSlug`, for things that are few. One that is not known stays as typed, since history outlives it."""

    model: type[Feature | Plan]

    def __init__(self, **options: Any) -> None:
        super().__init__(**{"required": False, "max_length": 200, "widget": Offering(self._offers), **options})

    @classmethod
    def _offers(cls) -> Iterable[str]:
        return cls.model.objects.order_by("slug").values_list("slug", flat=True)[:MOST_OFFERED]

    def clean(self, value: Any) -> Any:
        if not (typed := super().clean(value)):
            return typed
        alike = list(self.model.objects.filter(slug__iexact=typed).values_list("slug", flat=True))
        return alike[0] if len(alike) == 1 else typed


class FeatureSlug(_Slug):
    model = Feature


class PlanSlug(_Slug):
    model = Plan
