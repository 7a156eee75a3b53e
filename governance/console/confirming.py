from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render


def confirmation(
    request: HttpRequest, title: str, consequence: str, *, button: str, back: str, form: BaseForm | None = None
) -> HttpResponse:
    """Asks first. Its button posts to the same address."""
    context = {"title": title, "consequence": consequence, "button": button, "back": back, "form": form}
    return render(request, "console/confirm.html", context)
