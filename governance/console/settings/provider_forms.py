"""The forms that add and edit a provider."""

import json
import re
from contextlib import suppress
from typing import Any, NamedTuple

from cryptography.fernet import InvalidToken
from django import forms

from governance.console.forms import VersionedForm
from governance.pricing.models import Bundle, Provider
from governance.pricing.provider_kinds import known_kinds
from governance.pricing.providers import SECRET_FIELDS
from tenants import vault


class Service(NamedTuple):
    label: str
    protocol: str
    base_url: str  # Empty where each customer has an address of their own.


# By slug, which also names the kind.
SERVICES = {
    "openai": Service("OpenAI", "openai", "https://api.openai.com/v1"),
    "anthropic": Service("Anthropic", "anthropic", "https://api.anthropic.com"),
    "gemini": Service("Google Gemini", "gemini", "https://generativelanguage.googleapis.com"),
    "bedrock": Service("Amazon Bedrock (us-east-1)", "bedrock", "https://bedrock-runtime.us-east-1.amazonaws.com"),
    "azure": Service("Azure OpenAI", "openai", ""),
    "cerebras": Service("Cerebras", "openai", "https://api.cerebras.ai/v1"),
    "deepseek": Service("DeepSeek", "openai", "https://api.deepseek.com"),
    "fireworks": Service("Fireworks", "openai", "https://api.fireworks.ai/inference/v1"),
    "groq": Service("Groq", "openai", "https://api.groq.com/openai/v1"),
    "mistral": Service("Mistral", "openai", "https://api.mistral.ai/v1"),
    "openrouter": Service("OpenRouter", "openai", "https://openrouter.ai/api/v1"),
    "together": Service("Together", "openai", "https://api.together.xyz/v1"),
    "xai": Service("xAI", "openai", "https://api.x.ai/v1"),
    "ollama": Service("Ollama (on this server)", "openai", "http://localhost:11434/v1"),
    "vllm": Service("vLLM", "openai", ""),
}
KEPT = "What you typed is kept, though not shown. Type again only to change it."


class Pairs(forms.CharField):
    """A name and its text on each line. An error gives only the line's number, since the text may be a secret."""

    def __init__(self, separator: str, example: str, **options: Any) -> None:
        widget = forms.Textarea({"rows": 3, "placeholder": example, "autocomplete": "off", "spellcheck": "false"})
        super().__init__(required=False, widget=widget, **options)
        self.separator, self.example = separator, example

    def prepare_value(self, value: Any) -> Any:
        return "\n".join(f"{name} = {text}" for name, text in value.items()) if isinstance(value, dict) else value

    def clean(self, value: Any) -> dict[str, str]:
        pairs = {}
        for number, line in enumerate(super().clean(value).splitlines(), 1):
            if line.strip():
                parts = [part.strip() for part in re.split(self.separator, line.strip(), maxsplit=1)]
                if len(parts) != 2 or not all(parts):
                    raise forms.ValidationError(f"Line {number} is not of the form {self.example}.")
                if parts[0] in pairs:
                    raise forms.ValidationError(f"Line {number} repeats an earlier name.")
                pairs[parts[0]] = parts[1]
        return pairs


class Percent(forms.DecimalField):
    widget = forms.TextInput({"inputmode": "decimal", "autocomplete": "off"})

    def to_python(self, value: Any) -> Any:
        return super().to_python(value.strip().removesuffix("%").replace(",", ".") if isinstance(value, str) else value)


class ProviderForm(forms.Form):
    """A typed secret is never put back on the page. After an error it travels on, encrypted, in `kept`."""

    base_url = forms.CharField(
        label="Base URL", max_length=500, help_text="As the provider’s own SDK takes it: with /v1 for OpenAI’s only."
    )
    api_key = forms.CharField(
        label="API key",
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Stored encrypted, and never shown again or given to an agent. "
        "Without one, Bedrock’s calls are signed with this server’s AWS credentials.",
    )
    protocol = forms.ChoiceField(choices=Provider.Protocol.choices)
    kind = forms.ChoiceField(required=False, help_text="Whose bundled prices and habits apply.")
    discount_percent = Percent(
        label="Discount (%)", required=False, help_text="Taken off every bundled rate and fee, from now on."
    )
    models = Pairs(
        r"[=\t,;]|:\s",
        "my-deployment = gpt-4o",
        label="Model names",
        help_text="What a deployment, or another name of your own, is priced as. One on each line.",
    )
    free = forms.NullBooleanField(
        label="Models with no price",
        required=False,
        widget=forms.Select(
            choices=[("", "Are free at Ollama and vLLM only"), (True, "Are free"), (False, "Are refused")]
        ),
    )
    headers = Pairs(
        ":",
        "OpenAI-Project: proj_123",
        help_text="Sent with every call, one on each line. Stored encrypted, and never shown again.",
    )
    kept = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: Any, **options: Any) -> None:
        super().__init__(data, **options)
        kinds = sorted(known_kinds(Bundle.patterns()) | ({self.initial.get("kind") or ""} - {""}))
        choices = [("", "As the address or the slug shows"), *zip(kinds, kinds, strict=True)]
        self.fields["kind"].widget.choices = self.fields["kind"].choices = choices  # type: ignore[attr-defined]
        self._secrets: dict[str, str] = {}
        if self.is_bound:
            typed = {name: text for name in SECRET_FIELDS if (text := data.get(name, "").strip())}
            self._secrets = _unsealed(data.get("kept", "")) | typed
            self.data = dict(data.items()) | self._secrets

    def values(self) -> dict[str, Any]:
        """For the service. Empty secrets are left out, which keeps the stored ones."""
        left_out = {"kept", "service", "version", *(name for name in SECRET_FIELDS if not self.cleaned_data[name])}
        return {name: value for name, value in self.cleaned_data.items() if name not in left_out}

    def hide_secrets(self) -> None:
        """Call it once the form has all its errors, before it is shown."""
        if self._secrets:
            sealed = vault.encrypt(json.dumps({"typed": self._secrets}))
            self.data = {**self.data, **dict.fromkeys(SECRET_FIELDS, ""), "kept": sealed}
            for name in self._secrets:
                self[name].help_text = KEPT


def _unsealed(kept: str) -> dict[str, str]:
    """Nothing else in the vault has this shape, so a stored secret cannot be passed off as a typed one."""
    with suppress(InvalidToken, ValueError, KeyError, TypeError, AttributeError):
        return dict(json.loads(vault.decrypt(kept))["typed"].items())
    return {}


class NewProviderForm(ProviderForm):
    service = forms.ChoiceField(
        required=False,
        choices=[("", "Choose one, or enter a base URL"), *((slug, each.label) for slug, each in SERVICES.items())],
    )
    slug = forms.CharField(
        required=False,
        max_length=64,
        help_text="Becomes part of the gateway’s address, as in /openai/v1. By default it is the service’s name.",
    )
    protocol = forms.ChoiceField(required=False, choices=[("", "The service’s own"), *Provider.Protocol.choices])
    base_url = forms.CharField(
        label="Base URL",
        required=False,
        max_length=500,
        help_text="Only for Azure, vLLM, another of Bedrock’s regions, or a service that is not listed.",
    )
    first_fields = ("service", "api_key", "base_url")
    field_order = [*first_fields, "slug"]

    def clean(self) -> dict[str, Any]:
        values, slug = self.cleaned_data, self.cleaned_data.get("service")
        usual = {"protocol": "openai"}
        if slug:
            usual = {"slug": slug, "kind": slug, **SERVICES[slug]._asdict()}
        return values | {name: usual[name] for name in usual.keys() & values.keys() if not values[name]}


class EditProviderForm(ProviderForm, VersionedForm):
    remove_key = forms.BooleanField(label="Remove the stored key", required=False)
    remove_headers = forms.BooleanField(label="Remove the stored headers", required=False)
    first_fields = ("base_url", "api_key", "discount_percent", "models")
    field_order = [*first_fields, "protocol", "kind", "free", "headers"]

    def __init__(self, data: Any, saved: Provider, version: int) -> None:
        initial = {name: getattr(saved, name) for name in ("protocol", "base_url", "models")}
        initial |= {"kind": saved.chosen_kind, "free": saved.chosen_free, "version": version}
        super().__init__(data, initial=initial | {"discount_percent": saved.discount_text})
        key, headers = self.fields["api_key"], self.fields["headers"]
        if saved.has_key:
            key.help_text = "A key is stored. Leave this empty to keep it."
        else:
            key.help_text = f"No key is stored. {key.help_text}"
            del self.fields["remove_key"]
        if saved.has_headers:
            headers.help_text = "Headers are stored. Leave this empty to keep them, or enter all of them again."
        else:
            del self.fields["remove_headers"]

    def values(self) -> dict[str, Any]:
        values = super().values()
        for box, name in (("remove_key", "api_key"), ("remove_headers", "headers")):
            if values.pop(box, False):
                values.setdefault(name, None)
        return values
