from django import forms
from django.db.models import QuerySet

from governance.alerts import selectors
from governance.alerts.services import MAX_TARGET
from governance.console.lists import TenantSlug
from governance.ledger.models import Alert
from tenants.errors import invalid


class AlertQuery(forms.Form):
    state = forms.ChoiceField(
        label="Show", required=False, choices=[("open", "Open"), ("acknowledged", "Acknowledged"), ("all", "All")]
    )
    kind = forms.ChoiceField(required=False, choices=[("", "Any"), *Alert.Kind.choices])
    tenant = TenantSlug()

    def alerts(self) -> QuerySet[Alert]:
        if not self.is_valid():
            return Alert.objects.none()
        state = self.cleaned_data["state"] or "open"
        asked = self.cleaned_data | {"state": "" if state == "all" else state}
        found: QuerySet[Alert] = selectors.AlertFilter(asked, selectors.alerts_with_deliveries()).qs
        return found


class Choice(forms.Form):
    """The button that was pressed: for one row, or for all of them as far as the newest that the page showed."""

    one = forms.IntegerField(required=False)
    up_to = forms.IntegerField(required=False)

    def lookup(self) -> dict[str, int]:
        if self.is_valid() and self.cleaned_data["one"] is not None:
            return {"pk": self.cleaned_data["one"]}
        if self.is_valid() and self.cleaned_data["up_to"] is not None:
            return {"pk__lte": self.cleaned_data["up_to"]}
        raise invalid({"form": "Nothing was chosen. Open the page again."})


class ChannelForm(forms.Form):
    kind = forms.ChoiceField(choices=[("slack", "Slack or Mattermost"), ("email", "Email"), ("webhook", "Webhook")])
    target = forms.CharField(
        label="Address",
        max_length=MAX_TARGET,
        help_text="The URL of an incoming webhook or of your own endpoint, or an email address.",
        widget=forms.TextInput({"autocomplete": "off", "spellcheck": "false", "autocapitalize": "none"}),
    )
    name = forms.CharField(
        label="Name (optional)",
        required=False,
        max_length=100,
        help_text="Such as #on-call. Only the host of a URL is shown again.",
    )
    tenant = TenantSlug(
        label="Tenant (optional)",
        empty_value=None,
        help_text="A tenant's slug, for its alerts and nothing about anyone else. Leave it empty for all alerts.",
    )
