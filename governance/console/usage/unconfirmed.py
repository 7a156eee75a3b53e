"""Charges that passed both their hold and their tenant's limit, and wait for an admin."""

from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import redirect, render

from governance.console.access import Request, allow
from governance.console.paging import keyset
from governance.ledger.commands.confirm import Confirm
from governance.ledger.engine.batch import execute
from governance.ledger.models import Hold


def waiting() -> QuerySet[Hold]:
    return Hold.objects.filter(unconfirmed_usd__isnull=False)


class TickedForm(forms.Form):
    charges: forms.ModelMultipleChoiceField[Any] = forms.ModelMultipleChoiceField(Hold.objects.only("id"))


@allow(get="viewer", post="admin")
def index(request: Request) -> HttpResponse:
    if request.method != "POST":
        return render(request, "console/usage/unconfirmed.html", {"page": keyset(request, waiting())})
    if (form := TickedForm(request.POST)).is_valid():
        for hold in form.cleaned_data["charges"]:
            execute(Confirm(hold_id=str(hold.id), actor=request.user.email))
        messages.success(request, "Confirmed. The global ceiling and the installation's budgets now count it all.")
    else:
        messages.error(request, "Tick the charges to confirm.")
    return redirect(request.path)
