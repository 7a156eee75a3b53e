import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from governance.launcher.cluster import Cluster
from governance.launcher.errors import LaunchError
from tests.support.postgres import sql
from tests.support.server import is_running


def pid_in(path):
    return int(path.read_text().split()[0])


def test_it_runs_while_anyone_uses_it_whoever_started_it(data_dir):
    def visit(_):
        with Cluster(data_dir, durable=False) as cluster:
            return sql(cluster.url, "SELECT 1")

    with Cluster(data_dir, durable=False) as first:
        postgres = pid_in(first.home / "data/postmaster.pid")
        second = Cluster(data_dir).__enter__()
    assert sql(second.url, "SELECT 1") == [(1,)]
    second.__exit__()
    assert not is_running(postgres)

    # Arrivals and departures now overlap with its starting and stopping.
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(visit, range(12))) == [[(1,)]] * 12


def test_it_is_closed_to_other_users_and_comes_back_by_itself(eventually):
    with Cluster.temporary() as cluster:
        assert {path.stat().st_mode & 0o777 for path in (cluster.folder, cluster.home)} == {0o700}
        assert sql(cluster.url, "SHOW listen_addresses") == [("",)]
        postgres = psutil.Process(pid_in(cluster.home / "data/postmaster.pid"))
        assert postgres.uids().real != 0

        postgres.kill()
        eventually(lambda: not is_running(postgres.pid) and cluster.answers())

        keeper, postgres = pid_in(cluster.home / "keeper.pid"), pid_in(cluster.home / "data/postmaster.pid")
        os.kill(keeper, signal.SIGKILL)
        eventually(lambda: not is_running(keeper) and not is_running(postgres))
        cluster.wait_until_ready()
        assert sql(cluster.url, "SELECT 1") == [(1,)]
    assert not cluster.folder.exists()


def test_a_cluster_that_cannot_start_says_why(data_dir):
    with Cluster(data_dir, durable=False) as cluster, (cluster.home / "data/postgresql.conf").open("a") as conf:
        conf.write("shared_bufers = 1GB\n")
    with pytest.raises(LaunchError, match=r"postgresql\.conf.* contains errors"), cluster:
        pass


def test_data_from_a_version_that_is_not_installed_names_that_version(data_dir):
    (data_dir / "postgres/data").mkdir(parents=True)
    (data_dir / "postgres/data/PG_VERSION").write_text("99\n")
    with pytest.raises(LaunchError, match="needs PostgreSQL 99"), Cluster(data_dir):
        pass


def test_a_folder_too_deep_for_a_socket_is_refused(data_dir):
    with pytest.raises(LaunchError, match="too long"), Cluster(data_dir / ("deep" * 25)):
        pass
