from decimal import Decimal

import pytest
from django.utils.html import strip_tags

from governance.console.templatetags import console
from tests.support.ledger import at


@pytest.mark.parametrize(
    ("spent", "limit", "state", "percent"),
    [("7.99", "10", "", 79), ("8", "10", "warn", 80), ("9.999", "10", "warn", 99), ("25", "10", "danger", 250)],
)
def test_a_meter_gives_its_state_as_a_number_as_well_as_a_colour(spent, limit, state, percent):
    markup = console.meter(Decimal(spent), Decimal(limit))
    assert f'class="meter {state}"' in markup and f"<span>{percent}%</span>" in markup


def test_a_limit_of_zero_is_full_and_no_limit_has_no_meter():
    assert "<span>100%</span>" in console.meter(Decimal(0), Decimal(0))
    assert strip_tags(console.meter(Decimal(5), None)) == "No limit"


def test_figures_read_well_from_small_to_large():
    assert [console.money(text) for text in ("0.0004", "0", "12000", None)] == ["$0.0004", "$0.00", "$12,000.00", "–"]
    durations = [console.duration(s).replace("\N{NO-BREAK SPACE}", "~") for s in (0.25, 59.6, 3605, 7500)]
    assert durations == ["0.2~s", "1~min", "1~h", "2~h 5~min"]


def test_a_time_names_its_zone():
    moment = at("2026-06-01T23:30Z")
    assert strip_tags(console.when(moment, "Europe/Paris")) == "Jun 2, 2026, 01:30 CEST"
    assert strip_tags(console.when(moment, "Asia/Kathmandu")) == "Jun 2, 2026, 05:15 UTC+0545"
    assert 'title="2026-06-01 23:30:00 UTC">2 h ago<' in console.ago(moment, at("2026-06-02T02:00Z"))
