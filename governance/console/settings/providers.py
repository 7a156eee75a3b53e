from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from governance.console.access import Request, allow
from governance.console.confirming import confirmation
from governance.console.forms import VersionedForm, posted, problems_on, version_of
from governance.pricing import providers
from governance.pricing.models import Provider
from tenants.editing import check_version
from tenants.lock import ledger_lock

BACK = "/settings/providers"
PRESETS = {
    "openai": {"slug": "openai", "protocol": "openai", "base_url": "https://api.openai.com/v1"},
    "anthropic": {"slug": "anthropic", "protocol": "anthropic", "base_url": "https://api.anthropic.com"},
}


class ProviderForm(forms.Form):
    protocol = forms.ChoiceField(choices=Provider.Protocol.choices)
    base_url = forms.CharField(
        label="Base URL", max_length=500, help_text="As that protocol’s SDK takes it: with /v1 for OpenAI only."
    )
    api_key = forms.CharField(
        label="API key",
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Stored encrypted, and never shown again or given to an agent.",
    )


class NewProviderForm(ProviderForm):
    slug = forms.CharField(max_length=64, help_text="Becomes part of the gateway’s address, as in /openai/v1.")
    field_order = ["slug"]


class EditProviderForm(ProviderForm, VersionedForm):
    pass


@allow(get="admin")
def index(request: Request) -> HttpResponse:
    return render(request, "console/settings/providers.html", {"providers": Provider.objects.order_by("slug")})


@allow(get="admin", post="admin")
def create(request: Request) -> HttpResponse:
    form = NewProviderForm(posted(request), initial=PRESETS.get(request.GET.get("like", "")))
    if form.is_valid():
        with problems_on(form):
            added = providers.create_provider(actor=request.user.email, values=form.cleaned_data)
            messages.success(request, f"Added {added.slug}.")
            return redirect(BACK)
    context = {"title": "Add a provider", "form": form, "button": "Add provider", "back": BACK}
    return render(request, "console/form.html", context)


@allow(get="admin", post="admin")
def edit(request: Request, provider: str) -> HttpResponse:
    saved = providers.get_provider(provider)
    initial = {"protocol": saved.protocol, "base_url": saved.base_url, "version": _version(saved)}
    form = EditProviderForm(posted(request), initial=initial)
    form.fields["api_key"].help_text = "Leave it empty to keep the stored key."
    if form.is_valid():
        with problems_on(form), ledger_lock():
            check_version(_version(providers.get_provider(provider)), form.cleaned_data.pop("version"))
            providers.update_provider(actor=request.user.email, slug=provider, values=form.cleaned_data)
            messages.success(request, f"Saved {provider}.")
            return redirect(BACK)
    context = {"title": f"Edit {provider}", "form": form, "button": "Save", "back": BACK}
    return render(request, "console/form.html", context)


@allow(get="admin", post="admin")
def remove(request: Request, provider: str) -> HttpResponse:
    providers.get_provider(provider)
    if request.method == "POST":
        providers.delete_provider(actor=request.user.email, slug=provider)
        messages.success(request, f"Removed {provider}.")
        return redirect(BACK)
    consequence = f"The gateway refuses calls to /{provider} from now on, and the stored key is deleted."
    return confirmation(request, f"Remove {provider}?", consequence, button="Remove provider", back=BACK)


def _version(provider: Provider) -> int:
    return version_of(provider.protocol, provider.base_url, provider.sealed_key)
