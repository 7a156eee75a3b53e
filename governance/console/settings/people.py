from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from governance.console.access import Request, allow
from governance.console.confirming import confirmation
from governance.console.forms import posted, problems_on
from governance.console.once import NOT_SHOWN_AGAIN, once
from tenants import people
from tenants.errors import Problem
from tenants.models import Person

BACK = "/settings/people"
ROLES = {
    "viewer": "Viewer: sees spend, runs and the audit log",
    "operator": "Operator: also flips switches, decides on runs and adds for today",
    "admin": "Admin: also changes limits, prices, keys and people",
}


class InviteForm(forms.Form):
    email = forms.EmailField(max_length=254, widget=forms.EmailInput({"autocomplete": "off"}))
    role = forms.ChoiceField(choices=ROLES, initial="viewer", widget=forms.RadioSelect)


class RoleForm(forms.Form):
    role = forms.ChoiceField(choices=ROLES, widget=forms.RadioSelect)
    was = forms.ChoiceField(choices=ROLES, widget=forms.HiddenInput)


@allow(get="admin", post="admin")
def index(request: Request) -> HttpResponse:
    form = InviteForm(posted(request))
    if form.is_valid():
        with problems_on(form), once(request, back=BACK, message=NOT_SHOWN_AGAIN):
            path = people.invite(actor=request.user.email, **form.cleaned_data)
            if settings.PASSWORDS_ALLOWED:
                return _show_link(request, form.cleaned_data["email"], path)
            messages.success(
                request, f"{form.cleaned_data['email']} can now use single sign-on at {settings.PUBLIC_URL}."
            )
            return redirect(BACK)
    from_groups = bool(settings.SINGLE_SIGN_ON and settings.SINGLE_SIGN_ON.groups)
    context = {"form": form, "people": Person.objects.order_by("email"), "roles_from_groups": from_groups}
    return render(request, "console/settings/people.html", context)


@allow(get="admin", post="admin")
def change_role(request: Request, person_id: int) -> HttpResponse:
    person = get_object_or_404(Person, pk=person_id)
    form = RoleForm(posted(request), initial={"role": person.role, "was": person.role})
    if form.is_valid():
        with problems_on(form):
            people.change_role(actor=request.user.email, email=person.email, **form.cleaned_data)
            messages.success(request, f"{person.email} now has the {form.cleaned_data['role']} role.")
            return redirect("/settings" if person == request.user else BACK)
        form.data = {"role": form.cleaned_data.get("role"), "was": person.role}  # They have now been told.
    context = {"title": f"Role of {person.email}", "form": form, "button": "Save", "back": BACK}
    return render(request, "console/form.html", context)


@allow(get="admin", post="admin")
def reset(request: Request, person_id: int) -> HttpResponse:
    person = get_object_or_404(Person, pk=person_id)
    if not settings.PASSWORDS_ALLOWED:
        raise Problem("conflict", "Passwords are turned off here, so there is none to reset.")
    if person == request.user:
        raise Problem("conflict", "A reset would sign you out. Change your own password on your account’s page.")
    if request.method == "POST":
        with once(request, back=BACK, message=NOT_SHOWN_AGAIN):
            path = people.reset_password(actor=request.user.email, email=person.email)
        return _show_link(request, person.email, path)
    consequence = "They are signed out, and their password and any earlier link stop working. You get a link to send."
    return confirmation(request, f"Reset the password of {person.email}?", consequence, button="Reset", back=BACK)


@allow(get="admin", post="admin")
def remove(request: Request, person_id: int) -> HttpResponse:
    person = get_object_or_404(Person, pk=person_id)
    if request.method == "POST":
        people.remove(actor=request.user.email, email=person.email)
        messages.success(request, f"Removed {person.email}.")
        return redirect(BACK)
    consequence = "They are signed out at once. The audit log keeps what they did, and keys that they made still work."
    return confirmation(request, f"Remove {person.email}?", consequence, button="Remove", back=BACK)


def _show_link(request: Request, email: str, path: str) -> HttpResponse:
    context = {"email": email, "path": path, "days": settings.PASSWORD_RESET_TIMEOUT // 86_400}
    return render(request, "console/settings/link.html", context)
