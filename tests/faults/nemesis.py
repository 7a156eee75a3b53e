"""The faults. Each ends by itself, and touches only processes of the servers that this run started."""

import signal
import time
from contextlib import contextmanager, suppress

import httpx2
import psutil

from tests.support import disks
from tests.support.server import is_listening
from tests.support.waiting import eventually

WRITERS_COMMIT = b";COMMIT"
# In a round of the full run, the faults that take no time come this often, and the others once.
QUICK = {"kill": 2, "cut": 3, "drop": 3}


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
    def __init__(self, rng, postgres, nodes, http_proxies, workload):
        self.rng, self.postgres, self.nodes = rng, postgres, nodes
        self.workload = workload
        self.refusals_s = []  # How long each 503 took while the database was away.
        self.faults = {
            **{f"kill {role}": lambda role=role: self.kill(role) for role in ("web", "supervisor", "worker")},
            **{f"freeze {role}": lambda role=role: self.freeze(role) for role in ("web", "supervisor", "worker")},
            "crash PostgreSQL": self.crash_postgres,
            "freeze PostgreSQL": self.freeze_postgres,
            "cut before a commit": lambda: self.cut(postgres.front, WRITERS_COMMIT, delivered=False),
            "cut after a commit": lambda: self.cut(postgres.front, WRITERS_COMMIT, delivered=True),
            "drop a reserve's reply": lambda: self.cut(rng.choice(http_proxies), b"reservations HTTP", delivered=True),
            "drop a settle's reply": lambda: self.cut(rng.choice(http_proxies), b"/settle HTTP", delivered=True),
            "stall the standby": lambda: self.without_replication(postgres.stalled()),
            "lose the standby": lambda: self.without_replication(postgres.without_standby()),
            "fail over": lambda: self.without_replication(postgres.stalled(), then=postgres.fail_over),
            "lose a node in mid-stream": self.lose_node,
            **({"fill the disk": self.fill_disk} if disks.can_mount() else {}),
        }

    def schedule(self, count):
        """One of each kind, and then rounds of them all, each in a new order. With no count, only the first."""
        names = self.rng.sample(list(self.faults), len(self.faults))
        a_round = [name for name in self.faults for _ in range(QUICK.get(name.split()[0], 1))]
        while len(names) < (count or 0):
            names += self.rng.sample(a_round, len(a_round))
        return names[:count]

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

    def without_replication(self, cause, then=lambda: None):
        """Commits that wait for the standby are interrupted, so that their repeats find work that is not yet safe."""
        self._wait_for_service()
        with cause:
            eventually(lambda: self.postgres.interrupt_commits("pg_terminate_backend"), every_s=0.01)
            until = time.monotonic() + 0.7
            while time.monotonic() < until:
                self.postgres.interrupt_commits(self.rng.choice(("pg_terminate_backend", "pg_cancel_backend")))
                time.sleep(0.02)
            then()
        self._wait_for_service()

    def fill_disk(self):
        self._wait_for_service()
        node = self.rng.choice(self.nodes)
        with disks.full(self.postgres.primary.disk):
            eventually(lambda: node.admin.get(f"{node.url}/healthz").status_code == 503)
            time.sleep(1)
        self.postgres.cluster.wait_until_ready()
        self._wait_for_service()

    def lose_node(self):
        """The whole node, as when its machine goes."""
        self._wait_for_service()
        node = self.nodes[eventually(lambda: list(self.workload.streaming.values()), 60, every_s=0.005)[0]]
        signal_all(family(node.process.pid), signal.SIGKILL)
        node.process.wait()
        eventually(lambda: not is_listening(node.port))
        node.start()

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

        self.postgres.wait_for_standby()
        eventually(lambda: all(map(serves, self.nodes)), 60)
