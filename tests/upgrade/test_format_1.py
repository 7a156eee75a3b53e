"""A database that the first release wrote opens whole. `format_1_recipe.txt` says what is in it."""

import json
import subprocess
from pathlib import Path

import pytest
from django.conf import settings

from governance.ledger.access.credentials import read_token
from governance.ledger.commands.reserve import Reserve
from governance.ledger.engine.batch import execute
from governance.ledger.holds.quotes import Order
from governance.ledger.integrity.verification import verify
from governance.ledger.models import Alert
from governance.pricing.cost import Ask
from tests.conftest import point_django_at
from tests.support.ledger import Admin, Api
from tests.support.postgres import SECRET_KEY, SPENDBRAKE, clean_environment, sql

HERE = Path(__file__).parent
KNOWN = json.loads((HERE / "format_1.json").read_text())
# A run's limits follow its feature, whose defaults a release may change, and an alert is worded when it is read.
NOT_STORED = ("limits", "headline")


def spendbrake(url, *arguments):
    env = clean_environment() | {"DATABASE_URL": url, "SPENDBRAKE_SECRET_KEY": SECRET_KEY}
    return subprocess.run([SPENDBRAKE, *arguments], env=env, capture_output=True, text=True)


@pytest.fixture
def upgraded(postgres, django_db_setup, django_db_blocker, tmp_path):
    """What the upgrade logged, as a backup was restored. The database's clock stands where the recipe left it."""
    before = settings.DATABASE_URL
    with postgres.database(migrated=False) as old:
        sql(old, (HERE / "format_1.sql").read_text())
        assert "from an earlier release" in spendbrake(old, "verify").stderr.splitlines()[1]
        spendbrake(old, "backup", tmp_path / "old.zip")
    with postgres.database(migrated=False) as url, django_db_blocker.unblock():
        done = spendbrake(url, "restore", tmp_path / "old.zip")
        assert done.returncode == 0, done.stderr
        point_django_at(url)
        try:
            yield done.stdout + done.stderr
        finally:
            point_django_at(before)


def within(old, new):
    """`new`, without the fields that have been added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: old[name] if name in NOT_STORED else within(old[name], new.get(name)) for name in old}
    if isinstance(old, list) and len(old) == len(new):
        return [within(*pair) for pair in zip(old, new, strict=True)]
    return new


def test_it_opens_whole_and_goes_on(upgraded):
    admin = Admin(KNOWN["admin_key"])
    assert "Adding up past spend for budgets: 100%" in upgraded
    assert verify().mismatches == []
    for path, answer in KNOWN["answers"].items():
        assert within(answer, admin.get(path)) == answer, path

    # What runs spent counts for their users and agent keys, as far as it had not been pruned.
    by_user = {row["user"]: row["spent_usd"] for row in admin.get("/usage?group_by=user&tenant=acme")["results"]}
    assert by_user == {None: "6.006", "ada": "3.25", "bob": "2.00"}
    agent_key = admin.get("/keys?role=agent")["results"][0]["id"]
    assert admin.get(f"/usage?key={agent_key}")["results"][0]["spent_usd"] == "1.00"

    # New budgets meet the old spend, and follow the old holds.
    admin.budget("month", "4", tenant="acme", per="user")
    admin.budget("prepaid", "100")

    def stands(user):
        return [(each["spent_usd"], each["held_usd"]) for each in admin.standing(f"user={user}")]

    assert stands("ada")[:2] == [("9.75", "0.50"), ("3.25", "0.50")]
    running, sent = Api(KNOWN["running"]), Alert.objects.count()
    assert running.reserve(usd="0.01")["remaining"]["tenant_usd"] == "0.24"
    assert running.settle({"id": KNOWN["open_hold"]}, usd="0.40").status == 200
    admin.reserve(tenant="acme", user="bob", usd="0")
    admin.ok("POST", f"/reservations/{KNOWN['bobs_hold']}/correct", {"usd": "2.10", "reason": "The invoice"})
    assert (stands("ada")[1], stands("bob")[1]) == (("3.65", "0.01"), ("2.10", "0.00"))
    assert admin.get(f"/runs/{KNOWN['stopped']}")["checkpoint"] == {"page": 2}

    # No alert is sent again, and the refusal that counted as 100% does not hide the true one.
    assert admin.reserve(tenant="beta", usd="1").outcome == "tenant_daily_limit"
    assert Alert.objects.count() == sent
    Api(admin.key, tenant="beta").spend("0.50")
    assert list(Alert.objects.order_by("id").values_list("data__percent", "data__refused"))[sent:] == [(100, False)]

    admin.ok("PATCH", "/tenants/beta", {"daily_limit_usd": "50"})
    execute(
        Reserve(bearer=read_token(KNOWN["agent_key"]), order=Order("model-o", "lab", Ask(10, 10)), protocol="openai")
    )
    assert verify().mismatches == []
