"""Archiving a tenant, bringing it back, and deleting one that was made by mistake."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect

from governance.console.access import Request, allow
from governance.console.confirming import confirmation
from governance.console.forms import posted
from governance.console.templatetags.console import counted
from governance.console.tenants.forms import ReasonForm
from governance.ledger import removing
from tenants import services
from tenants.models import Tenant

ARCHIVING = (
    "Every new call is refused, and each of its runs stops at its next step. It leaves the lists and the kill switch "
    "banner. Its history, limits and keys are kept, and you can bring it back."
)
RESTORING = "Its keys work again at once, within its limits. Its stopped runs wait under Recovery."


@allow(get="admin", post="admin")
def archive(request: Request, slug: str) -> HttpResponse:
    return _set_archived(request, slug, True, ARCHIVING, button="Archive", done="Archived")


@allow(get="admin", post="admin")
def restore(request: Request, slug: str) -> HttpResponse:
    return _set_archived(request, slug, False, RESTORING, button="Bring back", done="Brought back")


def _set_archived(
    request: Request, slug: str, archived: bool, consequence: str, *, button: str, done: str
) -> HttpResponse:
    tenant, form, back = get_object_or_404(Tenant, slug=slug), ReasonForm(posted(request)), f"/tenants/{slug}"
    if form.is_valid():
        services.update_payer(actor=request.user.email, slug=slug, values={"archived": archived}, **form.cleaned_data)
        messages.success(request, f"{done} {tenant}.")
        return redirect(back)
    return confirmation(request, f"{button} {tenant}?", consequence, button=button, back=back, form=form)


@allow(get="admin", post="admin")
def delete(request: Request, slug: str) -> HttpResponse:
    tenant = get_object_or_404(Tenant, slug=slug)
    if removing.has_history(tenant):
        messages.info(request, f"{tenant} has a history, so it cannot be deleted. It can be archived.")
        return redirect(f"/tenants/{slug}/archive")
    if request.method == "POST":
        removing.delete_tenant(actor=request.user.email, slug=slug)
        messages.success(request, f"Deleted {tenant}.")
        return redirect("/tenants")
    owned = {"key": tenant.keys.count(), "channel": tenant.channels.count()}
    owned |= {"run": tenant.runs.count(), "top-up": tenant.credits.count()}
    along = ", ".join(counted(number, noun) for noun, number in owned.items() if number)
    consequence = (
        f"It has never reserved a call. {f'Deleted with it: {along}. ' if along else ''}This cannot be undone."
    )
    return confirmation(request, f"Delete {tenant}?", consequence, button="Delete tenant", back=f"/tenants/{slug}")
