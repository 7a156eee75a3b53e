from datetime import date

import pytest
from django.conf import settings
from django.core.management import call_command

from governance.ledger.integrity.pruning import prune
from tests.conftest import point_django_at
from tests.support.postgres import sql

RUN = "01900000-0000-7000-8000-000000000001"
AS_RELEASED = f"""
UPDATE tenants_ceiling SET timezone = 'Asia/Tokyo';
UPDATE ledger_feature SET version = 2 WHERE slug = 'coding-agent';
INSERT INTO ledger_feature
SELECT (jsonb_populate_record(f, '{{"slug": "own"}}')).* FROM ledger_feature f WHERE version = 1;
INSERT INTO ledger_run (id, tenant_id, feature_id, state, generation, steps, tokens, held_tokens, spent_usd, held_usd,
    started_at, claimed_at, active_at)
VALUES ('{RUN}', 'acme', 'own', 'running', 3, 0, 0, 0, 0, 0, now(), now(), now());
INSERT INTO ledger_runevent (run_id, at, kind, data) VALUES
    ('{RUN}', '2026-06-01 20:00Z', 'refusal', '{{"reason": "step_cap"}}'),
    ('{RUN}', '2026-06-01 20:00Z', 'stop', '{{"reason": "step_cap"}}'),
    ('{RUN}', '2026-06-03 20:00Z', 'stop', '{{"reason": "deadline"}}');
-- Two stops of runs that were pruned, and one that was counted under another zone.
INSERT INTO ledger_stoptotal
VALUES ('2026-05-01', 'step_cap', 2), ('2026-06-02', 'step_cap', 1), ('2026-06-03', 'deadline', 1);
"""


def test_every_stop_is_counted_also_after_a_resume_and_after_pruning(admin, clock):
    agent = admin.agent(max_steps=0)
    agent.reserve(usd="0.01")
    clock.advance(86_400)
    agent = admin.resume(agent, limits={"max_steps": 5})
    admin.tenant("other")
    for each in (agent, admin.start("other")):
        admin.ok("POST", f"{each.path}/stop")
        admin.decide(each, "discard")
    clock.advance(10 * 86_400)
    prune(actor="test", keep_days=3)

    def counts(query):
        return [tuple(row.values()) for row in admin.ok("GET", f"/stops?{query}")["results"]]

    assert counts("") == [(3,)]
    assert admin.get("/stops?group_by=reason,day,tenant,feature&to=2026-06-01")["results"] == [
        {"day": "2026-06-01", "reason": "step_cap", "tenant": "acme", "feature": "agent", "count": 1}
    ]
    assert counts("group_by=reason") == [("operator", 2), ("step_cap", 1)]
    assert counts("group_by=tenant&from=2026-06-02&reason=operator") == [("acme", 1), ("other", 1)]
    assert [admin.get(f"/stops?{query}").status for query in ("group_by=model", "from=2026-06-02&to=2026-06-01")] == [
        400
    ] * 2
    assert admin.with_key().get("/stops").status == 403


@pytest.fixture
def released_database(postgres, django_db_setup, django_db_blocker):
    before = settings.DATABASE_URL
    with django_db_blocker.unblock(), postgres.database(migrated=False) as url:
        point_django_at(url)
        try:
            call_command("migrate", "ledger", "0002", verbosity=0)
            yield url
        finally:
            point_django_at(before)


def test_an_upgrade_fills_in_past_stops_and_has_existing_features_only_observe(released_database):
    url = released_database
    sql(url, AS_RELEASED)
    call_command("migrate", "ledger", verbosity=0)
    assert sql(url, "SELECT date, reason, run_id::text, tenant_id, feature_id FROM ledger_stop ORDER BY at") == [
        *[(date(2026, 5, 1), "step_cap", None, None, None)] * 2,
        (date(2026, 6, 2), "step_cap", RUN, "acme", "own"),
        (date(2026, 6, 4), "deadline", RUN, "acme", "own"),
    ]
    assert sql(url, "SELECT slug, stall_mode, stall_limit, repeat_limit FROM ledger_feature ORDER BY slug") == [
        ("coding-agent", "observe", 8, 25),
        ("default", "enforce", 5, None),
        ("own", "observe", 5, 2),
    ]
