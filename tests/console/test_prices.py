from datetime import timedelta
from decimal import Decimal

import pytest

from governance.pricing.models import Price, ToolPrice
from governance.pricing.selectors import current_prices, find_rates, scheduled_prices
from governance.pricing.services import RATE_FIELDS
from tenants.audit import snapshot
from tenants.money import plain
from tests.console.pages import confirm, fields_of, text_of, upload
from tests.support.ledger import model_call, usage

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


SONNET = {"model": "claude-sonnet-4-5", "input_per_mtok": "2", "output_per_mtok": "10"}
SONNET |= {"cache_read_per_mtok": "0.2", "cache_write_per_mtok": "2.5"}


@pytest.mark.parametrize("way", ["form", "file", "api"])
@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "Claude-Sonnet-4-5-20250929", "gpt-5.4"])
def test_a_price_with_four_rates_keeps_the_models_other_rates(admin, api, way, model):
    typed, bundled = SONNET | {"model": model}, Price.objects.get(pk=find_rates(model).id)
    if way == "file":
        shown = upload(admin, f"{','.join(typed)}\n{','.join(typed.values())}\n", "/prices/import")
        [line] = shown.context["lines"]
        assert line.outcome == "changed" and {change.field for change in line.changes} <= typed.keys()
        assert f"input_per_mtok {plain(bundled.input_per_mtok)} → 2.00" in text_of(shown)
        confirm(admin, shown)
    elif way == "form":
        assert "was kept from" in text_of(admin.post("/prices/new", typed, follow=True))
    else:
        api.ok("POST", "/prices", typed)
    own, others = Price.objects.get(pk=find_rates(model).id), set(RATE_FIELDS) - {"provider", *typed}
    assert (own.source, own.input_per_mtok) == ("operator", 2)
    assert snapshot(own, others) == snapshot(bundled, others) and own.usd_per_search and own.long_context_threshold


def test_a_kept_rate_can_be_removed_and_a_later_row_of_the_file_starts_from_an_earlier_one(admin):
    content = "model,input,output,usd_per_search,effective_from\ngpt-5.4,1,2,none,\ngpt-5.4,3,4,,2099-01-01\n"
    confirm(admin, upload(admin, content, "/prices/import"))
    assert [row.usd_per_search for row in Price.objects.filter(source="operator")] == [None, None]


@pytest.mark.parametrize("action", ["edit", "withdraw"])
@pytest.mark.parametrize("cancel", [{}, {"cancel": "on"}])
def test_a_scheduled_price_is_pointed_out_and_can_be_cancelled_too(admin, api, clock, action, cancel):
    path = f"{admin.post('/prices/new', HOUSE).url}/{action}"
    api.ok("POST", "/prices", HOUSE | {"input_per_mtok": "5", "effective_from": str(clock.now() + timedelta(days=1))})
    opened, notice = admin.get(path), "A scheduled price of $5.00 in and $8.00 out takes over on"
    assert notice in text_of(opened)
    done = admin.post(path, fields_of(opened) | {"output_per_mtok": "9"} | cancel, follow=True)
    assert (notice in text_of(done)) == scheduled_prices("house").exists() == (not cancel)


def test_a_price_that_may_never_apply_is_questioned(admin, api):
    assert "Did you mean openai?" in api.post("/prices", HOUSE | {"provider": "open-ai"})["detail"]
    local = {"slug": "local", "protocol": "openai", "base_url": "http://127.0.0.1:9", "models": {"house": "gpt-4o"}}
    api.ok("POST", "/providers", local)
    for provider, said in {"opnai": "there is openai", "gemini": "there is google", "local": "as gpt-4o"}.items():
        assert said in text_of(admin.post("/prices/new", HOUSE | {"provider": provider}))
        assert said in text_of(upload(admin, f"model,provider,input,output\nhouse,{provider},1,2\n", "/prices/import"))
        assert said in text_of(admin.post("/prices/new", HOUSE | {"provider": provider, "meant": "on"}, follow=True))
    assert admin.post("/prices/new", HOUSE | {"provider": "OpenAI"}).status_code == 302


def test_a_start_in_the_past_is_said_to_mean_now(admin):
    said = "in the past, so the price is in force from now"
    assert said in text_of(upload(admin, "model,input,output,effective_from\nhouse,1,2,2020-01-31\n", "/prices/import"))
    assert said in text_of(admin.post("/prices/new", HOUSE | {"effective_from": "2020-01-01T00:00"}, follow=True))


@pytest.mark.parametrize("typed", ["Serp_Search", "tool:serp_search"])
def test_a_tool_is_listed_with_its_calls_until_it_is_priced_under_any_spelling(admin, api, typed):
    acme = api.tenant()
    acme.settle(acme.reserve(tool="serp_search"))
    acme.reserve(tool="serp_search")
    assert admin.get("/prices/tools").context["unpriced"] == [("serp_search", 2, 0)]
    listed = admin.post("/prices/tools", {"tool": typed, "usd_per_call": "0.01"}, follow=True).context
    assert (listed["unpriced"], listed["rows"][0][1].calls) == ([], 2)
    assert acme.reserve(tool="serp_search")["amount_usd"] == "0.01"
    api.ok("POST", "/tool-prices", {"tool": "serp_search", "usd_per_call": "0.02"})
    assert (acme.reserve(tool="SERP_search")["amount_usd"], ToolPrice.objects.count()) == ("0.02", 1)


def test_a_model_that_was_only_named_in_a_settle_is_not_shown_as_refused(admin, api):
    acme = api.tenant()
    acme.settle(acme.reserve(**model_call(model="gpt-4o")), model="house", **usage())
    page = text_of(admin.get("/prices?q=nothing"))
    assert "houseNamed only in a reply" in page and "Refused" not in page
    acme.reserve(**model_call(model="house"))
    assert "house Refused1" in text_of(admin.get("/prices?q=nothing"))
