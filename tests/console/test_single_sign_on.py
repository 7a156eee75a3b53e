"""Against a real OpenID provider on loopback."""

import json
from urllib.parse import urlsplit

import httpx2
import pytest
from django.core.exceptions import ImproperlyConfigured
from django.test import Client

from governance import config
from tenants import people
from tenants.errors import Problem
from tenants.models import AuditEntry, Person
from tests.console.pages import PASSWORD, signed_in, text_of
from tests.support.identity_provider import identity_provider
from tests.support.server import free_port

ADA = "ada@example.com"


@pytest.fixture(scope="module")
def issuer():
    with identity_provider(config.public_url()) as url:
        yield url


@pytest.fixture
def sso(issuer, settings, database):
    settings.SINGLE_SIGN_ON = config.SingleSignOn(issuer, "spendbrake", "a-secret", "groups", {})
    people.invite(actor="test", email=ADA, role="operator")
    return settings


def callback_for(browser, begin="/sign-in/sso", **claims):
    """Signs in at the provider, which then sends the browser to this path."""
    at_provider, name = browser.get(begin).url, json.dumps({"email": ADA, "email_verified": True} | claims)
    with httpx2.Client(trust_env=False, verify=False) as http:
        reply = http.get(at_provider)
        for form in ({"prompt": "login", "login": name}, {"prompt": "consent"}):
            reply = http.send(http.post(reply.next_request.url, data=form).next_request)
    back = urlsplit(reply.headers["location"])
    return f"{back.path}?{back.query}"


def enter(**claims):
    browser = Client()
    return browser, browser.get(callback_for(browser, **claims))


def is_in(browser):
    return browser.get("/account").status_code == 200


@pytest.mark.parametrize("claims", [{}, {"email": "Ada@Example.com"}, {"email_verified": "true"}])
def test_an_invited_person_gets_in_with_the_role_they_were_given(sso, claims):
    browser, reply = enter(begin="/sign-in/sso?next=/runs", **claims)
    assert reply.url == "/runs"
    assert f"{ADA} · operator" in text_of(browser.get("/account"))


@pytest.mark.parametrize(
    ("claims", "why"),
    [
        ({"email_verified": False}, "verified email"),
        ({"email_verified": "false"}, "verified email"),
        ({"email_verified": None}, "verified email"),
        ({"email": "eve@example.com", "groups": ["admins"]}, "eve@example.com has not been invited"),
        ({"email": "\N{KELVIN SIGN}im@example.com"}, "has not been invited"),
    ],
)
def test_nobody_else_gets_in(sso, claims, why):
    sso.SINGLE_SIGN_ON = sso.SINGLE_SIGN_ON._replace(groups={"admin": ["admins"]})
    people.invite(actor="test", email="kim@example.com", role="admin")
    browser, reply = enter(**claims)
    assert (reply.status_code, is_in(browser), Person.objects.count()) == (403, False, 2)
    assert why in text_of(reply)


def test_a_callback_works_once_and_only_in_the_browser_that_asked(sso):
    browser, other = Client(), Client()
    callback = callback_for(browser)
    assert other.get(callback).status_code == 403
    assert browser.get(callback).status_code == 302
    browser.post("/sign-out")
    assert "already used" in text_of(browser.get(callback))
    assert not is_in(browser) and not is_in(other)


def test_a_removed_person_is_signed_out_and_stays_out(sso):
    browser, _ = enter()
    people.remove(actor="test", email=ADA)
    assert not is_in(browser)
    assert enter()[1].status_code == 403


def test_another_site_is_no_place_to_go_next(sso):
    assert enter(begin="/sign-in/sso?next=https://example.org/")[1].url == "/"


def test_roles_follow_groups_but_the_last_admin_stays(sso):
    sso.SINGLE_SIGN_ON = sso.SINGLE_SIGN_ON._replace(groups={"admin": ["Site Admins"], "operator": ["oncall"]})

    def role_in(groups):
        enter(groups=groups)
        return Person.objects.get(email=ADA).role

    assert [role_in(["oncall", "Site Admins"]), role_in([])] == ["admin", "admin"]
    signed_in("admin")
    assert [role_in("oncall"), role_in(["Admins"])] == ["operator", "viewer"]
    assert AuditEntry.objects.filter(action="person.role", actor="single sign-on").count() == 3


def test_an_admin_with_no_password_counts_once_they_have_signed_in(sso):
    signed_in("admin")
    people.change_role(actor="test", email=ADA, role="admin")
    with pytest.raises(Problem, match="last admin"):
        people.remove(actor="test", email="admin@example.com")
    enter()
    people.remove(actor="test", email="admin@example.com")
    assert Person.objects.get().email == ADA


def test_with_passwords_off_only_a_link_from_the_server_is_another_way_in(sso, admin):
    sso.PASSWORDS_ALLOWED, browser = False, Client()
    assert 'type="password"' not in browser.get("/sign-in").text
    assert browser.post("/sign-in", {"email": "admin@example.com", "password": PASSWORD}).status_code == 403
    assert (
        "/password/"
        not in admin.post("/settings/people", {"email": "b@example.com", "role": "admin"}, follow=True).text
    )
    assert admin.post(f"/settings/people/{Person.objects.get(email=ADA).pk}/reset").status_code == 409

    link = people.reset_password(actor="root", email="admin@example.com")
    assert browser.post(link).url == "/" and is_in(browser)
    assert Client().post(link).status_code == 404


def test_a_provider_that_is_down_or_says_no_leaves_a_plain_message(sso):
    assert "did not sign you in" in text_of(Client().get("/sign-in/sso/callback?error=access_denied"))
    sso.SINGLE_SIGN_ON = sso.SINGLE_SIGN_ON._replace(issuer=f"http://127.0.0.1:{free_port()}")
    assert "is not answering" in text_of(Client().get("/sign-in/sso"))


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"ISSUER": "https://id.example.com"}, "CLIENT_ID"),
        ({"ISSUER": "http://id.example.com", "CLIENT_ID": "a"}, "https"),
        ({"ISSUER": "https://id.example.com", "CLIENT_ID": "a", "OPERATOR_GROUPS": "b"}, "ADMIN_GROUPS"),
        ({}, "nobody could sign in"),
    ],
)
def test_settings_that_cannot_work_are_named(monkeypatch, variables, named):
    for name, value in (variables | {"ONLY": "1"}).items():
        monkeypatch.setenv(f"SPENDBRAKE_OIDC_{name}", value)
    with pytest.raises(ImproperlyConfigured, match=named):
        config.passwords_allowed()
