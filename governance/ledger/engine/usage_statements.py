"""The SQL that adds a batch's charges to every total that reports and new counters are read from."""

from governance.ledger.engine import sql
from tenants.models import GLOBAL

_SUMS = ("calls", "input_tokens", "output_tokens", "cached_tokens", "spent_usd", "estimated_usd")
_KEY = "payer, date, feature, model, provider, plan, key_id, granted_model"
_USER_KEY = _KEY.replace("payer", 'payer, "user"')
_GIVEN = """payer text, "user" text, date date, global_date date, feature text, model text, provider text, plan text,
    key_id int8, granted_model text, calls int8, input_tokens int8, output_tokens int8, cached_tokens int8,
    spent_usd numeric, estimated_usd numeric, unconfirmed_usd numeric"""
_OF_ALL = f"SELECT '{GLOBAL}', date, feature, model, provider, plan, 0, '', {', '.join(_SUMS)} FROM charges"
_BY_USER = sql.additions("ledger_usertotal", _USER_KEY, _SUMS, f"SELECT {_USER_KEY}, {', '.join(_SUMS)} FROM charges")
_BY_TENANT = sql.additions(
    "ledger_usagetotal", _KEY, _SUMS, f"SELECT {_KEY}, {', '.join(_SUMS)} FROM charges UNION ALL {_OF_ALL}"
)
_BY_MONTH = sql.additions(
    "ledger_monthtotal",
    "month, payer",
    ("spent_usd",),
    "SELECT date_trunc('month', date::timestamp)::date, payer, spent_usd FROM charges",
)
_SHARED = sql.additions(
    "ledger_sharedtotal",
    "date, feature, model",
    ("spent_usd",),
    "SELECT global_date, feature, coalesce(nullif(granted_model, ''), model), spent_usd - unconfirmed_usd FROM charges",
)
ADD_USAGE = sql.writing(
    f"charges AS (SELECT * FROM json_to_recordset($1) given ({_GIVEN}))", _BY_USER, _BY_TENANT, _BY_MONTH, _SHARED
)
