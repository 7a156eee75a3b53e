import zipfile

import pytest

from governance.launcher.cluster import Cluster
from tests.launcher.conftest import refusal
from tests.support.postgres import SECRET_KEY, sql
from tests.support.server import Server

KEPT_TABLES = ("tenants_auditentry", "tenants_apikey", "ledger_hold", "ledger_daytotal")


def contents(url):
    return {table: sorted(sql(url, f"SELECT to_jsonb(t)::text FROM {table} t")) for table in KEPT_TABLES}


@pytest.fixture
def dummy_backup(tmp_path):
    with zipfile.ZipFile(tmp_path / "backup.zip", "w") as archive:
        archive.writestr("secret-key", SECRET_KEY)
        archive.writestr("database.dump", "rows " * 100_000)
    return tmp_path / "backup.zip"


def test_an_installation_moves_to_a_private_cluster_and_back_with_its_secret_key(
    start_server, postgres, spendbrake, data_dir, tmp_path
):
    source = start_server(roles="web")
    source.admin.post("/tenants", json={"slug": "acme", "daily_limit_usd": "1"})
    run = source.admin.post("/runs", json={"tenant": "acme"}).json()
    hold = source.client(run["credential"]).post("/reservations", json={"usd": "0.25"}).json()
    source.command("backup", tmp_path / "first.zip")
    assert (tmp_path / "first.zip").stat().st_mode & 0o777 == 0o600

    assert spendbrake("restore", tmp_path / "first.zip").returncode == 0
    with Cluster(data_dir) as private:
        assert contents(private.url) == contents(source.database_url)
        assert "There is data in the private database" in refusal(spendbrake("restore", tmp_path / "first.zip"))
    done = spendbrake("backup", tmp_path)
    assert done.stderr == f"Using the private database in {data_dir}.\n"

    with postgres.database(migrated=False) as url:
        (second,) = tmp_path.glob("spendbrake-*.zip")
        assert spendbrake("restore", second, DATABASE_URL=url).returncode == 0
        with Server(database_url=url, env={"SPENDBRAKE_DATA_DIR": data_dir, "SPENDBRAKE_SECRET_KEY": None}) as moved:
            # A run's credential is derived from the secret key.
            settled = moved.client(run["credential"]).post(f"/reservations/{hold['id']}/settle", json={"usd": "0.2"})
            assert settled.json()["cost_usd"] == "0.20"
            assert moved.client(source.admin_key).get("/tenants/acme").json()["daily_limit_usd"] == "1.00"


def test_a_damaged_backup_is_refused_before_anything_is_created(spendbrake, data_dir, dummy_backup):
    dummy_backup.write_bytes(dummy_backup.read_bytes().replace(b"rows", b"rosw", 1))
    assert "is damaged" in refusal(spendbrake("restore", dummy_backup))
    assert not data_dir.exists()


def test_a_restore_never_replaces_another_secret_key(spendbrake, data_dir, dummy_backup):
    data_dir.mkdir()
    (data_dir / "secret-key").write_text("another" * 8)
    assert "is not this backup's secret key" in refusal(spendbrake("restore", dummy_backup))
    assert (data_dir / "secret-key").read_text() == "another" * 8


def test_a_failed_restore_says_why_and_leaves_the_database_empty(spendbrake, postgres, dummy_backup):
    with postgres.database(migrated=False) as url:
        assert "valid archive" in refusal(spendbrake("restore", dummy_backup, DATABASE_URL=url))
        assert sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []
