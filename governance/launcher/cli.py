"""The `spendbrake` command: manage.py, with the database found or started for the commands that need it."""

import difflib
import io
import logging
import os
import runpy
import sys
import warnings
from importlib.metadata import version
from typing import cast

import django
import psycopg
from django import db
from django.core.exceptions import ImproperlyConfigured
from django.core.management import (
    BaseCommand,
    call_command,
    execute_from_command_line,
    get_commands,
    load_command_class,
)
from django.utils.module_loading import import_string

from governance.database import outages
from governance.launcher import database, secret
from governance.launcher.errors import LaunchError
from tenants.errors import Problem

SETTINGS = "governance.settings"
USAGE = """\
usage: spendbrake COMMAND [options]

  serve            Run the server, and a private PostgreSQL unless DATABASE_URL is set
  demo             Run it on throw-away data, with simulated agents
  create-key       Print a new API key
  kill             Engage a kill switch; no web server is needed
  unkill           Lift a kill switch
  export           Print the configuration as YAML
  apply            Make the configuration match a YAML file
  verify           Recompute every total from the entries
  backup           Write the database and the secret key to one file
  restore          Load a backup into an empty database
  prune            Delete old detail, keeping the totals and the audit log
  reset-password   Print a one-time link with which a person sets a new password

`spendbrake COMMAND --help` describes one. `spendbrake help --all` adds Django's own, such as shell and check."""
EARLY = {"serve", "demo", "restore"}
CREATE_THE_DATABASE = {"create_key", "migrate", "prepare"}
NAME_THE_DATABASE = {"apply", "kill", "unkill", "verify", "prune", "backup"}
NEED_THE_SECRET_KEY = {"export", "apply", "supervise", "deliver", "backup"}
NEED_NO_DATABASE = {"check", "diffsettings", "findstatic", "makemigrations", "sendtestemail", "spectacular"}


def main() -> None:
    os.environ["DJANGO_SETTINGS_MODULE"] = SETTINGS  # Whatever the shell has set for another project.
    cast(io.TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8")  # An export must not depend on the locale.
    try:
        dispatch(sys.argv[1:])
    except (LaunchError, ImproperlyConfigured, Problem) as error:
        sys.exit(f"spendbrake: {error}")
    except (db.OperationalError, psycopg.OperationalError) as error:
        cause = str(error).partition("\n")[0]
        if (trouble := outages.cause(error)) != outages.NOT_ANSWERING:
            cause = f"{trouble} ({cause})."
        sys.exit(f"spendbrake: Cannot use {database.describe()}: {cause}")
    except OSError as error:
        if not error.filename:
            raise
        sys.exit(f"spendbrake: Cannot use {error.filename}: {error.strerror}.")
    except KeyboardInterrupt:
        sys.exit(130)


def dispatch(arguments: list[str]) -> None:
    match arguments:
        case [] | ["help" | "--help" | "-h"]:
            print(USAGE)
        case ["version" | "--version"]:
            print(version("spendbrake-server"))
        case ["help", option, *_] if option.startswith("-"):
            execute_from_command_line(["spendbrake", "help"])
        case ["help", name, *_]:
            dispatch([name, "--help"])
        case [name, *options]:
            if name != "demo":  # Which uses none of the real settings.
                runpy.run_module(SETTINGS)  # A trial, so that a bad one is reported before anything is created.
            run(name.replace("-", "_"), options)


def run(name: str, options: list[str]) -> None:
    argv = ["spendbrake", name.replace("_", "-"), *options]
    if name in EARLY:
        load_command_class("governance.launcher", name).run_from_argv(argv)
        return
    if name in CREATE_THE_DATABASE and not {"-h", "--help"} & set(options):
        secret.ensure()
    django.setup()
    if name not in get_commands():
        guess = difflib.get_close_matches(name, get_commands(), n=1)
        hint = f"Did you mean {guess[0].replace('_', '-')}?" if guess else "See spendbrake --help."
        raise LaunchError(f"There is no command {argv[1]!r}. {hint}")
    command = load_command_class(get_commands()[name], name)
    if name in NEED_NO_DATABASE:
        # makemigrations looks at the database's history if it can. Here it need not.
        warnings.filterwarnings("ignore", "Got an error checking a consistent migration history")
        logging.getLogger("psycopg.pool").setLevel(logging.ERROR)
        command.run_from_argv(argv)
        return
    _check_options(command, argv)
    with database.reached(create=name in CREATE_THE_DATABASE):
        try:
            _get_ready_for(name)
            command.run_from_argv(argv)
        except db.ProgrammingError, psycopg.ProgrammingError:
            if name not in ("migrate", "prepare"):  # Checked only now, since it is slow and a kill should be quick.
                import_string("governance.launcher.installation.check_up_to_date")()
            raise
        finally:
            database.drop_connections()


def _check_options(command: BaseCommand, argv: list[str]) -> None:
    """Answers --help, or refuses a bad option, before any database is started for it."""
    parser = command.create_parser(*argv[:2])
    parser.called_from_command_line = True
    parser.parse_args(argv[2:])


def _get_ready_for(name: str) -> None:
    if name in NAME_THE_DATABASE:
        print(f"Using {database.describe()}.", file=sys.stderr)
    if name == "create_key" and not database.is_installed():
        call_command("prepare")
    if name in NAME_THE_DATABASE | NEED_THE_SECRET_KEY and not database.is_installed():
        raise LaunchError("That database has not been set up. Check the settings, or run `spendbrake serve` first.")
    if name in NEED_THE_SECRET_KEY:
        import_string("governance.launcher.installation.check_secret_key")()
