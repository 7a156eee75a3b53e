"""Getting in and out: set-up, sign-in, one-time links and passwords."""

from axes.utils import reset as forget_failed_sign_ins
from django.conf import settings
from django.contrib import auth, messages
from django.http import HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme

from governance.console.access import Request, allow
from governance.console.accounts.forms import ChangePasswordForm, ChoosePasswordForm, SetUpForm, SignInForm
from governance.console.forms import posted, problems_on
from tenants import people
from tenants.models import Person

BACKEND = "django.contrib.auth.backends.ModelBackend"


@allow(get="anyone", post="anyone")
def sign_in(request: Request) -> HttpResponse:
    form = SignInForm(posted(request))
    if form.is_valid():
        person = auth.authenticate(request, username=form.cleaned_data["email"], password=form.cleaned_data["password"])
        if person:
            return _enter(request, person)
        form.add_error(None, "That email and password do not match.")
    context = {"title": "Sign in", "button": "Sign in", "form": form, "set_up": Person.objects.exists()}
    return render(request, "console/accounts/sign_in.html", context)


def locked_out(request: Request, *_: object) -> HttpResponse:
    """What django-axes answers with after too many wrong passwords."""
    minutes = settings.AXES_COOLOFF_TIME.seconds // 60
    detail = f"Sign-in is paused for this email from your address. Try again in {minutes} minutes, or use a reset link."
    context = {"frame": "console/alone.html", "title": "Too many attempts", "detail": detail}
    return render(request, "console/error.html", context, status=429)


@allow(get="anyone")
def enter_demo(request: Request, token: str) -> HttpResponse:
    return _enter(request, people.demo_admin(token=token))


@allow(post="anyone")
def sign_out(request: Request) -> HttpResponse:
    auth.logout(request)
    return redirect(settings.LOGIN_URL)


@allow(get="anyone", post="anyone")
def set_up(request: Request, token: str) -> HttpResponse:
    people.check_setup_token(token)
    form = SetUpForm(posted(request))
    if form.is_valid():
        with problems_on(form):
            return _enter(request, people.set_up(token=token, **form.cleaned_data))
    lead = "Create the first admin. You can invite your colleagues afterwards."
    context = {"title": "Welcome", "lead": lead, "button": "Create account", "form": form}
    return render(request, "console/accounts/door.html", context)


@allow(get="anyone", post="anyone")
def choose_password(request: Request, person_id: int, token: str) -> HttpResponse:
    person = people.holder_of_link(person_id, token)
    form = ChoosePasswordForm(posted(request))
    if form.is_valid():
        with problems_on(form):
            person = people.choose_password(person_id=person_id, token=token, **form.cleaned_data)
            forget_failed_sign_ins(username=person.email)
            return _enter(request, person)
    context = {"title": "Choose a password", "lead": f"For {person.email}.", "button": "Save and sign in", "form": form}
    return render(request, "console/accounts/door.html", context)


@allow(get="viewer", post="viewer")
def account(request: Request) -> HttpResponse:
    form = ChangePasswordForm(posted(request))
    if form.is_valid():
        # Through `authenticate`, so that guesses are throttled here as they are at sign-in.
        if auth.authenticate(request, username=request.user.email, password=form.cleaned_data["current"]):
            with problems_on(form):
                people.set_password(person=request.user, password=form.cleaned_data["password"])
                auth.update_session_auth_hash(request, request.user)
                messages.success(request, "Your password was changed.")
                return redirect("/account")
        else:
            form.add_error("current", "That is not your current password.")
    return render(request, "console/accounts/account.html", {"form": form})


def _enter(request: Request, person: Person) -> HttpResponse:
    auth.login(request, person, BACKEND)
    wanted = request.GET.get("next", "")
    return HttpResponseRedirect(wanted if url_has_allowed_host_and_scheme(wanted, None) else "/")
