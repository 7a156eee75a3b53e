"""The small process that runs the private PostgreSQL for as long as anything uses it.

Each user holds a shared lock on the cluster's folder. The kernel drops that lock however the user ends, so the
keeper knows that the last one has gone when it can lock the folder for itself.
"""

import argparse
import ctypes
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from governance.launcher import files

POLL_S = 0.05
MAX_QUICK_DEATHS = 10
PR_SET_PDEATHSIG = 1
TUNING = {
    "listen_addresses": "''",
    "unix_socket_permissions": "0700",
    "max_connections": "300",
    "shared_buffers": "512MB",
    "work_mem": "16MB",
    "maintenance_work_mem": "256MB",
    "random_page_cost": "1.1",
    "max_wal_size": "4GB",
    "checkpoint_timeout": "15min",
    # Totals are rewritten with every hold, so vacuum has to keep up with them.
    "autovacuum_naptime": "10s",
    "autovacuum_vacuum_scale_factor": "0.05",
    "autovacuum_vacuum_cost_limit": "1000",
    "timezone": "UTC",
    # A failed statement would be logged with its values.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_checkpoints": "off",
}
NOT_DURABLE = ("--fsync=off", "--full_page_writes=off")


def _stop_with_keeper() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGINT)


class Postgres:
    def __init__(self, home: Path, program: Path, *, durable: bool) -> None:
        self.home, self.program, self.durable = home, program, durable
        self.seen_as = str(home)
        self.spawning: dict[str, Any] = {
            "cwd": "/",
            "env": {"PATH": os.defpath, "LC_ALL": "C"},
            "preexec_fn": _stop_with_keeper,
        }
        if os.geteuid() == 0:
            owner = home.stat()
            self.spawning |= {"user": owner.st_uid, "group": owner.st_gid, "extra_groups": []}
            if sys.platform == "linux":
                # The folders above may be closed to that user. An open descriptor lets it into this one alone.
                descriptor = os.open(home, os.O_RDONLY)
                self.seen_as = f"/proc/self/fd/{descriptor}"
                self.spawning["pass_fds"] = [descriptor]

    def create(self) -> None:
        """Built under another name, so that an interrupted first start leaves no half-made cluster."""
        draft, seen_as = self.home / "draft", f"{self.seen_as}/draft"
        shutil.rmtree(draft, ignore_errors=True)
        letters = "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8"
        initdb = [str(self.program.with_name("initdb")), seen_as, "--username=spendbrake", "--auth=trust"]
        initdb += ["--encoding=UTF8", "--locale=C", f"--lc-ctype={letters}"]
        initdb += ["--data-checksums" if self.durable else "--no-sync"]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **self.spawning)
        single = [str(self.program), "--single", "-D", seen_as, *self._safety(), "postgres"]
        subprocess.run(
            single, input=b"CREATE DATABASE spendbrake", check=True, stdout=subprocess.DEVNULL, **self.spawning
        )
        with os.fdopen(files.open_private(draft / "postgresql.conf", os.O_WRONLY | os.O_APPEND), "w") as conf:
            conf.writelines(f"{name} = {value}\n" for name, value in TUNING.items())
        files.sync(draft / "postgresql.conf")
        draft.rename(self.home / "data")
        files.sync(self.home)

    def start(self) -> subprocess.Popen[Any]:
        # The setting is a list, so the folder is quoted.
        command = [str(self.program), "-D", f"{self.seen_as}/data", "-k", f'"{self.seen_as}"', "-p", "5432"]
        return subprocess.Popen([*command, *self._safety()], **self.spawning)

    def _safety(self) -> tuple[str, ...]:
        return ("--fsync=on",) if self.durable else NOT_DURABLE


def keep(postgres: Postgres) -> None:
    users = os.open(postgres.home, os.O_RDONLY)
    if not (postgres.home / "data").exists():
        postgres.create()
    server, started_at, quick_deaths = postgres.start(), time.monotonic(), 0
    while not files.try_lock(users):
        time.sleep(POLL_S)
        if server.poll() is not None:
            quick_deaths = quick_deaths + 1 if time.monotonic() - started_at < 1 else 0
            if quick_deaths == MAX_QUICK_DEATHS:
                sys.exit(1)
            time.sleep(4 * POLL_S)
            server, started_at = postgres.start(), time.monotonic()
    server.send_signal(signal.SIGINT)  # PostgreSQL's fast shutdown.
    server.wait()


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("home", type=Path)
    parser.add_argument("program", type=Path)
    parser.add_argument("--lock", type=int, required=True, help="the descriptor that marks this keeper as alive")
    parser.add_argument("--not-durable", action="store_true")
    parser.add_argument("--throw-away", action="store_true")
    arguments = parser.parse_args()
    os.ftruncate(arguments.lock, 0)
    with suppress(OSError):  # On a full disk. The lock is what counts, and PostgreSQL may still start.
        os.write(arguments.lock, b"%d\n" % os.getpid())
    try:
        keep(Postgres(arguments.home, arguments.program, durable=not arguments.not_durable))
    except (subprocess.CalledProcessError, OSError) as error:
        sys.exit(f"error: {error}")
    if arguments.throw_away:
        shutil.rmtree(arguments.home.parent)
    os.close(arguments.lock)  # Before the folder's lock goes, so that whoever waits on it starts a new keeper.


if __name__ == "__main__":
    main()
