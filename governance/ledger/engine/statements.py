"""The ledger's SQL. Each statement takes one JSON array, `$1`; one that loads returns one JSON value.

Rows are found by key alone, and `connection` forbids scans, so that a plan made while a table was empty is still right
when it holds millions. Holds and runs also have indexes for reports. So a statement asks for those rows in the order
of the index that it means, which no other can give without a sort.
"""

from governance.ledger.engine import budget_statements, refusal_statements, rows, sql, updates, usage_statements
from governance.pricing import catalog

_SWITCHES = f"{sql.select(rows.SwitchState, 'flags_switch')} WHERE engaged"
_OWN_SWITCH = f"(SELECT w FROM ({_SWITCHES} AND scope = 'tenant' AND name = s.slug) w) AS switch"
_TENANTS = f"""SELECT {", ".join(sql.columns(rows.PayerState, ("new_tenant_limit_usd", "switch")))}, {_OWN_SWITCH}
    FROM tenants_tenant s"""
_OF_TENANTS_ONLY = ("plan_id", "allowed_models", "runs_per_user_per_minute", "archived", "switch")
_FEATURES = sql.select(rows.Limits, "ledger_feature")
_RUNS = f"""SELECT {", ".join(sql.columns(rows.RunState, ("metadata", "streaks", "progress")))},
    streaks::json, progress::json FROM ledger_run"""
_HOLDS = sql.select(rows.HoldState, "ledger_hold")
_TENANT_IDS_OF_HOLDS = sql.by_id("SELECT tenant_id FROM ledger_hold")
_TENANT_IDS_OF_KEYS = f"SELECT tenant_id FROM tenants_apikey WHERE {sql.given('digest')}"

HEAD = f"""
SELECT row_to_json(h) FROM (SELECT
    spendbrake_now() AS now,
    ({catalog.STAMP_SQL}) AS price_stamp,
    (SELECT c FROM ({sql.select(rows.PayerState, "tenants_ceiling", _OF_TENANTS_ONLY)}) c) AS ceiling,
    (SELECT i FROM ({budget_statements.INSTALLATION}) i) AS installation,
    (SELECT json_agg(w) FROM ({_SWITCHES} AND scope < 'tenant') w) AS switches
) h"""  # "tenant" sorts after the other scopes, so the index skips any number of killed tenants.

LOADS = {
    **budget_statements.LOADS,
    "keys": sql.load(
        rows.KeyState,
        f"{sql.select(rows.KeyState, 'tenants_apikey')} WHERE {sql.given('digest')} AND revoked_at IS NULL",
    ),
    "tenants": sql.load(rows.PayerState, f"{_TENANTS} WHERE {sql.given('slug')}"),
    "tenants_in_any_case": sql.load(rows.PayerState, f"{_TENANTS} WHERE {sql.given('lower(slug)')}"),
    "tenants_of_holds": sql.load(rows.PayerState, f"{_TENANTS} WHERE slug = ANY (ARRAY({_TENANT_IDS_OF_HOLDS}))"),
    "tenants_of_keys": sql.load(rows.PayerState, f"{_TENANTS} WHERE slug = ANY (ARRAY({_TENANT_IDS_OF_KEYS}))"),
    "features": sql.load(rows.Limits, f"{_FEATURES} WHERE {sql.given('slug')}"),
    "runs": (
        f"""WITH runs AS ({sql.by_id(_RUNS)}) SELECT json_build_array(
            ({sql.rows("TABLE runs")}),
            ({sql.rows(f"{_TENANTS} WHERE slug = ANY (ARRAY(SELECT tenant_id FROM runs))")}),
            ({sql.rows(f"{_FEATURES} WHERE slug = ANY (ARRAY(SELECT feature_id FROM runs))")}))""",
        sql.flattening(tuple[list[rows.RunState], list[rows.PayerState], list[rows.Limits]]),
    ),
    "runs_by_idempotency": sql.load(rows.RunState, f"{_RUNS} WHERE {sql.given('idempotency_id', 'uuid')}"),
    "runs_by_agent_key": sql.load(
        rows.RunState, f"{_RUNS} WHERE {sql.given('agent_key_id', 'int8')} AND ended_at IS NULL"
    ),
    "runs_by_session": sql.load(rows.RunState, f"{_RUNS} WHERE {sql.given('session_id', 'uuid')} AND ended_at IS NULL"),
    "glimpses": sql.load(rows.Glimpse, sql.by_id(sql.select(rows.Glimpse, "ledger_run"))),
    "holds": sql.load(rows.HoldState, sql.by_id(_HOLDS)),
    "holds_by_idempotency": sql.load(rows.HoldState, f"{_HOLDS} WHERE {sql.given('idempotency_id', 'uuid')}"),
    # A key is the tenant, a space and the user.
    "starts": sql.load(
        rows.RecentStarts,
        """SELECT key, ARRAY(
            SELECT started_at FROM ledger_run
            WHERE tenant_id = split_part(key, ' ', 1) AND "user" = substr(key, strpos(key, ' ') + 1)
              AND started_at > (SELECT spendbrake_now()) - interval '1 minute' ORDER BY started_at
        ) AS times FROM json_array_elements_text($1) key""",
    ),
}


_TUPLES = "FROM json_array_elements($1) k"
_QUARTERS = f"SELECT to_timestamp((k->>0)::int8), (k->>1)::numeric {_TUPLES}"
_REFUSALS = f"SELECT k->>0, (k->>1)::date, k->>2, (k->>3)::int8 {_TUPLES}"
_NEW_TENANT = "slug name timezone alert_percents extra_usd runs_per_user_per_minute version created_at"

STORES = {
    **budget_statements.STORES,
    "add_holds": sql.insert("ledger_hold", sql.columns(rows.HoldState)),
    **{update.name: update.sql for update in (*updates.OF_HOLDS, *updates.OF_RUNS)},
    "save_runs": sql.save("ledger_run", rows.RunState, "id", fixed=["metadata"]),
    "add_usage": usage_statements.ADD_USAGE,
    "add_quarters": sql.writing(sql.additions("ledger_quartertotal", "starts_at", ["spent_usd"], _QUARTERS)),
    "add_refusals": sql.writing(sql.additions("ledger_refusaltotal", "payer, date, reason", ["count"], _REFUSALS)),
    "add_stops": sql.insert("ledger_stop", ["at", "date", "reason", "run_id", "tenant_id", "feature_id"]),
    "add_unpriced": refusal_statements.ADD_UNPRICED,
    "count_events": refusal_statements.COUNT_EVENTS,
    "add_events": sql.insert("ledger_runevent", ["run_id", "at", "kind", "data"]),
    "add_corrections": sql.insert(
        "ledger_correction", ["hold_id", "at", "before_state", "before_usd", "after_usd", "actor", "reason"]
    ),
    "add_alerts": sql.insert("ledger_alert", ["kind", "tenant_id", "run_id", "data", "once", "created_at"])
    + " ON CONFLICT (once) DO NOTHING",
    "add_audit": sql.insert(
        "tenants_auditentry", ["at", "actor", "action", "target", "tenant", "reason", "before", "after"]
    ),
    "add_tenants": sql.insert("tenants_tenant", _NEW_TENANT.split()),
}

SQL = {"head": HEAD, "prices": catalog.LOAD_SQL, **{name: load[0] for name, load in LOADS.items()}, **STORES}
