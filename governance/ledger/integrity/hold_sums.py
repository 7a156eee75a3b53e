"""Holds summed up in SQL, for `verification` and `pruning`. It shares no code with the totals that it checks."""

QUARTER = "date_bin('15 min', created_at, 'epoch')"
KEYS = "date, tenant_id, feature_id, global_date, model, provider"
SUMS = ("calls", "input_tokens", "output_tokens", "spent_usd", "estimated_usd")

# Selects KEYS and then SUMS from rows of ledger_hold. Group by 1 to 6.
OF_HOLDS = """
date, tenant_id, feature_id, global_date,
coalesce(model, 'tool:' || tool, '') COLLATE "C" AS model, coalesce(provider, '') COLLATE "C" AS provider,
count(*) FILTER (WHERE state IN ('settled', 'expired')) AS calls,
coalesce(sum(input_tokens), 0) AS input_tokens, coalesce(sum(output_tokens), 0) AS output_tokens,
coalesce(sum(cost_usd), 0) AS spent_usd, coalesce(sum(cost_usd) FILTER (WHERE estimated), 0) AS estimated_usd
"""
