import re
from urllib.parse import urlencode

from django import forms
from django.contrib import messages
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from governance.console.access import Request, allow
from governance.console.confirming import confirmation
from governance.console.forms import Search, VersionedForm, moment_field, posted, problems_on, version_of
from governance.console.lists import TenantSlug
from governance.console.once import NOT_SHOWN_AGAIN, once
from governance.console.paging import keyset
from governance.console.templatetags.console import counted
from governance.ledger.commands.revoking import live_runs, perhaps_started_by, revoke_key
from governance.ledger.features import create_key
from governance.pricing.models import Provider
from tenants import keys
from tenants.editing import check_version
from tenants.models import ApiKey

BACK = "/settings/keys"
PASTED = re.compile(r"(?P<hint>sb_[a-z]+_[0-9a-f]{4})[0-9a-f]+")
NUMBERED = re.compile(r"key (\d{1,15})(?: \(.*\))?", re.ASCII)  # As the audit log names a key that acted.
ROLES = {
    "service": "Service: your backend starts runs and reserves calls with it",
    "agent": "Agent: for one program, and only through the gateway",
    "reader": "Reader: only reads budgets and usage",
    "admin": "Admin: manages everything through the API",
}


class SearchForm(forms.Form):
    q = Search("Name, tenant or a key")


class KeyForm(forms.Form):
    name = forms.CharField(label="Name (optional)", max_length=100, required=False, help_text="What the key is for.")
    role = forms.ChoiceField(choices=ROLES, initial="service", widget=forms.RadioSelect)
    tenant = TenantSlug(
        empty_value=None,
        help_text="Its slug. An agent key needs one; a service or reader key without one reaches every tenant.",
    )
    feature = forms.CharField(
        max_length=64,
        required=False,
        empty_value=None,
        help_text="For an agent key only: the feature whose limits apply, such as coding-agent. Empty means default.",
    )
    user = forms.CharField(
        max_length=200,
        required=False,
        empty_value=None,
        help_text="For an agent key only: the user whose budgets its calls count against.",
    )
    expires_at = moment_field("Expires", "Empty for a key that works until it is revoked.")


class RenameForm(VersionedForm):
    name = KeyForm.base_fields["name"]


class RevokeForm(forms.Form):
    stop_runs = forms.BooleanField(label="Also stop the runs that it started", required=False)


@allow(get="admin", post="admin")
def index(request: Request) -> HttpResponse:
    """The search is posted, since what is pasted into it may be a whole key, which must stay out of URLs."""
    form, rows = SearchForm(posted(request) or request.GET), ApiKey.objects.all()
    text = form.cleaned_data["q"] if form.is_valid() else ""
    searchable = _without_secret(text)
    if request.method == "POST" or searchable != text:
        return redirect(f"{BACK}?{urlencode({'q': searchable})}" if text else BACK)
    if number := NUMBERED.fullmatch(text):
        rows = rows.filter(pk=number[1])
    elif text:
        rows = rows.filter(
            Q(name__icontains=text) | Q(tenant__slug__iexact=text) | Q(hint__icontains=text.rstrip("…."))
        )
    page = keyset(request, rows)
    runs = _runs_that_go_on([key for key in page.rows if key.revoked_at])
    listed = [(key, runs.get(key.pk)) for key in page.rows]
    return render(request, "console/settings/keys.html", {"form": form, "page": page, "rows": listed})


def _without_secret(text: str) -> str:
    """A key's number if the whole of it is known, and else its hint."""
    if not (pasted := PASTED.search(text)):
        return text
    known = ApiKey.objects.filter(digest=keys.digest(pasted[0])).first()
    return f"key {known.pk}" if known else pasted["hint"]


@allow(get="admin", post="admin")
def create(request: Request) -> HttpResponse:
    form = KeyForm(posted(request), initial=request.GET.dict())
    if form.is_valid():
        with problems_on(form):
            with once(request, back=BACK, message=NOT_SHOWN_AGAIN):
                row, key = create_key(actor=request.user.email, **form.cleaned_data)
            # Shown in this reply, not after a redirect, so that the key is never kept in the session.
            context = {"row": row, "key": key, "providers": Provider.objects.order_by("slug")}
            return render(request, "console/settings/key_created.html", context)
    return render(
        request, "console/form.html", {"title": "New key", "form": form, "button": "Create key", "back": BACK}
    )


@allow(get="admin", post="admin")
def rename(request: Request, key_id: int) -> HttpResponse:
    row = get_object_or_404(ApiKey, pk=key_id)
    form = RenameForm(posted(request), initial={"name": row.name, "version": version_of(row.name)})
    if form.is_valid():
        with problems_on(form):
            check_version(form.saved["version"], form.cleaned_data["version"])
            keys.rename(actor=request.user.email, key_id=key_id, name=form.cleaned_data["name"])
            messages.success(request, "Saved.")
            return redirect(BACK)
    context = {"title": f"Name of {row.hint}…", "form": form, "button": "Save", "back": BACK}
    return render(request, "console/form.html", context)


@allow(get="admin", post="admin")
def revoke(request: Request, key_id: int) -> HttpResponse:
    """Also for a key that is already revoked, to stop the runs that went on."""
    row, form = get_object_or_404(ApiKey, pk=key_id), RevokeForm(posted(request))
    name, runs = row.name or f"{row.hint}…", _runs_that_go_on([row]).get(key_id, 0)
    unknown = _runs_of_no_known_key(row)
    if form.is_valid():
        stop_runs = form.cleaned_data["stop_runs"]
        stopped = revoke_key(actor=request.user.email, key_id=key_id, stop_runs=stop_runs)
        messages.success(request, f"Revoked {name}" + (f", and stopped {counted(stopped, 'run')}." if stopped else "."))
        if runs and not stop_runs:
            messages.warning(request, f"Not stopped: {counted(runs, 'run')} that it started.")
        if unknown:
            messages.warning(request, unknown)
        return redirect(BACK)
    kept = "Stopped runs keep their work, and wait under Recovery."
    if row.revoked_at and not runs:
        messages.info(request, f"{name} is already revoked. {unknown}")
        return redirect(BACK)
    if row.revoked_at:
        form.fields["stop_runs"].widget, form.initial = forms.HiddenInput(), {"stop_runs": True}
        title = f"Stop the {counted(runs, 'run')} that {name} started?"
        consequence = f"The key is already revoked. {kept} {unknown}"
        return confirmation(request, title, consequence, button="Stop runs", back=BACK, form=form)
    consequence = "Every request with this key is refused from now on. This cannot be undone."
    if runs:
        consequence += f" It started {counted(runs, 'live run')}. A run has its own credential, and goes on spending."
        form.fields["stop_runs"].help_text = kept
    title, consequence = f"Revoke {name}?", f"{consequence} {unknown}"
    return confirmation(request, title, consequence, button="Revoke key", back=BACK, form=form if runs else None)


def _runs_of_no_known_key(row: ApiKey) -> str:
    if not (runs := perhaps_started_by(row).count()):
        return ""
    return (
        f"This key may also have started {counted(runs, 'live run')} from before the upgrade, when runs recorded no "
        "key. Such a run goes on spending until you stop it under Runs."
    )


def _runs_that_go_on(rows: list[ApiKey]) -> dict[int | None, int]:
    """By key. An agent key's run has no credential but the key."""
    runs = live_runs().filter(key_id__in=[row.pk for row in rows if row.role != ApiKey.Role.AGENT])
    return dict(runs.values_list("key_id").annotate(Count("id")))
