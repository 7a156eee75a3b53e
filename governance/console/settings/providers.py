from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from governance.console.access import Request, allow
from governance.console.confirming import confirmation
from governance.console.forms import posted, problems_on, version_of
from governance.console.settings.provider_forms import EditProviderForm, NewProviderForm
from governance.gateway.probing import probe
from governance.pricing import providers
from governance.pricing.models import Provider
from governance.pricing.selectors import find_upstream, model_names
from tenants.editing import check_version
from tenants.lock import ledger_lock

BACK = "/settings/providers"


@allow(get="admin")
def index(request: Request) -> HttpResponse:
    saved = list(Provider.objects.order_by("slug"))
    context = {"providers": [(provider, model_names(provider)) for provider in saved]}
    return render(request, "console/settings/providers.html", context)


@allow(get="admin", post="admin")
def create(request: Request) -> HttpResponse:
    form = NewProviderForm(posted(request), initial={"service": request.GET.get("like")})
    if form.is_valid():
        with problems_on(form):
            added = providers.create_provider(actor=request.user.email, values=form.values())
            messages.success(request, f"Added {added.slug}. Test it to be sure of its address and key.")
            return redirect(BACK)
    return _page(request, form, "Add a provider", "Add provider")


@allow(get="admin", post="admin")
def edit(request: Request, provider: str) -> HttpResponse:
    saved = providers.get_provider(provider)
    form = EditProviderForm(posted(request), saved, _version(saved))
    if form.is_valid():
        with problems_on(form), ledger_lock():
            check_version(_version(providers.get_provider(provider)), form.cleaned_data["version"])
            providers.update_provider(actor=request.user.email, slug=provider, values=form.values())
            messages.success(request, f"Saved {provider}.")
            return redirect(BACK)
    return _page(request, form, f"Edit {provider}", "Save")


@allow(post="admin")
def test(request: Request) -> HttpResponse:
    slug = request.POST.get("provider", "")
    provider = find_upstream(slug)
    works, text = probe(provider) if provider else (False, "It has been removed.")
    messages.add_message(request, messages.SUCCESS if works else messages.ERROR, f"Tested {slug[:64]}. {text}")
    return redirect(BACK)


@allow(get="admin", post="admin")
def remove(request: Request, provider: str) -> HttpResponse:
    providers.get_provider(provider)
    if request.method == "POST":
        providers.delete_provider(actor=request.user.email, slug=provider)
        messages.success(request, f"Removed {provider}.")
        return redirect(BACK)
    consequence = f"The gateway refuses calls to /{provider} from now on, and the stored key is deleted."
    return confirmation(request, f"Remove {provider}?", consequence, button="Remove provider", back=BACK)


def _page(request: Request, form: NewProviderForm | EditProviderForm, title: str, button: str) -> HttpResponse:
    form.hide_secrets()
    first = [form[name] for name in form.first_fields]
    rest = [field for field in form.visible_fields() if field not in first]
    context = {"title": title, "button": button, "back": BACK, "form": form, "first": first, "rest": rest}
    return render(
        request, "console/settings/provider_form.html", context | {"opened": any(field.errors for field in rest)}
    )


def _version(provider: Provider) -> int:
    return version_of(*(getattr(provider, field.name) for field in Provider._meta.fields))
