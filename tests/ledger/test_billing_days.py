from datetime import timedelta

import pytest

from tests.support.ledger import at


def test_tokyos_day_resets_at_its_own_midnight_with_no_job_running(admin, clock):
    clock.set(at("2026-06-09T23:00Z"))
    acme = admin.tenant(limit="1", timezone="Asia/Tokyo")
    acme.spend("1")
    for moment, outcome in [
        ("2026-06-10T00:00:01Z", "tenant_daily_limit"),
        ("2026-06-10T14:59:59Z", "tenant_daily_limit"),
        ("2026-06-10T15:00:00Z", 201),
    ]:
        clock.set(at(moment))
        assert acme.reserve(usd="0.01").outcome == outcome


@pytest.mark.parametrize(
    ("zone", "date", "start", "hours"),
    [
        ("America/New_York", "2026-11-01", "2026-11-01T04:00Z", 25),
        ("America/Santiago", "2026-09-06", "2026-09-06T04:00Z", 23),
    ],
)
def test_a_day_on_which_the_clocks_change_is_as_long_as_it_really_is(admin, clock, zone, date, start, hours):
    admin.tenant(timezone=zone)
    clock.set(at(start) - timedelta(seconds=1))
    assert at(admin.get("/tenants/acme")["today"]["resets_at"]) == at(start)
    clock.set(at(start))
    today = admin.get("/tenants/acme")["today"]
    assert (today["date"], at(today["resets_at"]) - at(start)) == (date, timedelta(hours=hours))


def test_a_hold_belongs_to_the_day_of_its_grant(admin, clock):
    acme = admin.tenant(limit="1")
    clock.set(at("2026-06-01T23:59:50Z"))
    hold = acme.reserve(usd="0.50")
    clock.set(at("2026-06-02T00:00:20Z"))
    acme.release(acme.reserve(usd="1"))
    acme.settle(hold, usd="0.10")
    assert admin.days() == {"2026-06-02": "0.00", "2026-06-01": "0.10"}
    assert admin.today() == admin.today(None) == ("0.00", "0.00")


def test_reports_and_exports_use_the_tenants_own_dates(admin, clock):
    acme = admin.tenant(timezone="Asia/Kolkata")
    for moment, usd in [("2026-06-01T18:29Z", "1"), ("2026-06-01T18:31Z", "2")]:
        clock.set(at(moment))
        acme.spend(usd)
    assert admin.days() == {"2026-06-02": "2.00", "2026-06-01": "1.00"}
    export = admin.client.get("/api/v1/usage?group_by=day&format=csv", headers={"Authorization": f"Bearer {admin.key}"})
    lines = b"".join(export.streaming_content).decode().splitlines()
    assert lines[1:] == ["2026-06-02,1,0,0,0,2.00,0.00,0", "2026-06-01,1,0,0,0,1.00,0.00,0"]


@pytest.mark.parametrize(
    ("zone", "resets_at", "next_date"),
    [
        ("Pacific/Kiritimati", "2026-06-02T00:00:00Z", "2026-06-02"),  # It is already tomorrow there.
        ("Pacific/Pago_Pago", "2026-06-02T11:00:00Z", "2026-06-02"),  # There, today lasts longer.
    ],
)
def test_changing_zone_neither_refills_the_day_nor_opens_a_date_twice(admin, clock, zone, resets_at, next_date):
    acme = admin.tenant(limit="1")
    acme.spend("1")
    today = admin.ok("PATCH", "/tenants/acme", {"timezone": zone})["today"]
    assert (today["date"], today["spent_usd"], today["resets_at"]) == ("2026-06-01", "1.00", resets_at)
    clock.set(at(resets_at) - timedelta(seconds=1))
    assert acme.reserve(usd="0.01").outcome == "tenant_daily_limit"
    clock.set(at(resets_at))
    acme.spend("0.25")
    assert admin.days() == {next_date: "0.25", "2026-06-01": "1.00"}


def test_the_ceiling_has_a_zone_of_its_own(admin, clock):
    acme = admin.tenant()
    admin.ok("PATCH", "/global", {"timezone": "America/Los_Angeles", "daily_limit_usd": "1"})
    acme.spend("1")
    clock.set(at("2026-06-02T06:59:59Z"))
    assert acme.reserve(usd="0.01").outcome == "global_daily_limit"
    clock.advance(1)
    assert acme.reserve(usd="0.01").outcome == 201
