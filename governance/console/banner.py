from django.http import HttpResponse
from django.shortcuts import render

from governance.console.access import Request, allow
from governance.console.context import engaged


@allow(get="viewer")
def banner(request: Request) -> HttpResponse:
    """Open pages ask for this, so that a colleague's switch shows without a reload."""
    current = engaged()
    if request.GET.get("seen") == str(current.digest):
        return HttpResponse(status=204)
    return render(request, "console/parts/banner.html", {"engaged": current})
