import re

import pytest
from django.contrib.sessions.models import Session

from governance.ledger.models import Run
from governance.pricing.models import Provider
from tenants import vault
from tenants.models import ApiKey, Person
from tests.console.pages import fields_of, text_of
from tests.support.ledger import Api

PROVIDER = {"slug": "local", "protocol": "openai", "base_url": "http://127.0.0.1:9/v1", "api_key": "upstream-secret"}


def test_the_ceiling_is_set_by_an_admin_and_raised_for_today_by_an_operator(admin, operator, api):
    acme, opened = api.tenant(), fields_of(admin.get("/settings"))
    del opened["no_limit"]
    admin.post("/settings", opened | {"daily_limit_usd": "5"})
    assert acme.reserve(usd="6").outcome == "global_daily_limit"
    assert "above zero" in text_of(operator.post("/settings/extra", {"usd": "0"}))
    operator.post("/settings/extra", {"usd": "1"})
    assert acme.reserve(usd="6").outcome == 201


def test_a_key_is_shown_once_and_works_until_it_is_revoked(admin, api):
    api.tenant()
    shown = admin.post("/settings/keys/new", {"role": "service", "tenant": "acme", "name": "Backend"})
    key = re.search(r"sb_service_\w+", shown.text)[0]
    assert key not in admin.get("/settings/keys").text + admin.get("/audit").text
    assert key not in str(Session.objects.get().get_decoded())
    assert Api(key).reserve(tenant="acme", usd="1").status == 201
    admin.post(f"/settings/keys/{ApiKey.objects.get(name='Backend').pk}/revoke")
    assert Api(key).reserve(tenant="acme", usd="1").status == 401


def test_a_key_for_a_mistyped_tenant_is_refused_beside_that_field(admin):
    form = admin.post("/settings/keys/new", {"role": "service", "tenant": "acne"}).context["form"]
    assert "no tenant named 'acne'" in form.errors["tenant"][0]


def test_an_agent_key_comes_with_two_lines_for_each_sdk(admin, api, settings):
    api.tenant()
    admin.post("/settings/providers/new", PROVIDER)
    admin.post("/settings/providers/new", PROVIDER | {"slug": "claude", "protocol": "anthropic"})
    shown = admin.post("/settings/keys/new", {"role": "agent", "tenant": "acme"})
    key, url = shown.context["key"], settings.PUBLIC_URL
    assert f"export OPENAI_BASE_URL={url}/local/v1\nexport OPENAI_API_KEY={key}<" in shown.text
    assert f"export ANTHROPIC_BASE_URL={url}/claude\nexport ANTHROPIC_API_KEY={key}<" in shown.text


def test_a_providers_key_is_kept_through_an_edit_and_never_shown(admin):
    assert "upstream-secret" not in admin.post("/settings/providers/new", PROVIDER | {"base_url": "ftp://x"}).text
    admin.post("/settings/providers/new", PROVIDER)
    edit = "/settings/providers/local/edit"
    opened = fields_of(admin.get(edit))
    admin.post(edit, opened | {"base_url": "http://127.0.0.1:9/v2"})
    stale = admin.post(edit, opened | {"api_key": "another-secret"})
    assert "Someone else changed" in stale.text and "-secret" not in stale.text + admin.get("/audit").text
    assert vault.decrypt(Provider.objects.get().sealed_key) == "upstream-secret"
    admin.post("/settings/providers/local/remove")
    assert not Provider.objects.exists()


def test_a_new_role_applies_at_once_and_a_stale_choice_is_refused(admin, viewer):
    path = f"/settings/people/{Person.objects.get(role='viewer').pk}/role"
    admin.post(path, {"role": "operator", "was": "viewer"})
    assert viewer.post("/switches", {"reason": "A loop"}).status_code == 302
    assert "Someone else changed this role to operator" in text_of(admin.post(path, {"role": "admin", "was": "viewer"}))


def test_the_last_admin_is_told_why_they_cannot_leave(admin):
    path = f"/settings/people/{Person.objects.get().pk}"
    assert "is the last admin" in text_of(admin.post(f"{path}/role", {"role": "viewer", "was": "admin"}))
    assert "is the last admin" in text_of(admin.post(f"{path}/remove"))
    assert admin.post(f"{path}/reset").status_code == 409


def test_a_pasted_key_is_found_and_never_put_in_a_url(admin, api):
    leaked = api.ok("POST", "/keys", {"role": "service", "name": "Backend"})
    for pasted in (leaked["key"], f"Bearer {leaked['key']} ", leaked["key"][:40], f"key {leaked['id']} (Backend)"):
        page = admin.post("/settings/keys", {"q": pasted}, follow=True)
        assert [key.name for key in page.context["page"].rows] == ["Backend"]
        assert leaked["key"][:20] not in str(page.redirect_chain) + page.text


@pytest.mark.parametrize("at_once", [{}, {"stop_runs": "on"}])
def test_revoking_a_key_says_how_many_runs_go_on_and_offers_to_stop_them(admin, api, at_once):
    api.agent()
    key = api.ok("POST", "/keys", {"role": "service"})
    runs, path = [type(api)(key["key"]).start() for _ in range(2)], f"/settings/keys/{key['id']}"
    admin.post(f"{path}/rename", fields_of(admin.get(f"{path}/rename")) | {"name": "Backend"})
    assert "It started 2 live runs" in text_of(admin.get(f"{path}/revoke"))
    done = text_of(admin.post(f"{path}/revoke", at_once, follow=True))
    if not at_once:
        assert "Not stopped: 2 runs" in done and "Stop its 2 runs" in done
        assert "Not stopped: 2 runs" in text_of(admin.post(f"{path}/revoke", follow=True))  # The same form, sent again.
        done = text_of(admin.post(f"{path}/revoke", fields_of(admin.get(f"{path}/revoke")), follow=True))
    assert "Revoked Backend, and stopped 2 runs." in done and {run.run["state"] for run in runs} == {"stopped"}


def test_revoking_a_key_owns_up_to_runs_that_recorded_no_key(admin, api):
    api.tenant(), api.tenant("other")
    own, other = (api.ok("POST", "/keys", {"role": "service", "tenant": slug}) for slug in ("acme", "other"))
    api.feature()
    type(api)(own["key"]).start()
    Run.objects.update(key_id=None)
    path, doubt = f"/settings/keys/{own['id']}/revoke", "may also have started 1 live run"
    for page in (admin.get(path), admin.post(path, follow=True), admin.get(path, follow=True)):
        assert doubt in text_of(page) and "0 runs" not in text_of(page)
    assert doubt not in text_of(admin.get(f"/settings/keys/{other['id']}/revoke"))


def test_a_key_for_an_archived_tenant_says_that_it_cannot_spend(admin, api):
    api.tenant(archived=True)
    assert "is archived" in text_of(admin.post("/settings/keys/new", {"role": "service", "tenant": "acme"}))
