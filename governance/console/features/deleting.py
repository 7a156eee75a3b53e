from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect

from governance.console.access import Request, allow
from governance.console.confirming import confirmation
from governance.ledger import removing
from governance.ledger.models import Feature


@allow(get="admin", post="admin")
def delete(request: Request, feature: str) -> HttpResponse:
    back = f"/features/{feature}"
    if obstacle := removing.feature_in_use(get_object_or_404(Feature, slug=feature)):
        messages.warning(request, f"This feature cannot be deleted. {obstacle}")
        return redirect(back)
    if request.method == "POST":
        removing.delete_feature(actor=request.user.email, slug=feature)
        messages.success(request, f"Deleted {feature}.")
        return redirect("/features")
    consequence = "It has never been used. Calls that name it will be refused."
    return confirmation(request, f"Delete {feature}?", consequence, button="Delete feature", back=back)
