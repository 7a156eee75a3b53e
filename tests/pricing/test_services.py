import re
from datetime import timedelta
from decimal import Decimal as D

import pytest
from django.urls import URLResolver, get_resolver

from governance.pricing import providers, selectors, services
from governance.pricing.cost import Ask, worst_case
from governance.pricing.models import Price, Provider, ToolPrice
from governance.pricing.selectors import find_rates
from governance.pricing.validation import RESERVED_SLUGS
from tenants import vault
from tenants.errors import Problem
from tenants.models import AuditEntry
from tests.pricing.rows import O, add

pytestmark = pytest.mark.django_db

PROVIDER = {"slug": "local", "protocol": "openai", "base_url": "http://127.0.0.1:1/v1/", "api_key": "sk-secret"}


def revise(price_id, **values):
    return services.revise_price(actor="tester", price_id=price_id, values=values)


def withdraw(price):
    services.withdraw_price(actor="tester", price_id=price.id)


def test_a_price_dated_in_the_past_starts_now(clock):
    before = clock.now()
    assert add(effective_from="2020-01-01").effective_from >= before


def test_each_edit_is_a_new_audited_row_that_keeps_the_earlier_edits():
    first = add()
    revise(first.id, input_per_mtok=0.1)
    last = revise(first.id, output_per_mtok="9")
    assert (last.input_per_mtok, last.output_per_mtok, find_rates("test-model").id) == (D("0.1"), 9, last.id)
    assert [row.input_per_mtok for row in selectors.history(None, "test-model")] == [D("0.1"), D("0.1"), 2]
    entry = AuditEntry.objects.latest("id")
    assert (entry.before["output_per_mtok"], entry.after["output_per_mtok"]) == ("8.00", "9.00")


def test_revising_a_bundled_row_keeps_its_other_rates_and_withdrawing_restores_it():
    bundled = find_rates("gemini-2.5-flash")
    override, audio = revise(bundled.id, output_per_mtok="5"), Ask(1000, 0, audio=True)
    assert worst_case(find_rates("gemini-2.5-flash"), audio) == worst_case(bundled, audio)
    listed = selectors.current_prices("Google gemini-2.5-flash").filter(model="gemini-2.5-flash")
    assert list(listed) == [override]
    withdraw(override)
    assert find_rates("gemini-2.5-flash").id == bundled.id
    for ended in (override, bundled):
        with pytest.raises(Problem) as refusal:
            withdraw(ended)
        assert refusal.value.code == "conflict"


def test_withdrawing_a_price_does_not_revive_the_one_before():
    add()
    withdraw(add(input_per_mtok=1))
    assert find_rates("test-model") is None
    assert not selectors.current_prices("test-model")


def test_a_scheduled_price_can_be_moved_or_cancelled(clock):
    current, start = add(), clock.now()
    moved = revise(add(effective_from=start + timedelta(days=1)).id, effective_from=start + timedelta(days=2))
    assert list(selectors.scheduled_prices("test-model")) == [moved]
    withdraw(moved)
    clock.set(start + timedelta(days=3))
    assert find_rates("test-model").id == current.id


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("input_per_mtok", value) for value in (-1, "NaN", float("inf"), "1e99", "1e-13", None, "", True, [], "x")),
        *(("model", value) for value in ("", " ", None, 5, "a\0", "x" * 201)),
        *(("tier_multipliers", value) for value in ([], {"a": "NaN"}, {"a": -1}, {"a\0": 1}, {"default": 2})),
        *(("effective_from", value) for value in ("soon", 5, "9999-12-31")),
        ("provider", "a b"),
        ("usd_per_search", 10**6),
        ("long_context_threshold", "Infinity"),
        ("source", "bundled"),
    ],
)
def test_a_bad_price_is_refused_by_field(field, value):
    with pytest.raises(Problem) as refusal:
        add(**{field: value})
    assert list(refusal.value.extra["errors"]) == [field]
    assert not Price.objects.filter(source="operator").exists()


def test_long_context_rates_need_their_threshold():
    with pytest.raises(Problem, match="long_context_threshold"):
        add(long_input_per_mtok=4)


def test_only_a_rate_far_above_any_real_one_is_questioned():
    assert [services.implausibly_high(rate) for rate in (None, D(600), D(2_000_000))] == [False, False, True]


def test_an_import_is_all_or_nothing_and_can_be_repeated():
    rows = [{"model": f"m{number}", **O, "tier_multipliers": {"priority": 2}} for number in range(3)]
    plans = services.import_prices(actor="tester", rows=[*rows, rows[0], {"model": "bare"}])
    assert [isinstance(plan, Problem) for plan in plans] == [False, False, False, True, True]
    assert find_rates("m0") is None
    for _ in range(2):
        services.import_prices(actor="tester", rows=rows)
    assert Price.objects.filter(source="operator").count() == AuditEntry.objects.filter(action="price.set").count() == 3
    assert worst_case(find_rates("m2"), Ask(1000, 500, tier="priority")) == D("0.012")


def test_a_tool_price_is_set_replaced_and_deleted():
    for usd in ("0.01", "0.02"):
        services.set_tool_price(actor="tester", tool="search", usd_per_call=usd)
    with pytest.raises(Problem, match="usd_per_call"):
        services.set_tool_price(actor="tester", tool="search", usd_per_call=-1)
    assert ToolPrice.objects.get().usd_per_call == D("0.02")
    services.delete_tool_price(actor="tester", tool="search")
    with pytest.raises(Problem, match="no price"):
        services.delete_tool_price(actor="tester", tool="search")


def test_a_providers_key_is_sealed_unlogged_and_not_sent_to_another_host():
    def update(**values):
        return providers.update_provider(actor="tester", slug="local", values=values)

    assert "secret" not in providers.create_provider(actor="tester", values=PROVIDER).sealed_key
    assert vault.decrypt(update(base_url="http://127.0.0.1:1/v2", api_key="").sealed_key) == "sk-secret"
    with pytest.raises(Problem, match="key again"):
        update(base_url="http://127.0.0.1:2/v2")
    assert vault.decrypt(update(base_url="http://127.0.0.1:2/v2", api_key="secret-2").sealed_key) == "secret-2"
    providers.delete_provider(actor="tester", slug="local")
    entries = AuditEntry.objects.filter(target="local").values()
    assert len(entries) == 4
    assert "secret" not in str(list(entries))


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("slug", value) for value in ("api", "tenants", "Local", "a/b", None)),
        *(("base_url", value) for value in ("ftp://a", "http://u:p@a", "http://a?k=1", "http://a:x", "http://[", "a")),
        ("protocol", "vertex"),
        *(("kind", value) for value in ("open-router", 3)),
        *(("discount_percent", value) for value in (-1, 101, "a", "NaN", "1.00001", True)),
        *(("models", value) for value in ([], {"a": 1}, {"a": ""}, {"a": "b", "A": "c"}, {"a\0": "b"})),
        *(("headers", value) for value in ({"a b": "c"}, {"Host": "c"}, {"a": "b\r\nc: d"}, {"a": ""}, "a")),
        ("free", "no"),
        ("api_key", "a\r\nb"),
    ],
)
def test_a_bad_provider_is_refused_by_field(field, value):
    with pytest.raises(Problem) as refusal:
        providers.create_provider(actor="tester", values=PROVIDER | {field: value})
    assert list(refusal.value.extra["errors"]) == [field]
    assert not Provider.objects.exists()


def routes(patterns, prefix=""):
    for entry in patterns:
        route = f"{prefix}{entry.pattern}"
        yield from routes(entry.url_patterns, route) if isinstance(entry, URLResolver) else [route]


def test_the_reserved_slugs_are_those_under_which_a_provider_would_hide_a_path_of_ours():
    paths = [route.split("/") for route in routes(get_resolver().url_patterns)]
    hidden = {parts[0] for parts in paths if len(parts) > 2 and re.match(r"v1\Z|<(?!int:|uuid:)", parts[1])}
    assert hidden | {"static"} == RESERVED_SLUGS
