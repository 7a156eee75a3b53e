"""The people who sign in to the console, and the one-time links that let them in. A link is returned as a path."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.conf import settings
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.auth.password_validation import validate_password
from django.contrib.auth.tokens import default_token_generator as tokens
from django.core.exceptions import ValidationError
from django.db import connection, transaction
from django.db.models import Q
from django.utils.crypto import constant_time_compare

from tenants import audit, vault
from tenants.editing import assign
from tenants.errors import Problem, invalid
from tenants.fields import storable
from tenants.models import Person

DEMO_EMAIL = "demo@example.com"


class NotLetIn(Problem):
    def __init__(self, detail: str) -> None:
        super().__init__("forbidden", detail)


class LastAdmin(Problem):
    def __init__(self, email: str) -> None:
        super().__init__("conflict", f"{email} is the last admin. Make someone else an admin first.")


def setup_link() -> str | None:
    """The path at which the first admin is made. It is the same on every node, and dead once anyone exists."""
    return None if Person.objects.exists() else f"/setup/{vault.derived_key('set-up link').hex()}"


def check_setup_token(token: str) -> None:
    link = setup_link()
    if link is None:
        raise Problem("not_found", "Spendbrake is already set up. Sign in instead.")
    if not constant_time_compare(link, f"/setup/{token}"):
        raise Problem("not_found", "This is not the set-up link. Copy the whole of it from the server's output.")


def set_up(*, token: str, email: str, password: str | None = None) -> Person:
    person = _new_person(email, Person.Role.ADMIN.value)
    _assign_password(person, password)
    with _one_at_a_time():
        check_setup_token(token)
        person.save()
        audit.record(actor=person.email, action="person.create", target=person.email, after={"role": person.role})
    return person


def demo_link() -> str:
    """Signs its holder in as an admin, and only while `settings.DEMO` is on."""
    return f"/sign-in/demo/{vault.derived_key('demo link').hex()[:32]}"


def demo_admin(*, token: str) -> Person:
    if not (settings.DEMO and constant_time_compare(demo_link(), f"/sign-in/demo/{token}")):
        raise Problem("not_found", "This link belongs to a demo that is no longer running.")
    return Person.objects.get_or_create(email=DEMO_EMAIL, defaults={"role": Person.Role.ADMIN})[0]


def invite(*, actor: str, email: str, role: str) -> str:
    person = _new_person(email, role)
    person.set_unusable_password()
    with _one_at_a_time():
        if Person.objects.filter(email=person.email).exists():
            raise invalid({"email": f"{person.email} already has an account."})
        person.save()
        audit.record(actor=actor, action="person.invite", target=person.email, after={"role": role})
    return _password_link(person)


def reset_password(*, actor: str, email: str) -> str:
    """Their password, their sessions and any earlier link stop working at once."""
    with _one_at_a_time():
        person = _by_email(email)
        person.set_unusable_password()
        person.save(update_fields=["password"])
        audit.record(actor=actor, action="person.reset", target=person.email)
    return _password_link(person)


def holder_of_link(person_id: int, token: str) -> Person:
    person = Person.objects.filter(pk=person_id).first()
    if person is None or not tokens.check_token(person, token):
        raise Problem("not_found", "This link has been used, replaced or has expired. Ask an admin for a new one.")
    return person


def choose_password(*, person_id: int, token: str, password: str | None = None) -> Person:
    """Uses up the link. Where passwords are off, none is chosen."""
    with _one_at_a_time():
        person = holder_of_link(person_id, token)
        set_password(person=person, password=password)
    return person


def set_password(*, person: Person, password: str | None) -> None:
    _assign_password(person, password)
    with transaction.atomic():
        person.save(update_fields=["password"])
        audit.record(actor=person.email, action="person.password" if password else "person.link", target=person.email)


def admit(*, email: str, role: str | None) -> Person:
    """The invited person for whom the identity provider vouches. `role` is that of their groups, if groups count."""
    # Lowering other letters could turn a stranger's address into a colleague's: the Kelvin sign becomes k.
    person = Person.objects.filter(email=email.lower() if email.isascii() else email).first()
    if person is None:
        raise NotLetIn(f"{email} has not been invited. Ask an admin of Spendbrake for an invitation.")
    if role and role != person.role:
        with suppress(LastAdmin):  # A slip in the groups' names must not lock everyone out.
            change_role(actor="single sign-on", email=person.email, role=role)
            person.refresh_from_db()
    return person


def change_role(*, actor: str, email: str, role: str, was: str | None = None) -> None:
    """`was` is the role that a form showed."""
    with _one_at_a_time():
        person = _by_email(email)
        before = person.role
        if was not in (None, before):
            raise Problem("conflict", f"Someone else changed this role to {before} after you opened the page.")
        if role != before:
            _keep_an_admin(person)
            assign(person, {"role": role}, ("role",))
            person.save(update_fields=["role"])
            audit.record(actor=actor, action="person.role", target=email, before={"role": before}, after={"role": role})


def remove(*, actor: str, email: str) -> None:
    with _one_at_a_time():
        person = _by_email(email)
        _keep_an_admin(person)
        person.delete()
        audit.record(actor=actor, action="person.remove", target=person.email, before={"role": person.role})


@contextmanager
def _one_at_a_time() -> Iterator[None]:
    """Two admins who demote each other must not both succeed. Agents need not wait, so it is not the ledger lock."""
    with transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute(f"LOCK TABLE {Person._meta.db_table} IN SHARE ROW EXCLUSIVE MODE")
        yield


def _keep_an_admin(leaving: Person) -> None:
    # Only an admin who is known to be able to sign in counts, and not one who has merely been invited.
    gets_in = Q(last_login__isnull=False) if settings.SINGLE_SIGN_ON else Q()
    if settings.PASSWORDS_ALLOWED:
        gets_in |= ~Q(password__startswith=UNUSABLE_PASSWORD_PREFIX)
    others = Person.objects.filter(gets_in, role=Person.Role.ADMIN).exclude(pk=leaving.pk)
    if leaving.role == Person.Role.ADMIN and not others.exists():
        raise LastAdmin(leaving.email)


def _new_person(email: str, role: str) -> Person:
    person = Person()
    assign(person, {"email": email.strip().lower(), "role": role}, ("email", "role"))
    return person


def _by_email(email: str) -> Person:
    person = Person.objects.filter(email=storable(email).strip().lower()).first()
    if person is None:
        raise Problem("not_found", f"Nobody has the email {email!r}.")
    return person


def _assign_password(person: Person, password: str | None) -> None:
    """None leaves them with no password."""
    try:
        if password is not None:
            validate_password(password, person)
    except ValidationError as error:
        raise invalid({"password": " ".join(error.messages)}) from None
    person.set_password(password)


def _password_link(person: Person) -> str:
    return f"/password/{person.pk}/{tokens.make_token(person)}"
