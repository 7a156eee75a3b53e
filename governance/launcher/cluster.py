"""The private PostgreSQL in a data folder. Any number of processes may use it at once; see postgres_keeper.py."""

import fcntl
import os
import pwd
import re
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Self

import psycopg

from governance import config
from governance.database import outages
from governance.launcher import files, postgres_keeper, programs
from governance.launcher.errors import LaunchError

MAX_SOCKET_PATH = 103 if sys.platform == "darwin" else 107
READY_WITHIN_S = 900  # Recovery after a crash replays up to `max_wal_size` of log.
READY_ON_A_FULL_DISK_S = 3
ACCOUNTS = ("spendbrake", "postgres", "nobody")


class Cluster:
    """As a context manager: running from entry, and stopped on exit unless another process still uses it."""

    def __init__(self, folder: Path, *, durable: bool = True, throw_away: bool = False) -> None:
        self.folder = folder
        self.home = folder / "postgres"
        self.url = config.private_database_url(folder)
        self._options = ["--not-durable"] * (not durable) + ["--throw-away"] * throw_away
        self._keeper: subprocess.Popen[bytes] | None = None
        self._log_start = 0

    @classmethod
    def temporary(cls, *, durable: bool = False) -> Self:
        """In a new folder, which is deleted when its last user ends, even by SIGKILL."""
        return cls(Path(tempfile.mkdtemp(prefix="spendbrake-")), durable=durable, throw_away=True)

    @property
    def exists(self) -> bool:
        return (self.home / "data").exists()

    def __enter__(self) -> Self:
        if len(os.fsencode(self.home / ".s.PGSQL.5432")) > MAX_SOCKET_PATH or "," in str(self.home):
            raise LaunchError(
                f"{self.folder} cannot hold a Unix socket: its path is too long or has a comma. "
                "Set SPENDBRAKE_DATA_DIR to a shorter path, or to a symbolic link to this one."
            )
        self._program = programs.server_for(self.home / "data")
        self._make_home()
        self._lease = os.open(self.home, os.O_RDONLY)
        try:
            fcntl.flock(self._lease, fcntl.LOCK_SH)  # Waits out a keeper that is stopping.
            self.wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        while files.try_lock(self._lease) and self._is_kept():
            # We were the last user. Stand aside for the keeper, then wait until it has finished.
            fcntl.flock(self._lease, fcntl.LOCK_UN)
            time.sleep(postgres_keeper.POLL_S)
            fcntl.flock(self._lease, fcntl.LOCK_SH)
        os.close(self._lease)
        if self._keeper:  # It may go on for other users, so it is reaped in the background.
            threading.Thread(target=self._keeper.wait, daemon=True).start()

    def wait_until_ready(self) -> None:
        began = time.monotonic()
        self.revive()
        while not self.answers():
            waited_s, gave_up = time.monotonic() - began, self._keeper and self._keeper.poll()
            if (gave_up or waited_s > READY_ON_A_FULL_DISK_S) and outages.is_full(self.home):
                raise LaunchError(
                    f"PostgreSQL cannot start: the disk that holds {self.folder} is full. Make room on it."
                )
            if gave_up or waited_s > READY_WITHIN_S:
                raise LaunchError(f"PostgreSQL did not start: {self._complaint()} (see {self.home / 'log'}).")
            time.sleep(0.02)
            if not self._keeper:
                self.revive()

    def revive(self) -> None:
        """Starts a keeper unless there is one."""
        if self._keeper and self._keeper.poll() is None:
            return
        self._keeper = None
        lock = files.open_private(self.home / "keeper.pid", os.O_RDWR)
        try:
            if files.try_lock(lock):
                command = [sys.executable, "-P", "-m", postgres_keeper.__name__, str(self.home), str(self._program)]
                with os.fdopen(files.open_private(self.home / "log", os.O_WRONLY | os.O_APPEND), "ab") as log:
                    self._log_start = log.tell()
                    self._keeper = subprocess.Popen(
                        [*command, f"--lock={lock}", *self._options],
                        stdin=subprocess.DEVNULL,
                        stdout=log,
                        stderr=log,
                        pass_fds=[lock],
                        start_new_session=True,  # Ctrl-C must not reach PostgreSQL while calls drain.
                    )
        finally:
            os.close(lock)

    def _make_home(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.home.mkdir(mode=0o700, exist_ok=True)
        if self.home.stat().st_mode & 0o077:
            self.home.chmod(0o700)  # The socket asks for no password, and a copied folder may have lost its mode.
        if os.geteuid() == 0 and self.home.stat().st_uid == 0:
            os.chown(self.home, *self._unprivileged_owner(), follow_symlinks=False)

    def _unprivileged_owner(self) -> tuple[int, int]:
        folder = self.folder.stat()
        if folder.st_uid != 0:
            return folder.st_uid, folder.st_gid
        known = {account.pw_name: account for account in pwd.getpwall()}
        for name in ACCOUNTS:
            if name in known:
                return known[name].pw_uid, known[name].pw_gid
        raise LaunchError("PostgreSQL will not run as root. Add a user for it: useradd --system spendbrake")

    def _is_kept(self) -> bool:
        try:
            with (self.home / "keeper.pid").open() as lock:
                return not files.try_lock(lock.fileno())
        except FileNotFoundError:
            return False

    def answers(self) -> bool:
        try:
            psycopg.connect(self.url, connect_timeout=2).close()
        except psycopg.OperationalError:
            return False
        return True

    def _complaint(self) -> str:
        log = (self.home / "log").read_bytes()[self._log_start :].decode(errors="replace")
        found = re.search(r"(?:FATAL|PANIC|error): +(?! |the database system is)(.*)", log)
        return found[1] if found else "it gave no reason"
