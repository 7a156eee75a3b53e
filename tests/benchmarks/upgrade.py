"""The upgrade of a database in format 1, the first release's, with ten million holds."""

import subprocess
import time
from pathlib import Path

from tests.benchmarks import big
from tests.support.postgres import SPENDBRAKE, sql

DUMP = Path(__file__).parents[1] / "upgrade/format_1.sql"
RUNS = 1_000_000
HOLDS_PER_RUN = 10

# Finished runs of 10,000 tenants with 40 users each, over 30 days, and the totals that format 1 kept of them.
_HISTORY = f"""
SET work_mem = '256MB';
INSERT INTO tenants_tenant (slug, name, timezone, daily_limit_usd, alert_percents, extra_usd, version, created_at)
SELECT 't' || n, '', 'UTC', 100, '{{{{80,100}}}}', 0, 1, now() FROM generate_series(0, 9999) n;
CREATE TEMP TABLE added AS SELECT n, (lpad(to_hex(n), 30, '0') || '00')::uuid AS id, 't' || mod(n, 10000) AS tenant_id,
    timestamptz '2020-01-01Z' + interval '30 days' * n / {{runs}} AS at FROM generate_series(1, {{runs}}) n;
INSERT INTO ledger_run (id, tenant_id, feature_id, "user", state, generation, steps, tokens, held_tokens, spent_usd,
    held_usd, started_at, claimed_at, active_at, ended_at)
SELECT id, tenant_id, 'default', 'user-' || mod(n / 10000, 40), 'finished', 1, {HOLDS_PER_RUN}, {HOLDS_PER_RUN} * 1500,
    0, {HOLDS_PER_RUN} * 0.006, 0, at, at, at, at FROM added;
INSERT INTO ledger_hold (id, tenant_id, feature_id, run_id, generation, state, date, global_date, created_at,
    expires_at, ended_at, timeout_s, amount_usd, cost_usd, model, provider, held_input_tokens, held_output_tokens,
    input_tokens, output_tokens, settle_digest)
SELECT (lpad(to_hex(n), 30, '0') || lpad(to_hex(step), 2, '0'))::uuid, tenant_id, 'default', id, 1, 'settled', at, at,
    at, at, at, 120, 0.01, 0.006, 'model-' || mod(step, 2), 'lab', 1000, 1000, 1000, 500, md5('')
FROM added, generate_series(1, {HOLDS_PER_RUN}) step ORDER BY n;
INSERT INTO ledger_usagetotal (scope, date, feature, model, provider, calls, input_tokens, output_tokens, spent_usd,
    estimated_usd)
SELECT coalesce(tenant_id, '*'), at::date, 'default', 'model-' || mod(step, 2), 'lab', count(*), count(*) * 1000,
    count(*) * 500, count(*) * 0.006, 0
FROM added, generate_series(1, {HOLDS_PER_RUN}) step GROUP BY at::date, mod(step, 2), ROLLUP (tenant_id);
INSERT INTO ledger_daytotal (scope, date, spent_usd, held_usd, alerted)
SELECT scope, date, sum(spent_usd), 0, '{{{{}}}}' FROM ledger_usagetotal WHERE date < '2021-01-01' GROUP BY 1, 2;
INSERT INTO ledger_quartertotal (starts_at, spent_usd)
SELECT date_bin('15 min', at, 'epoch'), count(*) * {HOLDS_PER_RUN} * 0.006 FROM added GROUP BY 1;
"""


def run(bench):
    runs = RUNS * bench.seconds**3 // 5**3  # A short setting only shows that it runs.
    with bench.postgres.database(migrated=False) as url:
        sql(url, DUMP.read_text())
        with big.without_indexes(url):
            sql(url, _HISTORY.format(runs=runs))
        sql(url, "VACUUM ANALYZE")
        began = time.perf_counter()
        subprocess.run([SPENDBRAKE, "prepare"], env=big.environment(url), check=True)
        bench.report(f"the upgrade of {runs * HOLDS_PER_RUN:,} holds", time.perf_counter() - began, "s")
        subprocess.run([SPENDBRAKE, "verify"], env=big.environment(url), check=True)
