import re

from django.db import connection

from governance.ledger.engine.connection import SESSION
from governance.ledger.engine.statements import SQL

# With any of these, finding one row would read a whole tenant's rows, or a whole day's.
FOR_REPORTS = {"day_date", "usage_date", "user_total_date", "user_total_tenant", "hold_tenant", "run_tenant"}


def test_a_plan_made_on_empty_tables_finds_each_row_by_its_key(db):
    with connection.cursor() as cursor:
        for name, value in SESSION.items():
            cursor.execute(f"SET LOCAL {name} = '{value}'")
        for name, statement in SQL.items():
            cursor.execute(f"PREPARE {name} (json) AS {statement}")
            cursor.execute(f"EXPLAIN EXECUTE {name}('[]')")
            plan = "\n".join(line for (line,) in cursor.fetchall())
            cursor.execute(f"DEALLOCATE {name}")
            assert not FOR_REPORTS & set(re.findall(r"using (\w+)", plan)), plan
