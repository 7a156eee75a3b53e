import io
import re

import pytest
from django.core.management import call_command
from django.test import Client

from tenants import people
from tenants.models import AuditEntry, Person
from tests.console.pages import PASSWORD, text_of

NEW_PASSWORD = "a wholly different one"


def sign_in(email="viewer@example.com", password=PASSWORD, query=""):
    return Client().post(f"/sign-in{query}", {"email": email, "password": password})


def link_in(text):
    return re.search(r"/password/\d+/[\w-]+", text)[0]


def test_the_set_up_link_makes_one_admin_and_then_dies(client, db):
    link = people.setup_link()
    assert client.get(link[:-1]).status_code == 404
    assert "too common" in text_of(client.post(link, {"email": "ada@example.com", "password": "password123"}))
    assert client.post(link, {"email": "Ada@example.com", "password": PASSWORD}).url == "/"
    assert "ada@example.com · admin" in text_of(client.get("/account"))
    assert client.post(link, {"email": "eve@example.com", "password": PASSWORD}).status_code == 404


@pytest.mark.parametrize(("wanted", "reached"), [("/audit", "/audit"), ("//elsewhere.example", "/"), ("", "/")])
def test_signing_in_leads_on_only_to_a_page_of_ours(viewer, wanted, reached):
    assert sign_in("Viewer@Example.com", query=f"?next={wanted}").url == reached


def test_five_wrong_passwords_pause_that_sign_in_and_no_other(viewer, operator):
    assert [sign_in(password="wrong").status_code for _ in range(5)] == [200, 200, 200, 200, 429]
    assert "Try again in 10 minutes" in text_of(sign_in("VIEWER@example.com"))
    assert sign_in("operator@example.com").status_code == 302


def test_an_invitation_works_once_and_its_link_is_not_recorded(admin):
    link = link_in(admin.post("/settings/people", {"email": "new@example.com", "role": "operator"}).text)
    newcomer = Client()
    assert newcomer.post(link, {"password": PASSWORD}).url == "/"
    assert "new@example.com · operator" in text_of(newcomer.get("/account"))
    assert Client().post(link, {"password": NEW_PASSWORD}).status_code == 404
    assert link.rpartition("/")[2] not in str(list(AuditEntry.objects.values()))


def test_a_reset_signs_the_person_out_and_its_link_ends_a_lock_out(admin, viewer):
    for _ in range(5):
        sign_in(password="wrong")
    link = link_in(admin.post(f"/settings/people/{Person.objects.get(role='viewer').pk}/reset").text)
    assert viewer.get("/account").status_code == 302
    Client().post(link, {"password": NEW_PASSWORD})
    assert (sign_in().status_code, sign_in(password=NEW_PASSWORD).status_code) == (200, 302)


def test_the_command_lets_a_locked_out_admin_back_in(admin):
    printed = io.StringIO()
    call_command("reset_password", "Admin@example.com", stdout=printed)
    assert admin.post(link_in(printed.getvalue()), {"password": NEW_PASSWORD}).url == "/"
    assert admin.get("/settings/people").status_code == 200


def test_changing_a_password_needs_the_old_one_and_ends_other_sessions(viewer):
    elsewhere = sign_in().client
    assert "not your current" in text_of(viewer.post("/account", {"current": "wrong", "password": NEW_PASSWORD}))
    viewer.post("/account", {"current": PASSWORD, "password": NEW_PASSWORD})
    assert (viewer.get("/account").status_code, elsewhere.get("/account").status_code) == (200, 302)


def test_the_demo_link_works_only_in_a_demo(client, db, settings):
    assert client.get(people.demo_link()).status_code == 404
    settings.DEMO = True
    assert client.get(people.demo_link() + "0").status_code == 404
    assert client.get(people.demo_link()).url == "/"
    assert "This is a demo" in text_of(client.get("/account"))
