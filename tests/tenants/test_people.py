import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.db import connection

from tenants import people
from tenants.errors import Problem
from tenants.models import Person

PASSWORD = "correct horse battery"


def follow(link):
    _, _, person_id, token = link.split("/")
    return people.choose_password(person_id=int(person_id), token=token, password=PASSWORD)


def invite(email, role="admin"):
    return people.invite(actor="test", email=email, role=role)


def test_the_last_admin_who_can_sign_in_is_neither_removed_nor_demoted(db):
    follow(invite("ada@example.com"))
    pending = invite("bo@example.com")
    with pytest.raises(Problem, match="last admin"):
        people.remove(actor="test", email="ada@example.com")
    with pytest.raises(Problem, match="last admin"):
        people.change_role(actor="test", email="ada@example.com", role="viewer")
    follow(pending)
    people.remove(actor="test", email="ada@example.com")
    assert Person.objects.get().email == "bo@example.com"


def test_two_admins_who_demote_each_other_at_once_leave_one(committed_db):
    emails, together = ["ada@example.com", "bo@example.com"], threading.Barrier(2)
    for email in emails:
        follow(invite(email))

    def demote(email):
        together.wait()
        try:
            people.change_role(actor="test", email=email, role="viewer")
        except Problem as problem:
            return problem.code
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(demote, emails)) == {None, "conflict"}
    assert Person.objects.filter(role="admin").count() == 1


def test_a_link_dies_when_it_is_replaced_and_after_three_days(db):
    first = invite("ada@example.com")
    second = people.reset_password(actor="test", email="ada@example.com")
    with pytest.raises(Problem, match="replaced"):
        follow(first)
    with time_machine.travel(datetime.now(UTC) + timedelta(days=3, hours=15)), pytest.raises(Problem, match="expired"):
        follow(second)
    assert follow(second).check_password(PASSWORD)


def test_an_email_has_one_account_whatever_its_case(db):
    invite("ada@example.com")
    with pytest.raises(Problem, match="already has an account"):
        invite(" ADA@example.com")
