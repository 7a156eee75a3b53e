import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.launcher.conftest import refusal
from tests.support.server import free_port


def test_help_leads_with_our_commands(spendbrake):
    assert spendbrake("--help").stdout.splitlines()[2].split()[0] == "serve"


def test_a_mistyped_command_gets_a_suggestion(spendbrake):
    assert "Did you mean create-key?" in refusal(spendbrake("createkey"))


def test_a_bad_setting_is_one_line_and_nothing_is_created(spendbrake, data_dir):
    assert "EMAIL_URL" in refusal(spendbrake("serve", EMAIL_URL="mail.example.com"))
    assert not data_dir.exists()


def test_a_busy_port_is_one_line_even_if_its_owner_would_share_it(spendbrake, data_dir):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in refusal(spendbrake("serve", "--port", port))
    assert not data_dir.exists()


def test_a_missing_postgresql_is_one_line(spendbrake, tmp_path):
    done = spendbrake("serve", "--port", free_port(), SPENDBRAKE_POSTGRES_BIN=str(tmp_path))
    assert "PostgreSQL 15 or later is not installed" in refusal(done)


def test_a_database_that_is_away_is_one_line_without_its_password(spendbrake):
    line = refusal(
        spendbrake("kill", "--reason", "test", DATABASE_URL=f"postgres://u:hunter2@127.0.0.1:{free_port()}/x")
    )
    assert "Cannot use the database x on 127.0.0.1" in line
    assert "hunter2" not in line


@pytest.mark.parametrize("arguments", [("kill", "--reason", "test"), ("unkill",), ("verify",)])
def test_these_commands_never_create_a_database(spendbrake, data_dir, arguments):
    assert f"There is no database in {data_dir}" in refusal(spendbrake(*arguments))
    assert not data_dir.exists()


def test_a_services_problem_is_one_line(server):
    done = server.command("kill", "--tenant", "no-such-tenant", "--reason", "test", check=False)
    assert done.stderr.startswith("Using the database spendbrake_test_")
    assert "no-such-tenant" in refusal(done)


def test_a_node_with_another_secret_key_refuses_to_start(spendbrake, server):
    done = spendbrake("serve", "--port", free_port(), DATABASE_URL=server.database_url)
    assert "another secret key" in refusal(done)


def test_two_first_commands_at_once_share_one_new_database_and_print_only_their_keys(spendbrake):
    with ThreadPoolExecutor() as threads:
        both = list(threads.map(lambda role: spendbrake("create-key", "--role", role), ("admin", "service")))
    assert re.fullmatch(r"sb_admin_\w+\nsb_service_\w+\n", "".join(done.stdout for done in both)), both
    assert "".join(done.stderr for done in both).count("Migrating the database") == 1
