from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from governance.alerts import selectors, services
from governance.alerts.models import Channel, Delivery
from governance.console.access import Request, allow
from governance.console.alerts.forms import EditChannelForm, NewChannelForm
from governance.console.alerts.views import tabs
from governance.console.confirming import confirmation
from governance.console.forms import posted, problems_on
from governance.console.once import NOT_SHOWN_AGAIN, once
from governance.console.paging import keyset
from governance.console.templatetags.console import counted
from tenants.editing import check_version

LIST = "/alerts/channels"


@allow(get="viewer")
def channels(request: Request) -> HttpResponse:
    page = keyset(request, Channel.objects.all())
    rows = [(channel, selectors.last_result(channel)) for channel in page.rows]
    return render(request, "console/alerts/channels.html", tabs() | {"page": page, "rows": rows})


@allow(get="admin", post="admin")
def add(request: Request) -> HttpResponse:
    form = NewChannelForm(posted(request), initial={"tenant": request.GET.get("tenant")})
    if form.is_valid():
        with problems_on(form), once(request, back=LIST, message=NOT_SHOWN_AGAIN):
            channel, secret = services.create_channel(actor=request.user.email, **form.cleaned_data)
            if secret:  # In this reply and no other: a message would be kept in the session.
                return _show_secret(request, "Webhook added", channel, secret)
            if result := selectors.last_result(channel):
                messages.warning(request, f"Added {channel}, but nothing can be sent to it. {result.detail}")
            else:
                messages.success(request, f"Added {channel}. Send a test to see that it works.")
            return redirect(LIST)
    context = {"title": "Add a channel", "form": form, "button": "Add channel", "back": LIST}
    return render(request, "console/form.html", context)


@allow(get="admin", post="admin")
def edit(request: Request, channel_id: int) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=channel_id)
    form = EditChannelForm(posted(request), channel)
    if form.is_valid():
        with problems_on(form):
            check_version(form.saved["version"], form.cleaned_data["version"])
            saved = services.update_channel(actor=request.user.email, channel_id=channel_id, values=form.edited())
            owed = saved.sealed_target != channel.sealed_target and _owed(saved)
            following = f" Sending the {counted(owed, 'undelivered alert')} to its new address." if owed else ""
            messages.success(request, f"Saved {saved}.{following}")
            return redirect(LIST)
    context = {"title": f"Edit {channel}", "form": form, "button": "Save", "back": LIST, "channel": channel}
    return render(request, "console/alerts/edit.html", context)


@allow(get="admin", post="admin")
def new_secret(request: Request, channel_id: int) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=channel_id)
    if request.method == "POST":
        with once(request, back=LIST, message=NOT_SHOWN_AGAIN):
            channel, secret = services.replace_secret(actor=request.user.email, channel_id=channel_id)
        return _show_secret(request, "New signing secret", channel, secret)
    consequence = "The old one stops at once. Requests that your endpoint refuses meanwhile are tried again for a day."
    return confirmation(request, f"Replace the secret of {channel}?", consequence, button="Replace secret", back=LIST)


@allow(post="admin")
def test(request: Request, channel_id: int) -> HttpResponse:
    channel = services.test_channel(actor=request.user.email, channel_id=channel_id)
    if channel.error:
        messages.error(request, f"The test did not reach {channel}. {channel.error}")
    else:
        messages.success(request, f"Sent a test to {channel}.")
    return redirect(LIST)


@allow(get="admin", post="admin")
def remove(request: Request, channel_id: int) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=channel_id)
    if request.method == "POST":
        services.remove_channel(actor=request.user.email, channel_id=channel_id)
        messages.success(request, f"Removed {channel}.")
        return redirect(LIST)
    consequence = "It will get no more alerts. The alerts themselves are kept."
    if owed := _owed(channel):
        consequence += f" It is still owed {counted(owed, 'alert')}: to deliver them, edit its address instead."
    return confirmation(request, f"Remove {channel}?", consequence, button="Remove channel", back=LIST)


def _owed(channel: Channel) -> int:
    return channel.deliveries.exclude(state=Delivery.State.SENT).count()


def _show_secret(request: Request, title: str, channel: Channel, secret: str) -> HttpResponse:
    return render(request, "console/alerts/secret.html", {"title": title, "channel": channel, "secret": secret})
