from typing import Any

from django import forms
from django.db.models import QuerySet

from governance.alerts import selectors
from governance.alerts.models import Channel
from governance.alerts.services import MAX_TARGET
from governance.console.forms import VersionedForm, version_of
from governance.console.lists import TenantSlug
from governance.console.templatetags.console import words
from governance.ledger.models import Alert
from tenants.errors import invalid


class AlertQuery(forms.Form):
    state = forms.ChoiceField(
        label="Show", required=False, choices=[("open", "Open"), ("acknowledged", "Acknowledged"), ("all", "All")]
    )
    kind = forms.ChoiceField(
        required=False, choices=[("", "Any"), *((code, words(code)) for code in Alert.Kind.values)]
    )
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


class NewChannelForm(ChannelForm):
    kind = forms.ChoiceField(choices=[("slack", "Slack or Mattermost"), ("email", "Email"), ("webhook", "Webhook")])
    field_order = ["kind"]


class EditChannelForm(ChannelForm, VersionedForm):
    def __init__(self, data: Any, channel: Channel) -> None:
        saved: dict[str, Any] = {"name": channel.name, "tenant": channel.tenant_id}
        saved["version"] = version_of(saved, channel.sealed_target)
        is_shown = channel.kind == Channel.Kind.EMAIL
        super().__init__(data, initial=saved | ({"target": channel.hint} if is_shown else {}))
        target = self.fields["target"]
        target.help_text = "Alerts that have not been delivered go to the new address at once."
        if not is_shown:
            target.required, target.widget.attrs["placeholder"] = False, channel.hint
            target.help_text += " Leave it empty to keep the present one."
