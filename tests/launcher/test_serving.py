import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil

from governance import config
from governance.launcher import children
from tests.support.postgres import sql
from tests.support.server import Server, is_listening, is_running


def family(server):
    return [process.pid for process in psutil.Process(server.process.pid).children(recursive=True)]


def test_a_private_installation_drains_on_sigterm_and_never_leaves_anything_running(eventually):
    with Server(roles="web,supervisor,worker") as server:
        folder = server.folder / "data"
        assert f"{server.url}/setup/" in server.log
        assert (folder / "secret-key").stat().st_mode & 0o777 == 0o600
        assert sql(config.private_database_url(folder), "SHOW fsync") == [("on",)]
        eventually(lambda: server.client().get(f"{server.url}/healthz").json()["status"] == "ok", 60, every_s=0.3)

        body = json.dumps({"slug": "acme", "daily_limit_usd": "5"}).encode()
        head = (
            f"POST /api/v1/tenants HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {server.admin_key}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n"
        )
        everyone = family(server)
        with socket.create_connection(("127.0.0.1", server.port)) as call:
            call.sendall(head.encode())
            assert b"100 Continue" in call.recv(1024)
            server.process.terminate()
            eventually(lambda: not is_listening(server.port))
            call.sendall(body)
            assert b"201 Created" in call.recv(1024)
        assert server.stop() == 0
        assert not any(map(is_running, everyone))

        server.start()
        assert server.admin.get("/tenants/acme").status_code == 200
        everyone = family(server)
        server.process.kill()
        eventually(lambda: not any(map(is_running, everyone)), 60)


def test_workers_share_connections_and_a_dead_child_is_replaced(start_server, eventually):
    server = start_server(workers=2)
    with ExitStack() as stack:
        for _ in range(60):
            stack.enter_context(socket.create_connection(("127.0.0.1", server.port)))

        def accepted(pid):
            return sum(each.laddr.port == server.port for each in psutil.Process(pid).net_connections() if each.raddr)

        eventually(lambda: min(map(accepted, server.pids("web"))) >= 10)

    killed = {*server.pids("web"), *server.pids("supervisor")}
    for pid in killed:
        os.kill(pid, signal.SIGKILL)
    # Not refused: the connection waits for a replacement.
    assert server.client().get(f"{server.url}/healthz").status_code == 200
    eventually(lambda: len({*server.pids("web"), *server.pids("supervisor")} - killed) == 3)


def test_a_child_that_stops_beating_is_replaced(monkeypatch, eventually):
    class Frozen(children.Child):
        starts = children.FORK.RawValue("i", 0)

        def freeze(self):
            self.starts.value += 1
            self.beat()
            os.kill(os.getpid(), signal.SIGSTOP)

    monkeypatch.setattr(children, "FROZEN_AFTER_S", 0.2)
    child = Frozen("web", lambda: child.freeze())
    try:
        eventually(lambda: child.tend(last_call_s=0, before=lambda: None) or child.starts.value >= 2)
    finally:
        child.kill()


def test_nodes_that_start_together_migrate_once_and_may_each_have_one_role(postgres, eventually):
    with postgres.database(migrated=False) as url, ExitStack() as stack, ThreadPoolExecutor() as threads:
        nodes = [Server(database_url=url, roles=role) for role in ("web", "supervisor")]
        web, supervisor = threads.map(stack.enter_context, nodes)
        assert (web.log + supervisor.log).count("Migrating the database") == 1
        assert not web.pids("supervisor")
        assert not is_listening(supervisor.port)
        eventually(lambda: web.client().get(f"{web.url}/healthz").json()["supervisor"]["ok"])
