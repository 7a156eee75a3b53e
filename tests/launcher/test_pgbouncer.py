"""Behind a real pgbouncer, with its default settings."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict

from governance.launcher.database import SCHEMA_LOCK
from tests.faults.proxy import DatabaseProxy
from tests.launcher.conftest import refusal
from tests.support.postgres import SECRET_KEY, external_url, sql
from tests.support.server import Server, free_port, is_listening
from tests.support.waiting import eventually

pytestmark = pytest.mark.skipif(bool(external_url()), reason="it reaches the database by a private cluster's socket")

SETTINGS = """
[databases]
* = host=127.0.0.1 port={to} user={user}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = {mode}
"""


@contextmanager
def pgbouncer(url, mode):
    """Yields the URL that reaches the same database through it."""
    program, port = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin"), free_port()
    user = ["--user", "nobody"] if os.geteuid() == 0 else []
    with DatabaseProxy(url) as proxy, tempfile.TemporaryDirectory() as folder:
        settings = Path(folder, "pgbouncer.ini")
        settings.write_text(SETTINGS.format(to=proxy.port, user=conninfo_to_dict(url)["user"], port=port, mode=mode))
        with subprocess.Popen([program, "--quiet", *user, settings]) as process:
            try:
                eventually(lambda: is_listening(port))
                yield proxy.url.replace(f":{proxy.port}/", f":{port}/")
            finally:
                process.kill()


@pytest.mark.parametrize("mode", ["transaction", "statement"])
def test_a_pooler_that_shares_sessions_gets_one_line_and_is_left_no_lock(postgres, spendbrake, mode):
    with postgres.database() as url, pgbouncer(url, mode) as pooled:
        done = spendbrake("serve", "--port", str(free_port()), DATABASE_URL=pooled, SPENDBRAKE_SECRET_KEY=SECRET_KEY)
        assert "pool_mode = session" in refusal(done)
        assert sql(url, f"SELECT pg_try_advisory_lock({SCHEMA_LOCK})") == [(True,)]


def test_it_serves_behind_a_pooler_in_session_mode(postgres):
    with (
        postgres.database() as url,
        pgbouncer(url, "session") as pooled,
        Server(database_url=pooled, roles="web") as server,
    ):
        server.admin.post("/tenants", json={"slug": "acme", "daily_limit_usd": "5"})
        hold = server.admin.post("/reservations", json={"tenant": "acme", "usd": "1"}).json()
        assert server.admin.post(f"/reservations/{hold['id']}/settle", json={"usd": "1"}).status_code == 200
