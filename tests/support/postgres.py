"""Throw-away databases, for tests, benchmarks and the fault run."""

import os
import secrets
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from governance.launcher.cluster import Cluster
from tests.support.waiting import eventually

SECRET_KEY = "for-tests-only-0123456789-abcdefghijklmnopqrstuvwxyz-0123456789"
SPENDBRAKE = str(Path(sys.executable).with_name("spendbrake"))
EXTERNAL = "TEST_DATABASE_URL"
CLOUDS = ("AWS_", "GOOGLE_", "GEMINI_", "AZURE_")
# Left to itself, botocore reads the developer's credentials, and then asks the instance metadata service for some.
NO_AWS = {"AWS_EC2_METADATA_DISABLED": "true"} | dict.fromkeys(
    ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"), os.devnull
)


def clean_environment():
    """This process's environment, less everything that could point at a real installation."""
    # Without cached bytecode, each of the many commands that tests run would compile the project again.
    ours = ("SPENDBRAKE_", "DATABASE_URL", "EMAIL_URL", "DJANGO_SETTINGS_MODULE", "PYTHONDONTWRITEBYTECODE")
    kept = {name: value for name, value in os.environ.items() if not name.startswith((*ours, *CLOUDS))}
    programs = {name: value for name, value in os.environ.items() if name == "SPENDBRAKE_POSTGRES_BIN"}
    return kept | programs | NO_AWS | {"SPENDBRAKE_DATA_DIR": "/nonexistent/spendbrake"}


def external_url():
    return os.environ.get(EXTERNAL, os.environ.get("DATABASE_URL", ""))


def leave_real_installation():
    kept = clean_environment() | {EXTERNAL: external_url(), "DJANGO_SETTINGS_MODULE": "tests.support.settings"}
    os.environ.clear()
    os.environ.update(kept)


def sql(url, statement, parameters=None):
    """Runs one statement, commits, and returns any rows."""
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters)
        return cursor.fetchall() if cursor.description else []


class Postgres:
    """A context manager for a server on which to make databases, which all go when it exits.

    The server is DATABASE_URL's if that is set and `private` is not, and otherwise a temporary cluster.
    """

    def __init__(self, *, durable=False, private=False):
        self.url = "" if private else external_url()
        self.prefix = f"spendbrake_test_{secrets.token_hex(4)}"
        self.cluster = None
        self._durable = durable

    @classmethod
    def joining(cls, url, prefix):
        """One that another process has entered."""
        postgres = cls()
        postgres.url, postgres.prefix = url, prefix
        return postgres

    def __enter__(self):
        with ExitStack() as stack:
            if self.url:
                stack.callback(self._drop_all)
            else:
                self.cluster = stack.enter_context(Cluster.temporary(durable=self._durable))
                self.url = self.cluster.url
            template = self._create(f"{self.prefix}_template", "template0")
            env = clean_environment() | {"DATABASE_URL": template, "SPENDBRAKE_SECRET_KEY": SECRET_KEY}
            done = subprocess.run([SPENDBRAKE, "prepare"], env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            self._exit = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._exit.close()

    @contextmanager
    def database(self, *, migrated=True):
        """Yields the URL of a new database: migrated and with the bundled prices, or else empty."""
        name = f"{self.prefix}_{secrets.token_hex(4)}"
        try:
            yield self._create(name, f"{self.prefix}_template" if migrated else "template0")
        finally:
            self._drop(name)

    @property
    def pid(self):
        return int((self.cluster.home / "data/postmaster.pid").read_text().split()[0])

    @contextmanager
    def away(self, how=signal.SIGQUIT):
        """Ends a private cluster, by default as a crash would, and keeps it down until the block ends."""
        keeper = int((self.cluster.home / "keeper.pid").read_text())
        os.kill(keeper, signal.SIGSTOP)
        try:
            os.kill(self.pid, how)
            eventually(lambda: not self.cluster.answers())
            yield
        finally:
            os.kill(keeper, signal.SIGCONT)
            self.cluster.wait_until_ready()

    def _create(self, name, template):
        sql(self.url, f"CREATE DATABASE {name} TEMPLATE {template}")
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc}/{name}?{parts.query}".rstrip("?")

    def _drop(self, name):
        sql(self.url, f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")

    def _drop_all(self):
        for (name,) in sql(self.url, "SELECT datname FROM pg_database WHERE starts_with(datname, %s)", [self.prefix]):
            self._drop(name)
