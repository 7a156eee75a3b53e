"""Holds summed up in SQL, for `verification` and `pruning`. It shares no code with the totals that it checks."""

QUARTER = "date_bin('15 min', created_at, 'epoch')"
USAGE = ("calls", "input_tokens", "output_tokens", "cached_tokens", "spent_usd", "estimated_usd")
SUMS = (*USAGE, "unconfirmed_usd")
# What holds add to their run's own totals, once they have ended.
OF_A_RUN = """count(*) FILTER (WHERE tool IS NULL AND embedding IS NULL) AS steps,
    sum(input_tokens + output_tokens) AS tokens, sum(cost_usd) AS spent_usd"""

_AS_STORED = "date, tenant_id, feature_id, global_date"
KEYS = f'{_AS_STORED}, model, provider, plan, granted_model, prepaid, "user", key_id'


def of_holds(holds: str, *, with_open: bool = False) -> str:
    """Selects KEYS and then SUMS from `holds`, which follows FROM. `with_open` adds `holds` and `held_usd`."""
    sums = ", ".join(f"coalesce(sum({name}), 0) AS {name}" for name in (*SUMS, *("holds", "held_usd") * with_open))
    # A hold that ended before there were budgets for users and keys names neither, but its run does.
    return f"""
    SELECT {_AS_STORED}, coalesce(model, 'tool:' || tool, '') COLLATE "C" AS model,
        coalesce(provider, '') COLLATE "C" AS provider, coalesce(plan, '') COLLATE "C" AS plan,
        coalesce(granted_model, '') COLLATE "C" AS granted_model, prepaid IS TRUE AS prepaid,
        coalesce(h."user", r."user" COLLATE "C", '') AS "user", coalesce(h.key_id, r.key_id, 0) AS key_id, {sums}
    FROM (
        SELECT {_AS_STORED}, model, tool, provider, plan, granted_model, prepaid, "user", key_id, run_id,
            count(*) FILTER (WHERE state IN ('settled', 'expired')) AS calls, sum(input_tokens) AS input_tokens,
            sum(output_tokens) AS output_tokens, sum(cached_tokens) AS cached_tokens, sum(cost_usd) AS spent_usd,
            sum(cost_usd) FILTER (WHERE estimated) AS estimated_usd, sum(unconfirmed_usd) AS unconfirmed_usd,
            count(*) AS holds, sum(amount_usd) FILTER (WHERE state = 'open') AS held_usd
        FROM {holds} GROUP BY {_AS_STORED}, model, tool, provider, plan, granted_model, prepaid, "user", key_id, run_id
    ) h LEFT JOIN LATERAL (SELECT "user", key_id FROM ledger_run WHERE id = h.run_id LIMIT 1) r ON true
    GROUP BY {", ".join(str(place) for place, _ in enumerate(KEYS.split(","), 1))}"""
