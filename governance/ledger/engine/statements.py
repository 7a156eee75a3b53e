"""The ledger's SQL. Each statement takes one JSON array, `$1`; one that loads returns one JSON value.

Rows are found by key alone, and `connection` forbids scans, so that a plan made while a table was empty is still right
when it holds millions.
"""

from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from governance.ledger.engine import rows
from governance.pricing import catalog

Reader = Callable[[bytes], Iterable[Any]]


def _columns(row: type[Struct], without: Iterable[str] = ()) -> list[str]:
    return [f'"{name}"' for name in row.__struct_fields__ if name not in without]


def _select(row: type[Struct], table: str, without: Iterable[str] = ()) -> str:
    return f"SELECT {', '.join(_columns(row, without))} FROM {table}"


def _scope(table: str, without: str, more: str = "") -> str:
    columns = ", ".join(_columns(rows.ScopeState, (without, "latest_day", "switch")))
    latest = f"{_select(rows.DayState, 'ledger_daytotal')} WHERE scope = s.slug ORDER BY date DESC LIMIT 1"
    return f"SELECT {columns}, (SELECT d FROM ({latest}) d) AS latest_day{more} FROM {table} s"


def _given(column: str, kind: str = "text") -> str:
    return f"{column} = ANY (ARRAY(SELECT json_array_elements_text($1)::{kind}))"


def _rows(select: str) -> str:
    return f"SELECT coalesce(json_agg(r), '[]') FROM ({select}) r"


def _load(row: Any, select: str) -> tuple[str, Reader]:
    return _rows(select), Decoder(list[row]).decode


def _flattening(lists: Any) -> Reader:
    decode = Decoder(lists).decode
    return lambda answer: chain.from_iterable(decode(answer))


_SWITCHES = f"{_select(rows.SwitchState, 'flags_switch')} WHERE engaged"
_OWN_SWITCH = f", (SELECT w FROM ({_SWITCHES} AND scope = 'tenant' AND name = s.slug) w) AS switch"
_TENANTS = _scope("tenants_tenant", "new_tenant_limit_usd", _OWN_SWITCH)
_FEATURES = _select(rows.Limits, "ledger_feature")
_RUNS = f"""SELECT {", ".join(_columns(rows.RunState, ("metadata", "streaks", "progress")))},
    streaks::json, progress::json FROM ledger_run"""
_HOLDS = _select(rows.HoldState, "ledger_hold")
_TENANT_IDS_OF_HOLDS = f"SELECT tenant_id FROM ledger_hold WHERE {_given('id', 'uuid')}"

HEAD = f"""
SELECT row_to_json(h) FROM (SELECT
    spendbrake_now() AS now,
    ({catalog.STAMP_SQL}) AS price_stamp,
    (SELECT c FROM ({_scope("tenants_ceiling", "runs_per_user_per_minute")}) c) AS ceiling,
    (SELECT json_agg(w) FROM ({_SWITCHES} AND scope < 'tenant') w) AS switches
) h"""  # "tenant" sorts after the other scopes, so the index skips any number of killed tenants.

LOADS = {
    "keys": _load(
        rows.KeyState, f"{_select(rows.KeyState, 'tenants_apikey')} WHERE {_given('digest')} AND revoked_at IS NULL"
    ),
    "tenants": _load(rows.ScopeState, f"{_TENANTS} WHERE {_given('slug')}"),
    "tenants_of_holds": _load(rows.ScopeState, f"{_TENANTS} WHERE slug = ANY (ARRAY({_TENANT_IDS_OF_HOLDS}))"),
    "tenant_switches": _load(rows.SwitchState, f"{_SWITCHES} AND scope = 'tenant' AND {_given('name')}"),
    "features": _load(rows.Limits, f"{_FEATURES} WHERE {_given('slug')}"),
    "runs": (
        f"""WITH runs AS ({_RUNS} WHERE {_given("id", "uuid")}) SELECT json_build_array(
            ({_rows("TABLE runs")}),
            ({_rows(f"{_TENANTS} WHERE slug = ANY (ARRAY(SELECT tenant_id FROM runs))")}),
            ({_rows(f"{_FEATURES} WHERE slug = ANY (ARRAY(SELECT feature_id FROM runs))")}))""",
        _flattening(tuple[list[rows.RunState], list[rows.ScopeState], list[rows.Limits]]),
    ),
    "runs_by_idempotency": _load(rows.RunState, f"{_RUNS} WHERE {_given('idempotency_id', 'uuid')}"),
    "runs_by_agent_key": _load(rows.RunState, f"{_RUNS} WHERE {_given('agent_key_id', 'int8')} AND ended_at IS NULL"),
    "glimpses": _load(rows.Glimpse, f"{_select(rows.Glimpse, 'ledger_run')} WHERE {_given('id', 'uuid')}"),
    "holds": _load(rows.HoldState, f"{_HOLDS} WHERE {_given('id', 'uuid')}"),
    "holds_by_idempotency": _load(rows.HoldState, f"{_HOLDS} WHERE {_given('idempotency_id', 'uuid')}"),
    "days": _load(
        rows.DayState,
        f"""SELECT d.* FROM json_array_elements($1) k, LATERAL (
            {_select(rows.DayState, "ledger_daytotal")} WHERE scope = k->>0 AND date = (k->>1)::date LIMIT 1) d""",
    ),
    # A key is the tenant, a space and the user.
    "starts": _load(
        rows.RecentStarts,
        """SELECT key, ARRAY(
            SELECT started_at FROM ledger_run
            WHERE tenant_id = split_part(key, ' ', 1) AND "user" = substr(key, strpos(key, ' ') + 1)
              AND started_at > (SELECT spendbrake_now()) - interval '1 minute' ORDER BY started_at
        ) AS times FROM json_array_elements_text($1) key""",
    ),
}


def _insert(table: str, columns: Iterable[str]) -> str:
    names = ", ".join(columns)
    return f"INSERT INTO {table} AS t ({names}) SELECT {names} FROM json_populate_recordset(NULL::{table}, $1)"


def _save(table: str, row: type[Struct], key: str, fixed: Iterable[str] = ()) -> str:
    changing = ", ".join(f"{name} = excluded.{name}" for name in _columns(row, [*key.split(", "), *fixed]))
    return f"{_insert(table, _columns(row))} ON CONFLICT ({key}) DO UPDATE SET {changing}"


def _update(table: str, columns: Iterable[str]) -> str:
    changing = ", ".join(f"{name} = given.{name}" for name in columns if name != "id")
    return (
        f"UPDATE {table} t SET {changing} FROM json_populate_recordset(NULL::{table}, $1) given WHERE t.id = given.id"
    )


def _add(key: str, *columns: str) -> str:
    return f"ON CONFLICT ({key}) DO UPDATE SET " + ", ".join(f"{c} = t.{c} + excluded.{c}" for c in columns)


_TUPLES = "FROM json_array_elements($1) k"
_USAGE_SUMS = ("calls", "input_tokens", "output_tokens", "spent_usd", "estimated_usd")
_NEW_TENANT = "slug name timezone daily_limit_usd alert_percents extra_usd runs_per_user_per_minute version created_at"

# An agent that invents model names must not flood the channels. The prices page still lists them all.
MAX_UNPRICED_ALERTS = 20
_UNPRICED_LATELY = f"""SELECT count(*) FROM (SELECT FROM ledger_unpricedmodel
    WHERE asked_at > (SELECT spendbrake_now()) - interval '1 hour' LIMIT {MAX_UNPRICED_ALERTS}) lately"""

# The busiest updates are sent only the columns that they can change.
_HELD_BY_A_RUN = ("id", "steps", "held_tokens", "held_usd", "active_at", "progress")
CHANGING = {
    "count_runs": _HELD_BY_A_RUN,
    "charge_runs": (*_HELD_BY_A_RUN, "tokens", "spent_usd", "streaks", "trips_at"),
    "save_holds": (
        *("id", "state", "due_at", "ended_at", "cost_usd", "estimated", "model", "price_id"),
        *("input_tokens", "output_tokens", "unreported", "failed", "note", "settle_digest"),
    ),
}

STORES = {
    "add_holds": _insert("ledger_hold", _columns(rows.HoldState)),
    "save_holds": _update("ledger_hold", CHANGING["save_holds"]),
    "count_runs": _update("ledger_run", CHANGING["count_runs"]),
    "charge_runs": _update("ledger_run", CHANGING["charge_runs"]),
    "save_runs": _save("ledger_run", rows.RunState, "id", fixed=["metadata"]),
    "save_days": _save("ledger_daytotal", rows.DayState, "scope, date"),
    "add_usage": f"""{_insert("ledger_usagetotal", _columns(rows.UsageChange))}
        {_add("scope, date, feature, model, provider", *_USAGE_SUMS)}""",
    "add_quarters": f"""INSERT INTO ledger_quartertotal AS t (starts_at, spent_usd)
        SELECT to_timestamp((k->>0)::int8), (k->>1)::numeric {_TUPLES} {_add("starts_at", "spent_usd")}""",
    "add_refusals": f"""INSERT INTO ledger_refusaltotal AS t (scope, date, reason, count)
        SELECT k->>0, (k->>1)::date, k->>2, (k->>3)::int8 {_TUPLES} {_add("scope, date, reason", "count")}""",
    "add_stops": _insert("ledger_stop", ["at", "date", "reason", "run_id", "tenant_id", "feature_id"]),
    "add_unpriced": f"""INSERT INTO ledger_unpricedmodel AS t (model, count, asked_at)
        SELECT k->>0, (k->>1)::int8, spendbrake_now() {_TUPLES}
        {_add("model", "count")}, asked_at = excluded.asked_at""",
    "add_events": _insert("ledger_runevent", ["run_id", "at", "kind", "data"]),
    "add_corrections": _insert(
        "ledger_correction", ["hold_id", "at", "before_state", "before_usd", "after_usd", "actor", "reason"]
    ),
    "add_alerts": _insert("ledger_alert", ["kind", "tenant_id", "run_id", "data", "once", "created_at"])
    + f" WHERE kind <> 'unpriced_model' OR ({_UNPRICED_LATELY}) < {MAX_UNPRICED_ALERTS} ON CONFLICT (once) DO NOTHING",
    "add_audit": _insert(
        "tenants_auditentry", ["at", "actor", "action", "target", "tenant", "reason", "before", "after"]
    ),
    "add_tenants": _insert("tenants_tenant", _NEW_TENANT.split()),
}

SQL = {"head": HEAD, "prices": catalog.LOAD_SQL, **{name: load[0] for name, load in LOADS.items()}, **STORES}
