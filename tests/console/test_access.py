"""Every URL in the resolver, as a stranger and as each role."""

import re

import pytest
from django.db import OperationalError, connection, transaction
from django.http import HttpResponse
from django.test import Client
from django.urls import include, path

from tenants.models import AuditEntry, Person
from tests.console.pages import signed_in, text_of
from tests.console.routes import HOSTILE, filled, furnish, routes
from tests.support.ledger import Api

RANKS = ["anyone", "viewer", "operator", "admin"]
# Written apart from the views. A POST that is not listed must need an admin.
PUBLIC = {"/sign-in", "/sign-out", "/sign-in/demo/<str:token>", "/setup/<str:token>"}
PUBLIC |= {"/sign-in/sso", "/sign-in/sso/callback", "/password/<int:person_id>/<str:token>"}
VIEWER_POSTS = {"/account", "/features/<str:feature>/replay"}
OPERATOR_POSTS = {"/switches", "/switches/lift", "/tenants/<str:slug>", "/settings/extra", "/recovery/decide"}
OPERATOR_POSTS |= {"/runs/<uuid:run_id>/stop", "/alerts/acknowledge", "/alerts/reopen", "/alerts/failed/retry"}
OPERATOR_POSTS |= {"/tenants/<str:slug>/extra", "/settings/extra/change"}
ADMIN_READS = ("/settings/keys", "/settings/providers", "/settings/people")

urlpatterns = [path("undeclared", lambda request: HttpResponse("secret")), path("", include("governance.urls"))]


@pytest.fixture
def samples(api):
    def sql(statement):
        with connection.cursor() as cursor:
            cursor.execute(statement)
            return cursor.fetchall()

    return furnish(lambda method, url, body, key=api.key: Api(key).request(method, url, body), sql)


def least_role(route, method, view):
    if route in PUBLIC:
        return "anyone"
    if method == "POST":
        return "viewer" if route in VIEWER_POSTS else "operator" if route in OPERATOR_POSTS else "admin"
    return "admin" if route.startswith(ADMIN_READS) else max("viewer", view.roles["GET"], key=RANKS.index)


def test_every_view_declares_its_roles():
    assert [route for route, view in routes() if not getattr(view, "roles", None)] == []


@pytest.mark.urls(__name__)
def test_a_view_that_declares_no_role_is_refused_even_to_an_admin(admin):
    assert admin.get("/undeclared").status_code == 403


@pytest.mark.parametrize("role", RANKS)
def test_each_url_lets_in_exactly_the_roles_that_it_should(role, samples):
    client = Client() if role == "anyone" else signed_in(role)
    cookies = dict(client.cookies)
    for route, view in routes():
        for method in ("GET", "POST", "PUT", "DELETE"):
            with transaction.atomic():
                client.cookies.load({name: cookie.value for name, cookie in cookies.items()})
                entries = AuditEntry.objects.count()
                response = client.generic(method, filled(route, samples))
                where = (method, route, response.status_code)
                if method not in view.roles:
                    assert response.status_code == 405, where
                elif RANKS.index(role) >= RANKS.index(least_role(route, method, view)):
                    works = (200, 302) if method == "GET" else (200, 302, 400)
                    expected = (404,) if "token" in route or "/sso" in route else works
                    assert response.status_code in expected, where
                    assert route == "/sign-out" or not response.get("Location", "").startswith("/sign-in"), where
                    entries = AuditEntry.objects.count() if method == "POST" else entries
                elif role == "anyone":
                    assert response.status_code == 302 and response.url.startswith("/sign-in"), where
                else:
                    assert response.status_code == 403, where
                assert AuditEntry.objects.count() == entries, where
                transaction.set_rollback(True)


def test_no_page_runs_users_text_or_needs_an_inline_script_or_style(samples, admin):
    for route, view in routes():
        if "GET" in view.roles:
            response = admin.get(filled(route, samples))
            assert "default-src 'none'" in response["Content-Security-Policy"], route
            assert response["Cache-Control"] == "no-store", route
            if response["Content-Type"].startswith("text/html"):
                assert HOSTILE not in response.text, route
                assert not re.search(r"<script(?![^>]* src=)|<style|<[^>]* (style|on\w+)=", response.text), route


def test_every_post_needs_the_csrf_token(samples, admin):
    admin.handler.enforce_csrf_checks = True
    for route, view in routes():
        if "POST" in view.roles:
            response = admin.post(filled(route, samples))
            assert (response.status_code, "That form has expired" in response.text) == (403, True), route


def test_odd_queries_never_break_a_page(samples, admin):
    names = ("after", "q", "sort", "scope", "name", "tenant", "since", "of", "timezone")
    for route, view in routes():
        if "GET" in view.roles:
            for odd in ("\0", "9" * 40, "²'%é", "2026-06-01T00:00+23:00"):
                assert admin.get(filled(route, samples), dict.fromkeys(names, odd)).status_code < 500, (route, odd)


def test_a_removed_person_is_signed_out_and_an_open_page_is_sent_to_sign_in(viewer):
    Person.objects.all().delete()
    assert viewer.get("/banner", headers={"HX-Request": "true"})["HX-Redirect"] == "/sign-in"


@pytest.mark.parametrize("url", ["/tenants", "/no-such-page"])
def test_with_the_database_away_a_page_says_so_calmly(viewer, url):
    def fail(*_):
        raise OperationalError("the connection is closed")

    viewer.raise_request_exception = False
    with connection.execute_wrapper(fail):
        response = viewer.get(url)
    assert (response.status_code, response["Retry-After"]) == (503, "5")
    assert "The database is not answering" in text_of(response)


def test_the_api_is_left_without_the_pages_policy(client, db):
    assert "Content-Security-Policy" not in client.get("/api/v1/docs")
