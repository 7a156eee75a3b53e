from decimal import Decimal

import pytest

from governance.console.settings.provider_forms import SERVICES
from governance.gateway.upstream import target_of
from governance.pricing.models import Provider
from governance.pricing.names import provider_id
from governance.pricing.selectors import find_upstream
from tests.console.pages import fields_of, text_of
from tests.support.server import free_port

NEW, EDIT = "/settings/providers/new", "/settings/providers/openai/edit"


def secrets_of(slug="openai"):
    account = target_of(find_upstream(slug)).account
    return account.key, account.headers


def test_a_well_known_provider_takes_a_choice_and_a_key(admin):
    for slug, service in SERVICES.items():
        admin.post(NEW, {"service": slug, "api_key": "a-secret"})
        if service.base_url:
            added = Provider.objects.get(slug=slug)
            assert added.kind == added.default_kind == provider_id(slug) and secrets_of(slug)[0] == "a-secret"
    assert "required" in admin.post(NEW, {"service": "azure"}).context["form"].errors["base_url"][0]


def test_every_setting_is_saved_and_shown_and_an_untouched_form_changes_none(admin):
    typed = {"discount_percent": "12.5 %", "models": "Mine = gpt-4o\r\n\r\ntypo\tgpt4o", "free": "False"}
    admin.post(NEW, {"service": "openai", "api_key": "a-secret", "headers": "X-Team: b-secret:1", **typed})
    saved = Provider.objects.values().get()
    assert (saved["discount_percent"], saved["chosen_free"]) == (Decimal("12.5"), False)
    assert secrets_of() == ("a-secret", {"x-team": "b-secret:1"})
    listed, form = admin.get("/settings/providers"), admin.get(EDIT)
    assert "12.5% off" in text_of(listed) and "gpt-4otypo is priced as gpt4o Which has no price" in text_of(listed)
    assert "A key is stored" in form.text and "-secret" not in listed.text + form.text + admin.get("/audit").text
    assert admin.post(EDIT, fields_of(form)).status_code == 302
    assert Provider.objects.values().get() == saved
    admin.post(EDIT, fields_of(form) | {"remove_key": "on", "remove_headers": "on"})
    assert secrets_of() == ("", {}) and "No key is stored" in admin.get(EDIT).text


@pytest.mark.parametrize("mistake", [{"base_url": "ftp://x"}, {"discount_percent": "lots"}, {"version": "1"}])
def test_typed_secrets_outlast_a_form_that_fails_and_are_not_shown(admin, mistake):
    admin.post(NEW, {"service": "openai", "api_key": "old-secret"})
    opened = fields_of(admin.get(EDIT))
    failed = admin.post(EDIT, opened | {"api_key": "new-secret", "headers": "A: b-secret"} | mistake)
    assert "-secret" not in failed.text and "What you typed is kept" in failed.text
    admin.post(EDIT, fields_of(failed) | {name: opened[name] for name in mistake})
    assert secrets_of() == ("new-secret", {"a": "b-secret"})


def test_a_stored_secret_cannot_be_passed_off_as_a_typed_one(admin):
    admin.post(NEW, {"service": "openai", "api_key": "a-secret", "headers": "typed: b-secret"})
    stored = Provider.objects.get()
    for slug, sealed in (("groq", stored.sealed_key), ("xai", stored.sealed_headers), ("mistral", "é")):
        admin.post(NEW, {"service": slug, "kept": sealed})
        assert secrets_of(slug) == ("", {})


def test_the_test_button_spends_nothing_and_says_what_is_wrong(admin, provider):
    def tested(service, base_url, headers=""):
        Provider.objects.all().delete()
        admin.post(NEW, {"service": service, "base_url": base_url, "api_key": "a-secret", "headers": headers})
        return text_of(admin.post("/settings/providers/test", {"provider": service}, follow=True))

    for service, path in {"openai": "/v1", "anthropic": "", "gemini": "", "bedrock": "", "azure": ""}.items():
        assert "Nothing was spent" in tested(service, provider + path)
    assert "401 Unauthorized: the key is wrong" in tested("anthropic", provider, 'x-simulate: {"status": 401}')
    assert "404 Not Found at" in tested("openai", provider)
    assert "could not connect" in tested("openai", f"http://127.0.0.1:{free_port()}")


def test_a_charge_shows_the_discount_that_it_had(admin, api):
    acme = api.tenant()
    admin.post(NEW, {"service": "openai", "discount_percent": "12,5"})
    hold = acme.reserve(model="gpt-4o", provider="openai", input_tokens=1000, max_output_tokens=1)
    api.post(f"/reservations/{hold['id']}/settle", {"usage": {"prompt_tokens": 1000, "completion_tokens": 0}})
    admin.post("/settings/providers/openai/remove")
    assert "12.5% off the bundled price" in text_of(admin.get(f"/usage/charges/{hold['id']}"))
