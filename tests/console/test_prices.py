from datetime import timedelta
from decimal import Decimal

import pytest

from governance.pricing.models import Price, ToolPrice
from governance.pricing.selectors import current_prices
from tests.console.pages import fields_of, text_of
from tests.support.ledger import model_call

HOUSE = {"model": "house", "input_per_mtok": "2", "output_per_mtok": "8"}


@pytest.fixture
def bundled(db):
    return current_prices().get(provider="openai", model="gpt-4o")


def cost_of_a_million(api, model):
    return api.reserve(tenant="acme", dry_run=True, **model_call(1_000_000, 0, model))["amount_usd"]


def test_an_override_applies_shows_in_the_history_and_can_be_withdrawn(admin, api, bundled):
    api.tenant()
    before, edit = cost_of_a_million(api, "gpt-4o"), f"/prices/{bundled.pk}/edit"
    assert f'href="/prices/{bundled.pk}"' in admin.get("/prices?q=GPT-4o+openai").text
    saved = admin.post(edit, fields_of(admin.get(edit)) | {"input_per_mtok": "11.875"}, follow=True)
    assert cost_of_a_million(api, "gpt-4o") == "11.875"
    assert "In force Yours openai $11.875" in text_of(saved) and "Overridden Bundled" in text_of(saved)
    admin.post(f"/prices/{saved.context['price'].pk}/withdraw")
    assert cost_of_a_million(api, "gpt-4o") == before


def test_a_stale_price_form_is_refused(admin, api, bundled):
    edit = f"/prices/{bundled.pk}/edit"
    opened = fields_of(admin.get(edit))
    api.ok("PATCH", f"/prices/{bundled.pk}", {"output_per_mtok": "99"})
    assert "The saved value is now 99.00." in text_of(admin.post(edit, opened | {"input_per_mtok": "3"}))
    assert Price.objects.filter(source="operator").count() == 1


def test_a_future_price_is_listed_and_waits_for_its_time(admin, api, clock):
    api.tenant()
    first = admin.post("/prices/new", HOUSE).url
    tomorrow = f"{clock.now() + timedelta(days=1):%Y-%m-%dT%H:%M}"
    changed = {"input_per_mtok": "3", "effective_from": tomorrow}
    admin.post(f"{first}/edit", fields_of(admin.get(f"{first}/edit")) | changed)
    assert "house" in text_of(admin.get("/prices/future"))
    assert cost_of_a_million(api, "house") == "2.00"
    clock.advance(86_400)
    assert cost_of_a_million(api, "house") == "3.00"


@pytest.mark.parametrize("rate", ["2500", "0.0000025"])
def test_an_implausible_rate_is_saved_only_once_it_is_confirmed(admin, rate):
    typed = HOUSE | {"input_per_mtok": rate}
    assert "Is that meant?" in text_of(admin.post("/prices/new", typed))
    admin.post("/prices/new", typed | {"meant": "on"})
    assert Price.objects.get(model="house").input_per_mtok == Decimal(rate)


def test_a_model_that_was_asked_for_is_listed_until_it_has_a_price(admin, api):
    api.tenant().reserve(**model_call(model="house-2027-01-01"))
    assert "/prices/new?model=house-2027-01-01" in admin.get("/prices").text
    admin.post("/prices/new", HOUSE)
    assert "Asked for" not in admin.get("/prices").text


def test_a_tool_is_priced_changed_and_removed_and_never_overwritten_unseen(admin, api):
    acme = api.tenant()
    admin.post("/prices/tools", {"tool": "search", "usd_per_call": "0.005"})
    assert "has a price" in text_of(admin.post("/prices/tools", {"tool": "search", "usd_per_call": "1"}))
    path = f"/prices/tools/{ToolPrice.objects.get().pk}"
    opened = fields_of(admin.get(f"{path}/edit"))
    admin.post(f"{path}/edit", opened | {"usd_per_call": "0.02"})
    assert "Someone else changed" in text_of(admin.post(f"{path}/edit", opened | {"usd_per_call": "1"}))
    assert acme.reserve(tool="search")["amount_usd"] == "0.02"
    admin.post(f"{path}/remove")
    assert not ToolPrice.objects.exists()
