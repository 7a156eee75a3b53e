"""The SQL that adds a batch's charges to every total that reports and new counters are read from."""

from governance.ledger.engine import sql
from tenants.models import GLOBAL

_SUMS = ("calls", "input_tokens", "output_tokens", "cached_tokens", "spent_usd", "estimated_usd")
_KEY = "scope, date, feature, model, provider, plan, key_id, granted_model"
_GIVEN = """scope text, "user" text, date date, global_date date, feature text, model text, provider text, plan text,
    key_id int8, granted_model text, calls int8, input_tokens int8, output_tokens int8, cached_tokens int8,
    spent_usd numeric, estimated_usd numeric, unconfirmed_usd numeric"""
_OF_ALL = f"SELECT '{GLOBAL}', date, feature, model, provider, plan, 0, '', {', '.join(_SUMS)} FROM charges"


def _adding(table: str, key: str, sums: tuple[str, ...], parts: str) -> str:
    """`parts` selects the key and then the sums."""
    names, summed = f"{key}, {', '.join(sums)}", ", ".join(f"sum({name})" for name in sums)
    return f"""INSERT INTO {table} AS t ({names}) SELECT {key}, {summed} FROM ({parts}) parts ({names})
        GROUP BY {key} {sql.add(key, *sums)}"""


_BY_USER = _adding(
    "ledger_usertotal", f'"user", {_KEY}', _SUMS, f'SELECT "user", {_KEY}, {", ".join(_SUMS)} FROM charges'
)
_BY_TENANT = _adding(
    "ledger_usagetotal", _KEY, _SUMS, f"SELECT {_KEY}, {', '.join(_SUMS)} FROM charges UNION ALL {_OF_ALL}"
)
_BY_MONTH = _adding(
    "ledger_monthtotal",
    "month, scope",
    ("spent_usd",),
    "SELECT date_trunc('month', date::timestamp)::date, scope, spent_usd FROM charges",
)
_SHARED = _adding(
    "ledger_sharedtotal",
    "date, feature, model",
    ("spent_usd",),
    "SELECT global_date, feature, coalesce(nullif(granted_model, ''), model), spent_usd - unconfirmed_usd FROM charges",
)
ADD_USAGE = f"""WITH charges AS (SELECT * FROM json_to_recordset($1) given ({_GIVEN})),
    by_user AS ({_BY_USER}), by_tenant AS ({_BY_TENANT}), by_month AS ({_BY_MONTH}) {_SHARED}"""
