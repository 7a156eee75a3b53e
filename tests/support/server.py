"""Real server processes on loopback, for tests, benchmarks and the fault run."""

import json
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path

import httpx2
import psutil

from tests.support.clock import Clock
from tests.support.postgres import SECRET_KEY, SPENDBRAKE, clean_environment, sql
from tests.support.waiting import eventually

START_WITHIN_S = 90
_ADD_TENANTS = """
WITH added AS (
    INSERT INTO tenants_tenant (slug, name, timezone, plan_id, alert_percents, extra_usd, version, created_at)
    SELECT slug, '', 'UTC', %s, %s::int2[], 0, 1, now() FROM unnest(%s::text[]) slug RETURNING slug
) INSERT INTO tenants_budget (tenant_id, per, period, limit_usd, feature, model, subject, mode, version, created_at)
SELECT slug, 'tenant', 'day', %s, '', '', '', 'enforce', 1, now() FROM added
"""


def free_port():
    """A port that no other test will be handed: a closed connection keeps it in TIME_WAIT for a minute."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Server:
    """A context manager for `spendbrake serve`.

    Its database is a fresh one on `postgres`; or that of the Server `beside`, as a second node; or `database_url`;
    or, with none of them, a private cluster in its own data folder. In `env`, None removes a variable.
    """

    def __init__(
        self,
        postgres=None,
        *,
        roles=("web", "supervisor"),
        workers=1,
        env=None,
        beside=None,
        database_url=None,
        program=SPENDBRAKE,
    ):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.database_url = beside.database_url if beside else database_url
        self.clock = Clock(self.sql)
        self.process = None
        self._postgres, self._beside, self._extra_env, self._program = postgres, beside, env or {}, program
        roles = roles if isinstance(roles, str) else ",".join(roles)
        self._options = ["--port", str(self.port), "--workers", str(workers), "--roles", roles]

    def __enter__(self):
        with ExitStack() as self._exit:
            self.folder = Path(self._exit.enter_context(tempfile.TemporaryDirectory(prefix="spendbrake-")))
            env = clean_environment() | {"SPENDBRAKE_DATA_DIR": str(self.folder / "data")}
            if self._postgres and not self.database_url:
                self.database_url = self._exit.enter_context(self._postgres.database())
            if self.database_url:
                env |= {"DATABASE_URL": self.database_url, "SPENDBRAKE_SECRET_KEY": SECRET_KEY}
            self.env = {name: str(value) for name, value in (env | self._extra_env).items() if value is not None}
            self._exit.callback(self.stop)
            self.start()
            self._exit = self._exit.pop_all()
        return self

    def __exit__(self, *_):
        self._exit.close()

    def start(self):
        with (self.folder / "log").open("ab") as log:
            before = log.tell()
            self.process = subprocess.Popen(
                [self._program, "serve", *self._options], env=self.env, cwd=self.folder, stdout=log, stderr=log
            )

        def has_spoken():
            return b"is ready" in (self.folder / "log").read_bytes()[before:] or self.process.poll() is not None

        with suppress(AssertionError):
            eventually(has_spoken, START_WITHIN_S, every_s=0.02)
        assert has_spoken() and self.process.poll() is None, f"The server did not start:\n{self.log}"

    def stop(self):
        """Sends SIGTERM, waits, and returns the exit code."""
        self.process.terminate()
        try:
            return self.process.wait(30)
        except subprocess.TimeoutExpired:
            for process in (*psutil.Process(self.process.pid).children(), self.process):
                process.kill()
            self.process.wait()
            raise AssertionError(f"The server did not stop:\n{self.log}") from None

    def restart(self):
        self.stop()
        self.start()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def pids(self, role):
        """The living children with this role: web, supervisor or worker."""
        records = (json.loads(line) for line in self.log.splitlines() if '"message": "Started"' in line)
        return [record["child"] for record in records if record["role"] == role and is_running(record["child"])]

    def command(self, *arguments, check=True):
        """Runs `spendbrake ARGUMENTS` on this server's database and returns the CompletedProcess."""
        command = [self._program, *map(str, arguments)]
        done = subprocess.run(command, env=self.env, cwd=self.folder, capture_output=True, text=True)
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done

    def sql(self, statement, parameters=None):
        return sql(self.database_url, statement, parameters)

    def add_tenants(self, slugs, daily_limit_usd, alert_percents=(80, 100), plan=None):
        """Thousands at once, which the API would take minutes for."""
        self.sql(_ADD_TENANTS, [plan, list(alert_percents), slugs, daily_limit_usd])

    @cached_property
    def admin_key(self):
        if self._beside:
            return self._beside.admin_key
        return self.command("create-key", "--role", "admin", "--name", "tests").stdout.strip()

    @cached_property
    def admin(self):
        return self.client(self.admin_key)

    def client(self, key=None):
        """A client for /api/v1, closed with the server."""
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        # Plain HTTP only, and loading the certificate store would take longer than most tests.
        client = httpx2.Client(
            base_url=f"{self.url}/api/v1", headers=headers, timeout=60, trust_env=False, verify=False
        )
        self._exit.callback(client.close)
        return client


@contextmanager
def simulated_provider():
    """Yields its URL."""
    port = free_port()
    command = [sys.executable, "-m", "governance.demo.provider", "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: is_listening(port) or process.poll() is not None, START_WITHIN_S)
            assert process.poll() is None, "The simulated provider did not start."
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()
