import csv
import html
import io
import re
from decimal import Decimal

import pytest

from tests.console.pages import text_of
from tests.support.ledger import model_call, usage


@pytest.mark.parametrize("group_by", ["model", "provider", "tenant,model,provider", "user"])
def test_each_row_of_a_report_leads_to_exactly_its_charges_with_their_total_and_an_export(viewer, api, group_by):
    acme = api.tenant()
    acme.spend("1"), acme.spend("2"), acme.spend("4", user="(none)")
    acme.settle(acme.reserve(tool="search", usd="0.5"))
    acme.settle(acme.reserve(**model_call(model="gpt-4o")), **usage())
    rows = viewer.get(f"/usage?group_by={group_by}").context["page"].rows
    assert len(rows) > 1
    for row in rows:
        listed = viewer.get(row["charges"])
        assert len(listed.context["page"].rows) == listed.context["total"]["calls"] == row["calls"]
        export = viewer.get(html.unescape(re.search(r'href="(/usage/charges.csv.*?)"', listed.text)[1]))
        exported = csv.DictReader(io.StringIO(b"".join(export.streaming_content).decode("utf-8-sig")))
        assert sum(Decimal(each["cost_usd"]) for each in exported) == row["spent_usd"]


def test_a_charges_back_link_keeps_the_filters_even_after_a_correction(admin, api):
    acme = api.tenant()
    acme.settle(hold := acme.reserve(usd="1"), usd="1")
    assert "Charged in all$1.00" in text_of(admin.get("/usage/charges?tenant=Acme"))
    page = admin.post(f"/usage/charges/{hold['id']}", {"was_usd": "1", "usd": "2", "reason": "The bill"}, follow=True)
    assert 'class="back" href="/usage/charges?tenant=Acme"' in page.text


def test_filters_take_a_plan_or_a_feature_in_any_case_and_any_text_as_a_user(viewer, api):
    api.ok("POST", "/plans", {"slug": "pro"})
    acme = api.tenant(plan="pro")
    acme.spend("1"), acme.spend("4", user="(none)")
    for query, usd in {"plan=Pro&feature=DEFAULT": 5, "user=(none)": 4, "without=user": 1}.items():
        assert viewer.get(f"/usage?{query}").context["total"]["spent_usd"] == usd
    assert api.get("/usage?user=(none)")["results"][0]["spent_usd"] == "4.00"
    assert "Either name a user" in text_of(viewer.get("/usage?without=user&user=ada"))
