"""The faults. Each ends by itself, and touches only processes of the servers that this run started."""

import signal
import time
from contextlib import contextmanager, suppress

import httpx2
import psutil

from tests.support.waiting import eventually

WRITERS_COMMIT = b";COMMIT"


@contextmanager
def frozen(processes):
    try:
        signal_all(processes, signal.SIGSTOP)
        yield
    finally:
        signal_all(processes, signal.SIGCONT)


def signal_all(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def family(pid):
    with suppress(psutil.NoSuchProcess):
        return [process := psutil.Process(pid), *process.children(recursive=True)]
    return []


class Nemesis:
    def __init__(self, rng, postgres, nodes, database_proxy, http_proxies):
        self.rng, self.postgres, self.nodes = rng, postgres, nodes
        self.database_proxy, self.http_proxies = database_proxy, http_proxies
        self.refusals_s = []  # How long each 503 took while the database was away.
        self.faults = {
            **{f"kill {role}": lambda role=role: self.kill(role) for role in ("web", "supervisor", "worker")},
            **{f"freeze {role}": lambda role=role: self.freeze(role) for role in ("web", "supervisor", "worker")},
            "crash PostgreSQL": self.crash_postgres,
            "freeze PostgreSQL": self.freeze_postgres,
            "cut before a commit": lambda: self.cut(database_proxy, WRITERS_COMMIT, delivered=False),
            "cut after a commit": lambda: self.cut(database_proxy, WRITERS_COMMIT, delivered=True),
            "drop a reserve's reply": lambda: self.cut(rng.choice(http_proxies), b"reservations HTTP", delivered=True),
            "drop a settle's reply": lambda: self.cut(rng.choice(http_proxies), b"/settle HTTP", delivered=True),
        }

    def schedule(self, count):
        """Every kind in turn, each time round in a new order."""
        rounds = (self.rng.sample(list(self.faults), len(self.faults)) for _ in range(count))
        return [name for names in rounds for name in names][:count]

    def victim(self, role):
        node = self.rng.choice(self.nodes)
        return family(eventually(lambda: node.pids(role))[0])

    def kill(self, role):
        signal_all(self.victim(role), signal.SIGKILL)

    def freeze(self, role):
        # The longest outlasts the five seconds for which a holder may keep the ledger lock.
        with frozen(self.victim(role)):
            time.sleep(self.rng.choice((0.3, 0.3, 1, 1, 2, 7 if role == "web" else 3)))

    def cut(self, proxy, marker, *, delivered):
        before = proxy.sprung
        proxy.cut(marker, delivered=delivered)
        eventually(lambda: proxy.sprung > before, 60, every_s=0.01)

    def crash_postgres(self):
        self._wait_for_service()
        with self.postgres.away():
            self._expect_503()
        self._wait_for_service()

    def freeze_postgres(self):
        self._wait_for_service()
        with frozen(family(self.postgres.pid)):
            self._expect_503()
        self._wait_for_service()

    def _reserve(self, node):
        return node.admin.post("/reservations", json={"tenant": "probe", "usd": "0.01", "dry_run": True})

    def _expect_503(self):
        reply = self._reserve(self.rng.choice(self.nodes))
        assert (reply.status_code, reply.json()["code"]) == (503, "unavailable"), reply.text
        self.refusals_s.append(reply.elapsed.total_seconds())

    def _wait_for_service(self):
        def serves(node):
            with suppress(httpx2.TransportError):
                return self._reserve(node).status_code == 201
            return False

        eventually(lambda: all(map(serves, self.nodes)), 60)
