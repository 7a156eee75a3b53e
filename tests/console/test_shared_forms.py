"""What every form and list gets from the shared parts: conflicts, reloads and the way back."""

import pytest
from django import forms

from governance.alerts.models import Channel
from governance.console.forms import Dollars, VersionedForm
from tenants.models import ApiKey, AuditEntry, Person
from tests.console.pages import fields_of, signed_in, text_of


@pytest.mark.parametrize(
    ("page", "resource", "mine", "theirs"),
    [
        ("/tenants/acme/edit", "/tenants/acme", {"name": "Acme"}, {"daily_limit_usd": "2.00", "alert_percents": [50]}),
        ("/tenants/acme/edit", "/tenants/acme", {"name": "Acme"}, {"daily_limit_usd": None}),
        ("/settings", "/global", {"timezone": "Asia/Tokyo"}, {"daily_limit_usd": "7.00"}),
        ("/features/agent/edit", "/features/agent", {"max_steps": 7}, {"max_usd": "3.00", "on_limit": "ask"}),
    ],
)
def test_saving_again_after_a_conflict_keeps_the_colleagues_change(admin, api, page, resource, mine, theirs):
    api.tenant(limit="10")
    api.feature()
    opened = fields_of(admin.get(page))
    api.ok("PATCH", resource, theirs)
    refused = admin.post(page, opened | mine)
    assert "Someone else changed this" in text_of(refused)
    assert not mine.keys() & refused.context["form"].errors.keys()
    assert admin.post(page, fields_of(refused)).status_code == 302
    assert api.get(resource).items() >= (mine | theirs).items()


def test_only_what_differs_from_the_saved_row_counts_as_edited():
    class Form(VersionedForm):
        usd = Dollars()
        steps = forms.IntegerField()
        notes = forms.CharField(widget=forms.Textarea)

    saved = {"version": 1, "usd": "2.00", "steps": 5, "notes": "a\nb"}
    shown = {field.name: field.value() for field in Form(initial=saved, proposed={"steps": 9})}
    form = Form(shown | {"usd": "$2", "notes": "a\r\nb"}, initial=saved)
    assert form.is_valid() and form.edited() == {"steps": 9}


@pytest.mark.parametrize(
    ("path", "typed"),
    [
        ("/settings/keys/new", {"role": "service"}),
        ("/alerts/channels/new", {"kind": "webhook", "target": "http://127.0.0.1:9/hook"}),
        ("/settings/people", {"email": "cy@example.com", "role": "viewer"}),
        ("/settings/people/{}/reset", {}),
        ("/trial", {}),
    ],
)
def test_reloading_a_page_that_shows_a_secret_makes_nothing_new(admin, path, typed):
    def everything():
        return [list(model.objects.order_by("pk").values()) for model in (ApiKey, Channel, Person, AuditEntry)]

    signed_in("viewer")
    path, sent = path.format(Person.objects.get(role="viewer").pk), typed | {"csrfmiddlewaretoken": "of one page"}
    assert "data-copy" in admin.post(path, sent).text
    made = everything()
    assert "had already been sent" in text_of(admin.post(path, sent, follow=True))
    assert everything() == made


def test_a_form_that_failed_can_be_sent_again_and_a_new_page_makes_a_second_key(admin, api):
    sent = {"role": "service", "tenant": "ACME", "csrfmiddlewaretoken": "of one page"}
    assert "no tenant named" in text_of(admin.post("/settings/keys/new", sent))
    api.tenant()
    admin.post("/settings/keys/new", sent)
    admin.post("/settings/keys/new", sent | {"csrfmiddlewaretoken": "of another"})
    assert ApiKey.objects.filter(tenant="acme").count() == 2


def test_a_back_link_leads_to_the_list_as_it_was_left(viewer, api):
    api.tenant()
    viewer.get("/tenants?q=ac&sort=name")
    assert 'class="back" href="/tenants?q=ac&amp;sort=name"' in viewer.get("/tenants/acme").text
    viewer.get("/tenants")
    assert 'class="back" href="/tenants"' in viewer.get("/tenants/acme").text
