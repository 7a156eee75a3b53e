"""A primary with a synchronous standby, which can stall, leave, and take over."""

import os
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from governance.launcher import programs
from governance.launcher.cluster import Cluster
from tests.faults.proxy import DatabaseProxy
from tests.support import disks
from tests.support.postgres import Postgres, sql
from tests.support.waiting import eventually

REPLICATION = {
    "synchronous_standby_names": "standby",
    "wal_keep_size": "256MB",
    "wal_retrieve_retry_interval": "100ms",
    "shared_buffers": "32MB",
}


class Member:
    """A cluster on a small disk of its own, if the machine allows that."""

    def __init__(self, copy_of=None):
        with ExitStack() as stack:
            own = disks.small_disk() if disks.can_mount() else tempfile.TemporaryDirectory(prefix="spendbrake-")
            self.disk = Path(stack.enter_context(own))
            self.cluster = Cluster(self.disk)
            if copy_of:
                self._copy(copy_of)
            stack.enter_context(self.cluster)
            # Its standby's way in. That user could not enter the folder with the socket.
            self.link = stack.enter_context(DatabaseProxy(self.cluster.url))
            self.close = stack.pop_all().close

    def _copy(self, primary):
        home, data = self.cluster.home, self.cluster.home / "data"
        program = programs.server_for(primary.cluster.home / "data").with_name("pg_basebackup")
        options = ["--checkpoint=fast", "--no-sync", "--no-manifest", "--pgdata", data, "--dbname", primary.cluster.url]
        subprocess.run([program, *options], check=True)
        (data / "standby.signal").touch()
        with (data / "postgresql.auto.conf").open("a") as conf:
            conf.write(f"primary_conninfo = '{primary.link.url}?application_name=standby'\n")
        owner = primary.cluster.home.stat()
        for path in (home, *home.rglob("*")):
            os.chown(path, owner.st_uid, owner.st_gid)


class Replicated(Postgres):
    """A context manager. `front` always leads to the primary, as a failover manager's address does."""

    def __enter__(self):
        with ExitStack() as stack:
            self._lead(Member())
            stack.callback(lambda: self.primary.close())
            self.front = stack.enter_context(DatabaseProxy(self.url))
            for name, value in REPLICATION.items():
                sql(self.url, f"ALTER SYSTEM SET {name} = '{value}'")
            sql(self.url, "SELECT pg_reload_conf()")
            self._add_standby()
            stack.callback(lambda: self.standby.close())
            self._exit = stack.pop_all()
        return self

    def stalled(self):
        """While this lasts, nothing reaches the standby, and neither side is told."""
        return self.primary.link.stalled()

    @contextmanager
    def without_standby(self):
        with self.stalled():
            self.primary.link.sever()
            yield

    def interrupt_commits(self, function):
        """With `pg_terminate_backend` or `pg_cancel_backend`. They stay committed here, and nowhere else."""
        return len(sql(self.url, f"SELECT {function}(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"))

    def fail_over(self):
        """Call it while the standby is stalled: whatever has not reached it is lost."""
        lost = self.primary
        self._lead(self.standby)
        self.front.lead_to(self.url)
        lost.close()
        assert sql(self.url, "SELECT pg_promote()") == [(True,)]
        self._add_standby()

    def wait_for_standby(self):
        in_step = "SELECT 1 FROM pg_stat_replication WHERE sync_state = 'sync' AND state = 'streaming'"
        eventually(lambda: sql(self.url, in_step), 60)

    def _lead(self, member):
        self.primary, self.cluster, self.url = member, member.cluster, member.cluster.url

    def _add_standby(self):
        self.standby = Member(copy_of=self.primary)
        self.wait_for_standby()
