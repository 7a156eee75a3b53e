import pytest
from django.db import connection

from governance.ledger.engine.connection import SESSION
from governance.ledger.engine.statements import SQL

# With any of these, finding one row would read a whole tenant's rows, a whole day's, or the whole index.
FOR_REPORTS = {
    *("day_date", "usage_date", "user_total_date", "user_total_tenant", "user_total_user"),
    *("hold_tenant", "run_tenant", "run_state", "run_feature"),
}


@pytest.fixture
def cursor(db):
    with connection.cursor() as cursor:
        for name, value in SESSION.items():
            cursor.execute(f"SET LOCAL {name} = '{value}'")
        yield cursor


def plan_of(cursor, name):
    cursor.execute(f"PREPARE {name} (json) AS {SQL[name]}")
    cursor.execute(f"EXPLAIN (FORMAT JSON) EXECUTE {name}('[]')")
    (((explained,),),) = cursor.fetchall()
    cursor.execute(f"DEALLOCATE {name}")
    return explained["Plan"]


def report_scans(node, *, is_sorted=False):
    """Each use of a report's index, and whether its rows go straight into a sort."""
    if node.get("Index Name") in FOR_REPORTS:
        yield node["Index Name"], is_sorted
    for child in node.get("Plans", ()):
        sorts = "Sort" in node["Node Type"] or (is_sorted and node["Node Type"] == "Result")
        yield from report_scans(child, is_sorted=sorts)


def test_a_plan_made_on_empty_tables_finds_each_row_by_its_key(cursor):
    assert not [(name, scan) for name in SQL for scan in report_scans(plan_of(cursor, name))]


def test_no_statistics_could_favour_a_reports_index_since_it_would_need_a_sort(cursor):
    cursor.execute("ALTER TABLE ledger_hold DROP CONSTRAINT ledger_hold_pkey")
    cursor.execute("ALTER TABLE ledger_run DROP CONSTRAINT ledger_run_pkey CASCADE")
    cursor.execute("DROP INDEX hold_open, run_user")
    names = [name for name in SQL if "ON CONFLICT" not in SQL[name]]
    scans = [(name, *scan) for name in names for scan in report_scans(plan_of(cursor, name))]
    assert {index for _, index, _ in scans} >= {"hold_tenant", "run_tenant"}
    assert not [scan for scan in scans if not scan[-1]]
    assert SESSION["enable_sort"] == SESSION["enable_incremental_sort"] == "off"
