"""Engaging and lifting kill switches. The target is in the URL: `?scope=tenant&name=acme`, or nothing for all."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from flags.keys import switch_key
from flags.models import Switch
from governance.console.access import Request, allow
from governance.console.context import engaged_switches
from governance.console.forms import posted, problems_on, version_of
from governance.console.paging import keyset
from governance.console.switches.forms import EngageForm, LiftForm, TargetForm
from governance.console.switches.impact import impact
from governance.console.templatetags.console import counted
from governance.ledger.commands import recovery, switching
from tenants.editing import check_version
from tenants.errors import invalid


@allow(get="viewer", post="operator")
def engage(request: Request) -> HttpResponse:
    picker, form = _picker(request), EngageForm(posted(request))
    context = {"picker": picker, "form": form, "page": keyset(request, engaged_switches())}
    # A target that is mistyped or left empty must never widen to everything.
    if target := _target(picker):
        scope, name = target
        already = _engaged(scope, name)
        if form.is_valid() and already:
            messages.warning(request, f"{already.changed_by} had already engaged this switch. Their reason stands.")
            return redirect("/switches")
        if form.is_valid():
            with problems_on(form):
                switching.flip(actor=request.user.email, scope=scope, name=name, engaged=True, **form.cleaned_data)
                messages.success(request, f"Stopped {_described(scope, name)}. No new call is granted.")
                return redirect("/switches")
        if not already:
            context |= {"impact": impact(scope, name), "scope": scope, "described": _described(scope, name)}
    return render(request, "console/switches/engage.html", context)


@allow(get="operator", post="operator")
def lift(request: Request) -> HttpResponse:
    target = _target(_picker(request))
    if target is None:
        raise invalid({"scope": "Name the tenant, feature or model whose switch to lift."})
    scope, name = target
    switch = _engaged(scope, name)
    if switch is None:
        messages.info(request, f"The switch for {_described(scope, name)} is not engaged.")
        return redirect("/switches")
    version = version_of(switch.changed_at)
    form = LiftForm(posted(request), initial={"version": version})
    if stopped := recovery.stopped_by_switch(switch_key(scope, name)).count():
        form.fields["resume"].label = f"Resume the {counted(stopped, 'run')} that it stopped"
    else:
        del form.fields["resume"]
    if form.is_valid():
        with problems_on(form):
            check_version(version, form.cleaned_data.pop("version"))
            flipped = switching.flip(
                actor=request.user.email, scope=scope, name=name, engaged=False, **form.cleaned_data
            )
            messages.add_message(request, messages.WARNING if flipped.rejected else messages.SUCCESS, _lifted(flipped))
            return redirect("/switches")
    title = f"Lift the switch for {_described(scope, name)}?"
    context = {"title": title, "switch": switch, "form": form, "button": "Lift the switch", "back": "/switches"}
    return render(request, "console/switches/lift.html", context | {"harmless": True})


def _picker(request: Request) -> TargetForm:
    query = request.GET
    narrowed = query.get("scope") != Switch.Scope.GLOBAL and ("scope" in query or "name" in query)
    return TargetForm(query if narrowed else None)


def _target(picker: TargetForm) -> tuple[str, str] | None:
    if not picker.is_bound:
        return Switch.Scope.GLOBAL.value, ""
    return (picker.cleaned_data["scope"], picker.cleaned_data["name"]) if picker.is_valid() else None


def _engaged(scope: str, name: str) -> Switch | None:
    return Switch.objects.filter(scope=scope, name=name, engaged=True).first()


def _described(scope: str, name: str) -> str:
    return f"{scope} {name}" if name else "everything"


def _lifted(flipped: switching.Flipped) -> str:
    sentences = [
        "The switch was lifted.",
        f"Resumed {counted(flipped.resumed, 'run')}." if flipped.resumed else "",
        f"Still waiting under Recovery: {counted(flipped.still_stopped, 'run')}." if flipped.still_stopped else "",
        *recovery.explain(flipped.rejected),
    ]
    return " ".join(filter(None, sentences))
