-- Plans, users' budgets and prepaid credit, as a part of history.sql. Each limit leaves room above what was spent.
CREATE TEMP TABLE customer ON COMMIT DROP AS
SELECT slug, n, on_plan, prepaid, date_trunc('month', today::timestamp)::date AS month,
    coalesce(sum(spent_usd), 0) AS spent_usd,
    coalesce(sum(spent_usd) FILTER (WHERE date >= date_trunc('month', today::timestamp)), 0) AS month_usd
FROM company LEFT JOIN ledger_daytotal ON payer = slug GROUP BY 1, 2, 3, 4, 5;

INSERT INTO tenants_plan (slug, name, version, created_at)
VALUES ('team', 'Team', 1, %(now)s - interval '34 days'), ('business', 'Business', 1, %(now)s - interval '34 days');
UPDATE tenants_tenant t SET plan_id = on_plan FROM customer c WHERE c.slug = t.slug AND on_plan IS NOT NULL;

INSERT INTO tenants_credit (tenant_id, usd, reason, actor, at)
SELECT slug, pg_temp.tidy(greatest(spent_usd, 1) * share), reason, %(admin)s, %(now)s - ago FROM customer, (
    VALUES (0.9, 'First invoice', interval '33 days'), (0.6, 'Second invoice', interval '12 days')
) paid (share, reason, ago) WHERE prepaid ORDER BY ago DESC, n;

INSERT INTO tenants_budget (plan_id, tenant_id, per, period, limit_usd, mode, feature, model, subject, version, created_at)
SELECT *, '', '', '', 1, %(now)s - interval '33 days' FROM (
    SELECT on_plan, NULL, 'tenant', 'month', pg_temp.tidy(greatest(max(spent_usd), 1) * 1.4), 'enforce'
    FROM customer WHERE on_plan IS NOT NULL GROUP BY on_plan UNION ALL
    VALUES ('team', NULL, 'user', 'day', 10, 'enforce'), ('business', NULL, 'user', 'day', 1, 'observe') UNION ALL
    SELECT NULL, tenant_id, 'tenant', 'prepaid', sum(usd), 'enforce' FROM tenants_credit GROUP BY tenant_id
) budgets;

INSERT INTO ledger_counter (tenant_id, subject, feature, model, held_usd, alerted, period, first, last, spent_usd)
SELECT slug, '', '', '', 0, '{}'::text[], 'month', month, (month + interval '1 month')::date - 1, month_usd
FROM customer WHERE on_plan IS NOT NULL UNION ALL
SELECT slug, '', '', '', 0, '{}', 'credit', '0001-01-01', '9999-12-31', spent_usd FROM customer WHERE prepaid;

INSERT INTO ledger_observedtotal (budget_id, tenant_id, subject, date, calls, amount_usd)
SELECT b.id, h.tenant_id, 'user:' || "user", date, count(*), sum(amount_usd) FROM (
    SELECT tenant_id, "user", date, amount_usd,
        sum(cost_usd) OVER (PARTITION BY tenant_id, "user", date ORDER BY id) - cost_usd AS before_usd
    FROM ledger_hold WHERE plan = 'business'
) h JOIN tenants_budget b ON mode = 'observe' AND amount_usd > 0 AND before_usd + amount_usd > limit_usd
GROUP BY 1, 2, 3, 4;
