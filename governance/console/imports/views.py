"""Upload, preview, confirm. The file travels in the preview's form, so nothing is kept in between."""

import base64
import binascii
from collections import Counter

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from governance.console.access import Request, allow
from governance.console.forms import problems_on
from governance.console.imports.kinds import PRICES, TENANTS, Kind
from governance.console.imports.preview import Preview, preview
from governance.console.templatetags.console import counted
from tenants.errors import Problem

LINES_SHOWN = 200
MOVED_ON = "Something changed after your preview, so nothing was imported. This is what the file would do now."


class UploadForm(forms.Form):
    file = forms.FileField(label="CSV file", widget=forms.FileInput({"accept": ".csv,.tsv,.txt"}))


@allow(get="admin", post="admin")
def import_tenants(request: Request) -> HttpResponse:
    return _import(request, TENANTS)


@allow(get="admin", post="admin")
def import_prices(request: Request) -> HttpResponse:
    return _import(request, PRICES)


def _import(request: Request, kind: Kind) -> HttpResponse:
    confirmed = "previewed" in request.POST
    form = UploadForm(request.POST, request.FILES) if request.method == "POST" and not confirmed else UploadForm()
    context = {"form": form, "noun": kind.noun, "back": f"/{kind.noun}s"}
    if confirmed:
        data = _carried(request)
        shown = preview(actor=request.user.email, kind=kind, data=data)
        if _save(request, shown, kind):
            return redirect(f"/{kind.noun}s")
        return _preview_page(request, shown, data, context)
    if form.is_valid():
        with problems_on(form):
            data = form.cleaned_data["file"].read()
            return _preview_page(request, preview(actor=request.user.email, kind=kind, data=data), data, context)
    return render(request, "console/imports/upload.html", context)


def _carried(request: Request) -> bytes:
    try:
        return base64.b64decode(request.POST.get("data", "").encode(), validate=True)
    except binascii.Error:
        raise Problem("invalid", "The form arrived damaged. Upload the file again.") from None


def _save(request: Request, shown: Preview, kind: Kind) -> bool:
    counts = Counter(line.outcome for line in shown.lines)
    try:
        if counts["error"] or shown.digest != request.POST["previewed"]:
            raise Problem("conflict", MOVED_ON)
        shown.save()
    except Problem as problem:
        messages.warning(request, problem.detail)
        return False
    total = counted(counts["new"] + counts["changed"], kind.noun)
    messages.success(request, f"Imported {total}: {counts['new']:,} new and {counts['changed']:,} changed.")
    return True


def _preview_page(request: Request, shown: Preview, data: bytes, context: dict[str, object]) -> HttpResponse:
    counts = Counter(line.outcome for line in shown.lines)
    wanted = ("error",) if counts["error"] else ("new", "changed")
    lines = sorted((line for line in shown.lines if line.outcome in wanted), key=lambda line: not line.notes)
    details = {
        "preview": shown,
        "counts": counts,
        "lines": lines[:LINES_SHOWN],
        "total": len(lines),
        "doubtful": not counts["error"] and sum(bool(line.notes) for line in lines),
        "data": base64.b64encode(data).decode(),
    }
    return render(request, "console/imports/preview.html", context | details)
