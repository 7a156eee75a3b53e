from decimal import Decimal

import pytest

from governance.console.imports import cells
from governance.pricing.models import Price
from tenants.models import AuditEntry, Tenant
from tests.console.pages import confirm, text_of, upload

PRICES = "/prices/import"
CLEAN = "slug,name,daily_limit_usd,timezone\nacme,Café Ltd,1200.50,Europe/Paris\nlabs,,none,UTC\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "sep=;\nSlug;Name;Daily limit (USD);Time zone\nacme;Café Ltd;1.200,50;europe/paris\n;;;\nlabs;;None;utc\n",
        'Our tenants,,,\n\nSLUG, NAME, LIMIT, ZONE,\nacme , Café Ltd, "$1,200.50", Europe/Paris,\nlabs,,no limit\n',
        "timezone\tslug\tdaily_limit_usd\tname\nEurope/Paris\tacme\t1\u202f200,5 $\tCafé Ltd\nUTC\tlabs\tnone\t\n",
    ],
)
def test_a_file_gives_the_same_tenants_however_it_was_saved(admin, content):
    shown = upload(admin, content)
    assert not Tenant.objects.exists()
    assert "Imported 2 tenants: 2 new and 0 changed." in text_of(confirm(admin, shown))
    assert list(Tenant.objects.order_by("slug").values_list("slug", "name", "daily_limit_usd", "timezone")) == [
        ("acme", "Café Ltd", Decimal("1200.5"), "Europe/Paris"),
        ("labs", "", None, "UTC"),
    ]
    assert AuditEntry.objects.filter(action="tenant.create", actor="admin@example.com").count() == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.encode("cp1252"), "not UTF-8 text: see line 2"),
        (CLEAN.encode("utf-16"), "not UTF-8 text"),
        ("slug,limit\na,1".encode("utf-16-le"), "NUL bytes"),
        (b"", "empty"),
        ("acme,5\n", "No header was found"),
        ("slug,limit\n", "no rows"),
        ("slug,limit,daily limit\na,1,2\n", "two columns for daily_limit_usd"),
        ('slug,name,limit\na,"Open,1\nb,B,2\n', "Line 2 has a quotation mark"),
        ("slug,limit\n" + "a,1\n" * 25_001, "over 25,000 rows"),
        (b"x" * (4 * 2**20 + 1), "over 4 MB"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_an_unreadable_file_gets_a_message_that_names_the_cause(admin, content, cause):
    assert cause in text_of(upload(admin, content))


def test_errors_are_listed_by_line_and_nothing_is_imported(admin):
    shown = upload(admin, "slug,limit,zone\ngood,1\n\nblank,\nbad,€5\ngood,2\nmars,1,Mars\nsplit,1,50,UTC\n")
    notes = {line.number: " ".join(line.notes) for line in shown.context["lines"]}
    causes = {4: "needs an amount", 5: "not an amount", 6: "An earlier row", 7: "not an IANA", 8: "under no heading"}
    assert notes.keys() == causes.keys() and all(causes[number] in notes[number] for number in causes)
    confirm(admin, shown)
    assert not Tenant.objects.exists()


def test_an_update_keeps_empty_cells_and_is_shown_again_if_a_colleague_got_there_first(admin, api):
    api.tenant(limit="10", name="Acme")
    shown = upload(admin, "slug,name,limit,notes\nacme,,20,Call them\n")
    assert "10.00 → 20.00" in text_of(shown) and "would be ignored: notes" in text_of(shown)
    api.ok("PATCH", "/tenants/acme", {"daily_limit_usd": "2"})
    again = confirm(admin, shown)
    assert "nothing was imported" in text_of(again) and "2.00 → 20.00" in text_of(again)
    confirm(admin, again)
    assert Tenant.objects.values_list("name", "daily_limit_usd").get() == ("Acme", 20)


def test_prices_are_imported_with_their_dates_and_doubtful_rates_are_pointed_out(admin):
    content = "Model;Input;Output;Effective from\nhouse;1,875;7,5;\nhouse;2;0,000008;31.12.2099\n"
    shown = upload(admin, content, PRICES)
    assert "Is that meant?" in text_of(shown) and "Dec 31, 2099, 00:00 UTC" in text_of(shown)
    assert "Imported 2 prices" in text_of(confirm(admin, shown))
    now, later = Price.objects.filter(model="house").order_by("effective_from")
    assert (now.input_per_mtok, later.effective_from.year) == (Decimal("1.875"), 2099)
    assert "Nothing to import" in text_of(upload(admin, content, PRICES))


@pytest.mark.parametrize(
    ("amounts", "separator", "first"),
    [
        (["1.875"], ",", "1.875"),
        (["1.875", "2,5"], ";", "1875"),
        (["1,875", "2.5"], ",", "1875"),
        (["0,875"], ";", "0.875"),
        (["1'200.5"], ";", "1200.5"),
        (["1,00,000.00"], ",", "100000"),
        (["2,5E-03"], ";", "0.0025"),
    ],
)
def test_an_amount_is_read_by_the_files_own_decimal_mark(amounts, separator, first):
    assert cells.amount(amounts[0], cells.decimal_mark(amounts, separator)) == Decimal(first)


@pytest.mark.parametrize(("amounts", "separator"), [(["1.875"], ";"), (["1,875"], ","), (["1,875", "1.5", "1,5"], ";")])
def test_an_amount_that_could_mean_two_things_is_refused(amounts, separator):
    with pytest.raises(ValueError, match=r"could mean 1\.875 or 1875"):
        cells.amount(amounts[0], cells.decimal_mark(amounts, separator))


def test_a_date_is_read_only_where_it_has_one_meaning():
    spellings = ("2027-03-14", "14/03/2027", "3/14/2027 12:00 AM", "14.3.2027 00:00", "Mar 14, 2027")
    assert {cells.moment(text).isoformat() for text in spellings} == {"2027-03-14T00:00:00"}
    with pytest.raises(ValueError, match="could mean 2027-01-03 or 2027-03-01"):
        cells.moment("01/03/2027")
    assert cells.moment("01/03/2027", cells.day_comes_first(["14/03/2027"])).month == 3
    assert cells.moment("01/03/2027", cells.day_comes_first(["03/14/2027"])).month == 1


def test_a_row_of_totals_does_not_become_a_tenant(admin):
    assert "looks like a row of totals" in text_of(upload(admin, "slug,limit\na,1\nb,2\nTotal,3\n"))


@pytest.mark.parametrize(
    ("row", "cause"), [("a;12 50;80", "not an amount"), ("a;12;82,5", "could be one percentage or two")]
)
def test_a_gap_or_a_comma_inside_a_number_is_not_guessed_at(admin, row, cause):
    assert cause in text_of(upload(admin, f"slug;limit;alert_percents\n{row}\n"))


def test_another_letter_case_is_the_same_tenant(admin, api):
    api.tenant(limit="1")
    assert upload(admin, "slug,limit\nAcme,2\nacme,3\nlabs,1\nLabs,2\n").context["counts"]["error"] == 2
    shown = upload(admin, "slug,limit\nAcme,2\n")
    assert "This is the tenant acme" in text_of(shown)
    confirm(admin, shown)
    assert list(Tenant.objects.values_list("slug", "daily_limit_usd")) == [("acme", 2)]
