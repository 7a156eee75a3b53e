-- Copies the library of shapes across tenants and days, then adds up every total. See history.py.
SET LOCAL work_mem = '512MB';
SELECT setseed(0.42);

-- A version 7 UUID, as ledger/ids.py makes them. `noise` is 15 hex digits.
CREATE FUNCTION pg_temp.id_at(ms bigint, noise text) RETURNS uuid LANGUAGE sql IMMUTABLE
AS $$ SELECT (lpad(to_hex(ms), 12, '0') || '70008' || noise)::uuid $$;
CREATE FUNCTION pg_temp.ms(ms bigint) RETURNS interval LANGUAGE sql IMMUTABLE AS $$ SELECT ms * interval '1 ms' $$;
CREATE FUNCTION pg_temp.tidy(usd numeric) RETURNS numeric LANGUAGE sql IMMUTABLE
AS $$ SELECT CASE WHEN usd < 10 THEN ceil(usd) WHEN usd < 100 THEN ceil(usd / 5) * 5 ELSE ceil(usd / 50) * 50 END $$;

-- The library. A shape's times count from the epoch.
CREATE TEMP TABLE library ON COMMIT DROP AS SELECT * FROM jsonb_to_recordset(%(shapes)s::jsonb)
    AS (n int, pool text, length_ms bigint, run jsonb, holds jsonb, events jsonb, checkpoint text);
CREATE TEMP TABLE shape ON COMMIT DROP AS
SELECT n, pool, length_ms, checkpoint, r.* FROM library, jsonb_populate_record(NULL::ledger_run, run - 'id') r;
CREATE TEMP TABLE shape_hold ON COMMIT DROP AS SELECT n, h.* FROM library, jsonb_to_recordset(holds) AS h (
    start_ms bigint, end_ms bigint, generation int, amount_usd numeric(32, 12), cost_usd numeric(32, 12), estimated bool,
    model text, provider text, price_id bigint, held_output_tokens bigint, input_tokens bigint, output_tokens bigint,
    tool text, repeats int, step_before jsonb, note text);
CREATE TEMP TABLE shape_event ON COMMIT DROP AS SELECT n, e.*
FROM library, ROWS FROM (jsonb_to_recordset(events) AS (at_ms bigint, kind text, data jsonb))
    WITH ORDINALITY e (at_ms, kind, data, position);

CREATE TEMP TABLE company ON COMMIT DROP AS
WITH named AS (
    SELECT * FROM jsonb_to_recordset(%(cast)s::jsonb)
        AS (n int, slug text, name text, zone text, pressed numeric, on_plan text, prepaid bool))
SELECT i AS n, CASE WHEN i = n THEN slug ELSE slug || '-' || i END COLLATE "C" AS slug,
    CASE WHEN i = n THEN name ELSE name || ' ' || i END AS name, CASE WHEN i = n THEN pressed END AS pressed,
    on_plan, prepaid, zone, (%(now)s AT TIME ZONE zone)::date AS today
FROM generate_series(0, %(tenants)s - 1) i JOIN named ON n = mod(i, (SELECT count(*) FROM named));
ANALYZE shape, shape_hold, shape_event, company;

-- Who runs which shape, and about when. A few tenants do most of the work, mostly by day.
CREATE TEMP TABLE draft ON COMMIT DROP AS
WITH drawn AS MATERIALIZED (
    SELECT pool, floor(%(tenants)s * random() ^ 1.7)::int AS company, members[1 + floor(random() * cardinality(members))] AS shape,
        (%(days_ago)s::int[])[1 + floor(random() * cardinality(%(days_ago)s::int[]))] AS days_ago,
        interval '1 hour' * CASE WHEN random() < 0.2 THEN 24 * random() ELSE 5 + 8.5 * (random() + random()) END AS hour
    FROM (SELECT pool, array_agg(n) AS members FROM shape GROUP BY pool) pools, generate_series(1, CASE pool
        WHEN 'waiting' THEN %(waiting)s WHEN 'live' THEN %(live)s ELSE %(runs)s - %(waiting)s - %(live)s END))
SELECT company, shape, CASE
    WHEN pool = 'live' THEN %(now)s - interval '1 min' * random()
    WHEN pool = 'waiting' THEN %(now)s - interval '5 hours' * random()
    WHEN at > %(now)s THEN at - interval '7 days' * (1 + floor(4 * random())) ELSE at END AS at
FROM drawn JOIN company ON company.n = drawn.company, LATERAL (SELECT (today - days_ago + hour) AT TIME ZONE zone AS at) t;
ANALYZE draft;

-- No tenant's day crosses its limit: each run is over by now and by its tenant's midnight, and limits follow from days.
CREATE TEMP TABLE dated ON COMMIT DROP AS
SELECT company, shape, date, spent_usd, pool,
    least(begun, (date + 1)::timestamp AT TIME ZONE zone - pg_temp.ms(length_ms + 1000)) AS at
FROM draft JOIN company c ON c.n = company JOIN shape s ON s.n = shape,
    LATERAL (SELECT least(at, %(now)s - pg_temp.ms(length_ms + 1000)) AS begun) b,
    LATERAL (SELECT (begun AT TIME ZONE zone)::date AS date) d;
INSERT INTO tenants_tenant (slug, name, timezone, alert_percents, extra_usd, version, runs_per_user_per_minute, created_at)
SELECT slug, name, zone, '{80,100}', 0, 1, 10, %(now)s - interval '33 days' + n * interval '7 s' FROM company;
CREATE TEMP TABLE daily_limit ON COMMIT DROP AS SELECT slug, pg_temp.tidy(greatest(max(usd), 1) * 1.05) AS daily_limit_usd
FROM company LEFT JOIN (SELECT company, sum(spent_usd) AS usd FROM dated GROUP BY company, date) days ON company = n
GROUP BY slug;
{ADD_DAILY_LIMITS};

-- A pressed tenant has had a rush of research since the morning, up to its share of the limit.
DELETE FROM dated USING company WHERE n = company AND pressed IS NOT NULL AND date = today AND pool = 'past';
WITH pressed AS MATERIALIZED (
    SELECT n AS company, today, pressed * daily_limit_usd
        - (SELECT coalesce(sum(spent_usd), 0) FROM dated WHERE company = n AND date = today) AS room
    FROM company JOIN daily_limit USING (slug) WHERE pressed IS NOT NULL),
rush AS (
    SELECT company, n, today, room, spent_usd, sum(spent_usd) OVER (PARTITION BY company ORDER BY lap, n) AS so_far
    FROM pressed, shape, generate_series(1, 5) lap WHERE pool = 'past' AND feature_id = 'research-agent' AND stop IS NULL)
INSERT INTO dated
SELECT company, n, today, spent_usd, 'past', %(now)s - interval '5 min' - interval '8 hours' * (1 - so_far / room)::float
FROM rush WHERE so_far <= room;

CREATE TEMP TABLE plan ON COMMIT DROP AS
SELECT pg_temp.id_at(ms, noise) AS id, slug AS tenant_id, feature_id, shape AS n, date, ms, noise, at,
    on_plan, nullif(prepaid, false) AS prepaid,
    'user-' || 1000 + mod(abs(hashtext(slug)), 8000) + mod(ms, %(users)s) AS "user"
FROM (
    SELECT company, shape, date, date_trunc('milliseconds', at) AS at, floor(date_part('epoch', at) * 1000)::bigint AS ms,
        left(md5(random()::text), 15) AS noise FROM dated
) d JOIN company c ON c.n = company JOIN shape s ON s.n = shape ORDER BY ms;
ANALYZE plan;

-- Hash joins keep the plan's order, so rows lie in the order of time, as they would in life.
SET LOCAL enable_mergejoin = off;
INSERT INTO ledger_run (id, tenant_id, feature_id, "user", state, generation, decided, steps, tokens, held_tokens,
    spent_usd, held_usd, started_at, claimed_at, active_at, stopped_at, ended_at, stop_reason, stop, refused_call, observed)
SELECT p.id, p.tenant_id, p.feature_id, p."user", state,
    generation, decided, steps, tokens, 0, spent_usd, 0, at, at + (claimed_at - started_at), at + (active_at - started_at),
    at + (stopped_at - started_at), at + (ended_at - started_at), stop_reason, stop, refused_call, observed
FROM plan p JOIN shape USING (n);

INSERT INTO ledger_hold (id, tenant_id, feature_id, "user", run_id, generation, state, date, global_date, created_at, expires_at,
    ended_at, timeout_s, amount_usd, cost_usd, estimated, unreported, model, provider, price_id, held_input_tokens, held_output_tokens,
    input_tokens, output_tokens, tool, repeats, step_before, note, plan, prepaid)
SELECT pg_temp.id_at(ms + start_ms, noise), tenant_id, feature_id, "user", id, generation, 'settled', date,
    date 'epoch' + ((ms + start_ms) / 86400000)::int, at + pg_temp.ms(start_ms), at + pg_temp.ms(start_ms + 150000),
    at + pg_temp.ms(end_ms), 120, amount_usd, cost_usd, estimated, estimated, model, provider, price_id, input_tokens,
    held_output_tokens, input_tokens, output_tokens, tool, repeats, step_before, note, on_plan, prepaid
FROM plan JOIN shape_hold USING (n);

INSERT INTO ledger_runevent (run_id, at, kind, data)
SELECT id, at + pg_temp.ms(at_ms), kind, data FROM plan JOIN shape_event USING (n) ORDER BY 2, position;
INSERT INTO ledger_checkpoint (run_id, data, saved_at)
SELECT p.id, convert_to(checkpoint, 'UTF8'), at + (stopped_at - started_at)
FROM plan p JOIN shape USING (n) WHERE checkpoint IS NOT NULL;

-- The totals. Summing each shape first spares a pass over every hold.
CREATE TEMP TABLE shape_sum ON COMMIT DROP AS
SELECT n, coalesce(model, 'tool:' || tool, '') AS model, coalesce(provider, '') AS provider, count(*) AS calls,
    coalesce(sum(input_tokens), 0) AS input_tokens, coalesce(sum(output_tokens), 0) AS output_tokens,
    sum(cost_usd) AS spent_usd, coalesce(sum(cost_usd) FILTER (WHERE estimated), 0) AS estimated_usd
FROM shape_hold GROUP BY 1, 2, 3;
INSERT INTO ledger_usertotal (payer, "user", date, feature, model, provider, plan, calls, input_tokens, output_tokens, spent_usd,
    estimated_usd)
SELECT tenant_id, "user", date, feature_id, model, provider, coalesce(on_plan, ''), sum(calls), sum(input_tokens), sum(output_tokens),
    sum(spent_usd), sum(estimated_usd)
FROM plan JOIN shape_sum USING (n) GROUP BY 1, 2, 3, 4, 5, 6, 7 ORDER BY date;
INSERT INTO ledger_usagetotal (payer, date, feature, model, provider, plan, calls, input_tokens, output_tokens, spent_usd, estimated_usd)
SELECT coalesce(payer, '*'), date, feature, model, provider, plan, sum(calls), sum(input_tokens), sum(output_tokens),
    sum(spent_usd), sum(estimated_usd)
FROM ledger_usertotal GROUP BY date, feature, model, provider, plan, ROLLUP (payer) ORDER BY date;
INSERT INTO ledger_monthtotal (month, payer, spent_usd)
SELECT date_trunc('month', date::timestamp), payer, sum(spent_usd) FROM ledger_usagetotal WHERE payer <> '*' GROUP BY 1, 2;
INSERT INTO ledger_sharedtotal (date, feature, model, spent_usd)
SELECT global_date, feature_id, coalesce(model, 'tool:' || tool, ''), sum(cost_usd) FROM ledger_hold GROUP BY 1, 2, 3;
INSERT INTO ledger_quartertotal (starts_at, spent_usd) SELECT {QUARTER}, sum(cost_usd) FROM ledger_hold GROUP BY 1;
INSERT INTO ledger_daytotal (payer, date, spent_usd, held_usd, alerted)
SELECT payer, date, sum(spent_usd), 0, '{}'::text[] FROM ledger_usagetotal WHERE payer <> '*' GROUP BY 1, 2 UNION ALL
SELECT '*', (starts_at AT TIME ZONE 'UTC')::date, sum(spent_usd), 0, '{}' FROM ledger_quartertotal GROUP BY 2 ORDER BY 2;
INSERT INTO tenants_budget (per, period, limit_usd, feature, model, subject, mode, version, created_at)
SELECT 'all', 'day', pg_temp.tidy(max(spent_usd) * 1.3), '', '', '', 'enforce', 1, %(now)s - interval '32 days'
FROM ledger_daytotal WHERE payer = '*';

CREATE TEMP TABLE happening ON COMMIT DROP AS
SELECT id, tenant_id, feature_id, n, date, at + pg_temp.ms(at_ms) AS at, kind, data
FROM plan JOIN shape_event USING (n) WHERE kind <> 'finish';
INSERT INTO ledger_stop (at, date, reason, run_id, tenant_id, feature_id)
SELECT at, (at AT TIME ZONE 'UTC')::date, data->>'reason', id, tenant_id, feature_id FROM happening WHERE kind = 'stop' ORDER BY at;
INSERT INTO ledger_refusaltotal (payer, date, reason, count)
SELECT tenant_id, date, data->>'reason', count(*) FROM happening WHERE kind = 'refusal' GROUP BY 1, 2, 3;

-- Alerts. Somebody has seen all but the latest.
WITH marked AS (
    UPDATE ledger_daytotal SET alerted = ARRAY['80 of ' || round(daily_limit_usd, 2)] FROM tenants_tenant JOIN daily_limit USING (slug)
    WHERE slug = payer AND spent_usd >= 0.8 * daily_limit_usd RETURNING payer, date, daily_limit_usd, timezone),
raised AS (
    SELECT 'threshold' AS kind, payer AS tenant_id, NULL::uuid AS run_id,
        least((date + time '17:20') AT TIME ZONE timezone, %(now)s - interval '70 min') AS at,
        jsonb_build_object('percent', 80, 'limit_usd', round(daily_limit_usd, 2)::text, 'date', date, 'refused', false,
            'spent_usd', round(daily_limit_usd * 0.803, 2)::text, 'timezone', timezone, 'user', NULL, 'key', NULL,
            'budget', jsonb_build_object('id', (SELECT id FROM tenants_budget WHERE tenant_id = payer), 'name', 'daily limit',
                'per', 'tenant', 'period', 'day', 'mode', 'enforce', 'plan', NULL, 'feature', NULL, 'model', NULL),
            'resets_at', (date + 1)::timestamp AT TIME ZONE timezone) AS data
    FROM marked UNION ALL
    SELECT 'run_stopped', h.tenant_id, h.id, at, jsonb_build_object('feature', h.feature_id, 'user', r."user", 'steps', steps,
        'reason', data->'reason', 'detail', data->'detail', 'spent_usd', trim_scale(spent_usd)::text)
    FROM happening h JOIN ledger_run r USING (id) WHERE kind = 'stop' AND h.feature_id = 'research-agent')
INSERT INTO ledger_alert (kind, tenant_id, run_id, data, created_at, routed_at, acknowledged_at, acknowledged_by)
SELECT kind, tenant_id, run_id, data, at, at, CASE WHEN seen THEN at + interval '25 min' END, CASE WHEN seen THEN %(operator)s END
FROM raised, LATERAL (SELECT at < %(now)s - interval '3 hours' AS seen) s ORDER BY at;

INSERT INTO tenants_auditentry (at, actor, action, target, tenant, reason, before, after)
SELECT created_at, %(admin)s, 'tenant.create', slug COLLATE "default", slug COLLATE "default", '', NULL::jsonb,
    jsonb_build_object('name', name, 'timezone', timezone, 'daily_limit_usd', round(daily_limit_usd, 2)::text)
FROM tenants_tenant JOIN daily_limit USING (slug) UNION ALL
SELECT %(now)s - interval '32 days', %(admin)s, 'global.update', 'global', NULL, 'A ceiling for the launch.',
    '{"daily_limit_usd": null}', jsonb_build_object('daily_limit_usd', round(limit_usd, 2)::text)
FROM tenants_budget WHERE per = 'all' UNION ALL
SELECT at, data->>'actor', 'run.' || (data->>'action'), h.id::text,
    h.tenant_id COLLATE "default", data->>'note',
    jsonb_build_object('state', 'stopped', 'stop_reason', stop->'reason'),
    jsonb_build_object('state', CASE data->>'action' WHEN 'resume' THEN 'resumable' ELSE 'discarded' END)
        || (data - '{action,actor,note}'::text[])
FROM happening h JOIN shape USING (n) WHERE kind = 'decision' ORDER BY 1;

{BUDGETS}
DROP FUNCTION pg_temp.id_at, pg_temp.ms, pg_temp.tidy;
