import csv
import io
import json
import re
from decimal import Decimal
from itertools import islice

import pytest
from django.db import connection

from governance.console.downloads import csv_response
from governance.ledger.commands.settle import Correct
from governance.ledger.engine.batch import execute
from tenants import audit, services, spreadsheets
from tenants.models import AuditEntry
from tests.console.pages import text_of
from tests.support.ledger import at


def test_a_change_shows_who_why_before_and_after_and_can_be_filtered(viewer, api, clock):
    clock.set(at("2026-06-01T12:00Z"))
    api.tenant(limit="10")
    clock.advance(3600)
    services.update_payer(actor="ada", slug="acme", values={"daily_limit_usd": None}, reason="A launch")
    page = viewer.get("/audit?target=acme&since=2026-06-01T12:30")
    assert [entry.action for entry in page.context["page"].rows] == ["tenant.update"]
    assert "“A launch”daily_limit_usd 10.00 → none adaJun 1, 2026, 13:00 UTC" in text_of(page)
    assert "Enter a valid date" in text_of(viewer.get("/audit?since=soon"))


def test_pages_follow_each_other_without_gaps(viewer):
    for number in range(60):
        audit.record(actor="ada", action="test", target=str(number))
    first = viewer.get("/audit?actor=ada").context["page"]
    second = viewer.get(first.next_url).context["page"]
    assert [int(entry.target) for entry in first.rows + second.rows] == list(range(59, -1, -1))
    assert (second.next_url, second.first_url) == (None, "/audit?actor=ada")


def test_the_export_is_streamed_filtered_and_holds_no_formula(viewer):
    audit.record(actor="ada", action="test", target="é", reason="=1+1", after={"name": "x"})
    audit.record(actor="bo", action="test", target="other")
    response = viewer.get("/audit.csv?actor=ada")
    [row] = csv.DictReader(io.StringIO(b"".join(response.streaming_content).decode("utf-8-sig")))
    assert (row["target"], row["reason"], json.loads(row["after"])) == ("é", "'=1+1", {"name": "x"})
    assert viewer.get("/audit.csv?until=never").status_code == 400


def test_an_abandoned_export_closes_its_cursor_at_once(db, monkeypatch):
    def open_cursors():
        with connection.cursor() as cursor:
            cursor.execute("SELECT count(*) FROM pg_cursors")
            return cursor.fetchone()[0]

    monkeypatch.setattr(spreadsheets, "ROWS_PER_CHUNK", 1)
    for number in range(3):
        audit.record(actor="ada", action="test", target=str(number))
    rows = (row for row in AuditEntry.objects.values_list("target").iterator())
    response = csv_response("audit.csv", ["target"], rows)
    assert list(islice(response, 3))[-1] == b"0\r\n"
    assert open_cursors() == 1
    monkeypatch.setattr(connection, "close_if_unusable_or_obsolete", lambda: None)  # Which would end this test's data.
    response.close()
    assert open_cursors() == 0


def found(client, query):
    return [(entry.action, entry.target) for entry in client.get(f"/audit?{query}").context["page"].rows][::-1]


@pytest.mark.parametrize("slug", ["2", "global"])
def test_a_tenants_changes_are_its_own_and_all_of_them(viewer, api, slug):
    tenant = api.tenant(slug, "5")
    api.ok("PATCH", "/global", {"daily_limit_usd": "100"})
    for scope in ({}, {"tenant": slug}):
        api.ok("POST", "/keys", {"role": "service", **scope})
        api.ok("POST", "/channels", {"kind": "email", "target": "ops@example.com", **scope})
    api.feature(slug)
    run = api.start(slug, slug)
    api.ok("POST", f"{run.path}/stop", {})
    api.decide(run, "discard")
    hold = tenant.reserve(usd="1")
    tenant.settle(hold, usd="1")
    execute(Correct(hold_id=hold["id"], actor="ada", usd=Decimal(2), reason="The bill"))
    api.switch("global")
    api.switch(f"tenant/{slug}")
    assert [action for action, _ in found(viewer, f"tenant={slug}")] == [
        *("tenant.create", "key.create", "channel.create", "run.stop", "run.discard", "charge.correct"),
        "switch.engage",
    ]
    assert len(api.get(f"/audit?tenant={slug}")["results"]) == 7


def test_filters_take_a_part_in_any_case_and_offer_choices_and_a_whole_value_finds_only_itself(viewer):
    for slug in ("acme", "acme-2"):
        services.create_tenant(actor="ada@example.com", slug=slug, values={"daily_limit_usd": None})
    audit.record(actor="bo@example.com", action="feature.create", target="mailer")
    both = [("tenant.create", "acme"), ("tenant.create", "acme-2")]
    assert found(viewer, "target=Acme") == found(viewer, "actor=ada") == found(viewer, "action=tenant") == both
    assert found(viewer, "target=acme") == found(viewer, "tenant=ACME") == both[:1]
    offered = re.findall(r'<option value="(.*?)"', viewer.get("/audit").text)
    assert {"ada@example.com", "bo@example.com", "feature.create", "tenant.create", "acme-2"} <= set(offered)


def test_a_key_is_named_by_its_hint(viewer, api):
    key = api.ok("POST", "/keys", {"role": "service", "name": "Backend"})
    api.ok("DELETE", f"/keys/{key['id']}")
    assert f"key.revoke{key['hint']}… Backend" in text_of(viewer.get("/audit"))
    assert [action for action, _ in found(viewer, f"target={key['hint']}")] == ["key.create", "key.revoke"]
