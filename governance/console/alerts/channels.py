from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from governance.alerts import selectors, services
from governance.alerts.models import Channel
from governance.console.access import Request, allow
from governance.console.alerts.forms import ChannelForm
from governance.console.alerts.views import tabs
from governance.console.confirming import confirmation
from governance.console.forms import posted, problems_on
from governance.console.once import NOT_SHOWN_AGAIN, once
from governance.console.paging import keyset

LIST = "/alerts/channels"


@allow(get="viewer")
def channels(request: Request) -> HttpResponse:
    page = keyset(request, Channel.objects.all())
    rows = [(channel, selectors.last_result(channel)) for channel in page.rows]
    return render(request, "console/alerts/channels.html", tabs() | {"page": page, "rows": rows})


@allow(get="admin", post="admin")
def add(request: Request) -> HttpResponse:
    form = ChannelForm(posted(request), initial={"tenant": request.GET.get("tenant")})
    if form.is_valid():
        with problems_on(form), once(request, back=LIST, message=NOT_SHOWN_AGAIN):
            channel, secret = services.create_channel(actor=request.user.email, **form.cleaned_data)
            if secret:  # In this reply and no other: a message would be kept in the session.
                return render(request, "console/alerts/secret.html", {"channel": channel, "secret": secret})
            if result := selectors.last_result(channel):
                messages.warning(request, f"Added {channel}, but nothing can be sent to it. {result.detail}")
            else:
                messages.success(request, f"Added {channel}. Send a test to see that it works.")
            return redirect(LIST)
    context = {"title": "Add a channel", "form": form, "button": "Add channel", "back": LIST}
    return render(request, "console/form.html", context)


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
    consequence = "It will get no more alerts, not even those still waiting to be sent. The alerts themselves are kept."
    return confirmation(request, f"Remove {channel}?", consequence, button="Remove channel", back=LIST)
