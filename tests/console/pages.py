"""Helpers for tests that read the console through Django's test client."""

import html

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils.html import strip_tags

from tenants.models import Person

PASSWORD = "correct horse battery"


def signed_in(role, email=None):
    """A client for ROLE@example.com."""
    person = Person(email=email or f"{role}@example.com", role=role)
    person.set_password(PASSWORD)
    person.save()
    client = Client()
    client.force_login(person, "django.contrib.auth.backends.ModelBackend")
    return client


def text_of(response):
    """What a person reads on the page, with single spaces."""
    return " ".join(html.unescape(strip_tags(response.text)).split())


def fields_of(response, name="form"):
    """What a browser would post if the form were sent as it is shown."""
    values = {field.name: field.value() for field in response.context[name]}
    return {name: value for name, value in values.items() if value is not None and value is not False}


def upload(client, content, path="/tenants/-/import"):
    """Returns the preview of an import."""
    data = content.encode() if isinstance(content, str) else content
    return client.post(path, {"file": SimpleUploadedFile("a.csv", data)})


def confirm(client, shown):
    fields = {"data": shown.context["data"], "previewed": shown.context["preview"].digest}
    return client.post(shown.request["PATH_INFO"], fields, follow=True)
