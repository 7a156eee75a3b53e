"""Getting in and out: set-up, sign-in, one-time links and passwords."""

from datetime import timedelta

from axes.utils import reset as forget_failed_sign_ins
from django.conf import settings
from django.contrib import auth, messages
from django.http import HttpResponse, HttpResponseRedirect, QueryDict
from django.shortcuts import redirect, render
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme

from governance.console.access import Request, allow
from governance.console.accounts import identity
from governance.console.accounts.forms import ChangePasswordForm, LinkForm, SetUpForm, SignInForm
from governance.console.forms import posted, problems_on
from tenants import people
from tenants.errors import Problem
from tenants.models import Person

BACKEND = "django.contrib.auth.backends.ModelBackend"
# So that someone whom the identity provider has removed, or moved to another group, is asked again within a day.
SINGLE_SIGN_ON_LASTS = timedelta(hours=12)


@allow(get="anyone", post="anyone")
def sign_in(request: Request) -> HttpResponse:
    form = SignInForm(_typed_password(request))
    if form.is_valid():
        person = auth.authenticate(request, username=form.cleaned_data["email"], password=form.cleaned_data["password"])
        if person:
            return _enter(request, person)
        form.add_error(None, "That email and password do not match.")
    return _sign_in_page(request, form)


@allow(get="anyone")
def begin_single_sign_on(request: Request) -> HttpResponse:
    """Reached by a link, since the pages' `form-action 'self'` would block a form's redirect to the provider."""
    try:
        to_provider = identity.ask(request)
    except people.NotLetIn as refusal:
        return _sign_in_page(request, SignInForm(), refusal.detail)
    request.session["next"] = request.GET.get("next", "")
    return to_provider


@allow(get="anyone")
def end_single_sign_on(request: Request) -> HttpResponse:
    try:
        person = people.admit(**identity.answer(request)._asdict())
    except people.NotLetIn as refusal:
        return _sign_in_page(request, SignInForm(), refusal.detail)
    entered = _enter(request, person, request.session.pop("next", ""))
    request.session.set_expiry(timezone.now() + SINGLE_SIGN_ON_LASTS)
    return entered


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
    form = LinkForm(posted(request))
    if form.is_valid():
        with problems_on(form):
            person = people.choose_password(person_id=person_id, token=token, **form.cleaned_data)
            forget_failed_sign_ins(username=person.email)
            return _enter(request, person)
    title, button = ("Choose a password", "Save and sign in") if form.fields else ("Sign in once", "Sign in")
    context = {"title": title, "lead": f"For {person.email}.", "button": button, "form": form}
    return render(request, "console/accounts/door.html", context)


@allow(get="viewer", post="viewer")
def account(request: Request) -> HttpResponse:
    form = ChangePasswordForm(_typed_password(request))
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


def _sign_in_page(request: Request, form: SignInForm, refusal: str = "") -> HttpResponse:
    context = {"form": form, "refusal": refusal, "set_up": Person.objects.exists()}
    return render(request, "console/accounts/sign_in.html", context, status=403 if refusal else 200)


def _typed_password(request: Request) -> QueryDict | None:
    if request.method == "POST" and not settings.PASSWORDS_ALLOWED:
        raise Problem("forbidden", "Passwords are turned off here. Use single sign-on.")
    return posted(request)


def _enter(request: Request, person: Person, wanted: str = "") -> HttpResponse:
    auth.login(request, person, BACKEND)
    wanted = wanted or request.GET.get("next", "")
    return HttpResponseRedirect(wanted if url_has_allowed_host_and_scheme(wanted, None) else "/")
