-- The least that PostgreSQL must do for a reserve: guard a tenant's day and the global day, in one transaction.
-- There is no HTTP, no credential and no record of the hold.
\set tenant random(1, 1000)
BEGIN;
INSERT INTO floor_spend AS s VALUES (:tenant, current_date, 0.01)
  ON CONFLICT (scope, day) DO UPDATE SET usd = s.usd + 0.01 WHERE s.usd + 0.01 <= 1e9;
INSERT INTO floor_spend AS s VALUES (0, current_date, 0.01)
  ON CONFLICT (scope, day) DO UPDATE SET usd = s.usd + 0.01 WHERE s.usd + 0.01 <= 1e9;
COMMIT;
