import runpy
import sys

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.db import connection

from governance.launcher.database import drop_connections

SECURE = "https://brake.example.com"


@pytest.fixture
def read(monkeypatch):
    def read(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.delitem(sys.modules, "governance.settings", raising=False)
        return runpy.run_module("governance.settings")

    return read


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DATABASE_URL", "mysql://user:hunter2@db/name"),
        ("DATABASE_URL", "postgres://user:hunter2@db"),
        ("DATABASE_URL", "postgres://user:hunter2@db:port/name"),
        ("EMAIL_URL", "http://user:hunter2@mail"),
        ("EMAIL_URL", "smtp://user:hunter2@mail:99999"),
        ("SPENDBRAKE_BROKER_URL", "kafka://user:hunter2@queue"),
        ("SPENDBRAKE_SECRET_KEY", "hunter2"),
        ("SPENDBRAKE_PUBLIC_URL", "brake.example.com"),
        ("SPENDBRAKE_PUBLIC_URL", "https://example.com/brake"),
        ("SPENDBRAKE_EMAIL_FROM", "nobody"),
        ("SPENDBRAKE_KEEP_DETAIL_DAYS", "0"),
        ("SPENDBRAKE_GRACE_S", "2m"),
        ("SPENDBRAKE_PORT", "70000"),
        ("SPENDBRAKE_DEMO", "perhaps"),
        ("SPENDBRAKE_LOG_LEVEL", "loud"),
        ("SPENDBRAKE_TRUSTED_PROXIES", "my-proxy"),
    ],
)
def test_a_bad_setting_is_named_and_its_password_is_not(read, name, value):
    with pytest.raises(ImproperlyConfigured, match=name) as raised:
        read(**{name: value})
    assert "hunter2" not in str(raised.value)


def test_blank_variables_mean_the_defaults(read):
    found = read(EMAIL_URL="", SPENDBRAKE_BROKER_URL=" ", SPENDBRAKE_KEEP_DETAIL_DAYS="", SPENDBRAKE_PUBLIC_URL="")
    names = ("MAILERS", "BROKER_URL", "KEEP_DETAIL_DAYS", "DEMO", "DEBUG", "PUBLIC_URL")
    assert [found[name] for name in names] == [{}, None, None, False, False, "http://127.0.0.1:8000"]


@pytest.mark.parametrize(
    ("host", "url"),
    [("::1", "http://[::1]:9000"), ("0.0.0.0", "http://localhost:9000"), ("brake.lan", "http://brake.lan:9000")],
)
def test_the_public_url_follows_the_address_served(read, host, url):
    assert read(SPENDBRAKE_HOST=host, SPENDBRAKE_PORT="9000")["PUBLIC_URL"] == url


def test_once_it_has_a_name_the_server_answers_to_no_stranger(read):
    hosts = read(SPENDBRAKE_HOST="0.0.0.0", SPENDBRAKE_PUBLIC_URL=SECURE)["ALLOWED_HOSTS"]
    assert "brake.example.com" in hosts
    assert "*" not in hosts


@pytest.mark.parametrize(
    ("url", "port", "starttls", "tls"),
    [
        ("smtp://u:p%40ss@mail", 25, False, False),
        ("smtp+tls://u:p%40ss@mail", 587, True, False),
        ("smtps://u:p%40ss@mail", 465, False, True),
        ("smtps://u:p%40ss@mail:587", 587, True, False),
    ],
)
def test_each_email_scheme_has_its_port_and_its_encryption(read, url, port, starttls, tls):
    found = read(EMAIL_URL=url)["MAILERS"]["default"]["OPTIONS"]
    names = ("host", "password", "port", "use_tls", "use_ssl")
    assert [found[name] for name in names] == ["mail", "p@ss", port, starttls, tls]


def test_commits_are_synchronous_whatever_the_database_prefers(committed_db):
    with connection.cursor() as cursor:
        name = connection.settings_dict["NAME"]
        cursor.execute(f"ALTER DATABASE {name} SET synchronous_commit = off")
        cursor.execute(f"ALTER DATABASE {name} SET default_transaction_isolation = 'repeatable read'")
    drop_connections()
    with connection.cursor() as new:
        shown = new.execute("SELECT current_setting('synchronous_commit'), current_setting('transaction_isolation')")
        assert shown.fetchone() == ("on", "read committed")


def test_a_pool_full_of_dead_connections_fails_no_request(committed_db):
    connection.ensure_connection()
    pooled = [connection.pool.getconn(timeout=30) for _ in range(8)]
    pids = [each.info.backend_pid for each in pooled]
    for each in pooled:
        connection.pool.putconn(each)
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_terminate_backend(pid, 30000) FROM unnest(%s) AS pid", [pids])
    connection.close()
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        assert cursor.fetchone()[0] not in pids


def test_behind_a_tls_proxy_the_deployment_check_is_clean(spendbrake):
    key = "abcdefghijklmnopqrstuvwxyz-0123456789" * 2
    done = spendbrake(
        "check", "--deploy", "--fail-level=WARNING", SPENDBRAKE_PUBLIC_URL=SECURE, SPENDBRAKE_SECRET_KEY=key
    )
    assert done.returncode == 0, done.stderr


def test_behind_a_tls_proxy_only_pages_are_redirected(start_server):
    server = start_server(roles="web", env={"SPENDBRAKE_PUBLIC_URL": SECURE})
    client = server.client()
    assert client.get(f"{server.url}/healthz").status_code == 200
    assert client.get("/tenants").status_code == 401
    assert client.get(f"{server.url}/sign-in").headers["location"] == f"{SECURE}/sign-in"
    proxied = client.get("/docs", headers={"Host": "brake.example.com", "X-Forwarded-Proto": "https"})
    assert (proxied.status_code, proxied.headers["strict-transport-security"]) == (200, "max-age=31536000")
    assert "server" not in proxied.headers
