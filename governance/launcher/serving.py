"""One node: its database, its child processes, and their orderly end."""

import gc
import logging
import os
import signal
import socket
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from functools import partial

import django
from django.conf import settings
from django.core.management import call_command
from django.urls import get_resolver
from django.utils.module_loading import import_string

from governance.launcher import children, database, secret, web
from governance.launcher.children import Child
from governance.launcher.cluster import Cluster
from governance.launcher.errors import LaunchError

logger = logging.getLogger(__name__)
COMMAND_BY_ROLE = {"supervisor": "supervise", "worker": "deliver"}
ROLES = ("web", *COMMAND_BY_ROLE)
WIND_DOWN_S = 10  # For a process to finish its last writes, after any calls have drained.
INSTALLATION_VARIABLES = (
    "DATABASE_URL",
    "SPENDBRAKE_SECRET_KEY",
    "SPENDBRAKE_BROKER_URL",
    "SPENDBRAKE_PUBLIC_URL",
    "EMAIL_URL",
)


def default_workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, 4)


def announce() -> None:
    print(f"Spendbrake is ready at {settings.PUBLIC_URL}", flush=True)


def _offer_setup() -> None:
    """Printed before the workers start, so that whoever sees /healthz answer can find it."""
    if path := import_string("tenants.people.setup_link")():
        print(f"Create the first admin at {settings.PUBLIC_URL}{path}", flush=True)


def serve(
    *,
    host: str,
    port: int,
    workers: int,
    roles: Collection[str] = ROLES,
    cluster: Cluster | None = None,
    extra_children: Sequence[Child] = (),
    when_ready: Callable[[], None] = announce,
) -> None:
    """Runs until SIGTERM or Ctrl-C. Call it before Django reads its settings, which follow from the arguments.

    A `cluster`, such as `Cluster.temporary()`, replaces the installation that the environment names.
    `when_ready` is called once the web workers answer; it may use the ORM, and should return promptly.
    It takes the place of the lines that give the address and the set-up link.
    """
    os.environ.update(SPENDBRAKE_HOST=host, SPENDBRAKE_PORT=str(port))
    web.raise_open_file_limit()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Until the children run, it ends us as Ctrl-C does.
    with ExitStack() as stack:
        if cluster:
            for name in INSTALLATION_VARIABLES:
                os.environ.pop(name, None)
            os.environ["SPENDBRAKE_DATA_DIR"] = str(cluster.folder)
            stack.enter_context(cluster)
        listeners = [stack.enter_context(each) for each in web.listen(host, port, workers)] if "web" in roles else []
        cluster = cluster or stack.enter_context(database.reached(create=True))
        secret.ensure()
        django.setup()
        logging.captureWarnings(True)
        call_command("prepare")
        if listeners:
            import_string("governance.launcher.installation.note_address")()
        if listeners and when_ready is announce:
            _offer_setup()
        background = [
            Child(role, partial(call_command, name)) for role, name in COMMAND_BY_ROLE.items() if role in roles
        ]
        node = Node(listeners, [*background, *extra_children], cluster)
        stack.callback(node.stop)
        node.run(when_ready if listeners else lambda: print(f"Spendbrake is ready: {', '.join(roles)}", flush=True))


class Node:
    def __init__(self, listeners: list[socket.socket], background: list[Child], cluster: Cluster | None) -> None:
        # We keep every socket open, so that connections wait for a dead worker's replacement and are not refused.
        self.workers = [web.Worker(listener) for listener in listeners]
        self.background = background
        self.cluster = cluster
        self.signals: list[int] = []

    def run(self, when_ready: Callable[[], None]) -> None:
        if self.workers:
            get_resolver().check()  # Imports every view once, for all the workers to share.
        for number in children.STOP_SIGNALS:
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # Respect nohup.
                signal.signal(number, lambda received, _: self.signals.append(received))
        database.drop_connections()  # Neither a connection nor the pool's threads may cross a fork.
        gc.freeze()
        self._tend()
        while not self.signals and not all(worker.has_beaten for worker in self.workers):
            if not all(worker.is_alive for worker in self.workers):
                raise LaunchError("A web worker failed to start. The log above has the cause.")
            time.sleep(children.TICK_S)
        if not self.signals:
            when_ready()
            database.drop_connections()
        while not self.signals:
            self._tend()
            time.sleep(children.TICK_S)

    def stop(self) -> None:
        """Web workers go first: calls in flight still need the supervisor and any simulated provider."""
        logger.info("Stopping once the calls in flight have ended", extra={"grace_s": settings.GRACE_S})
        self._close_listeners(but=None)
        children.stop(self.workers, within_s=settings.GRACE_S + WIND_DOWN_S, hurry=self._is_impatient)
        children.stop(self.background, within_s=WIND_DOWN_S, hurry=self._is_impatient)

    def _is_impatient(self) -> bool:
        # Only Ctrl-C counts: make and other wrappers repeat a SIGTERM that we have already had.
        return signal.SIGINT in self.signals[1:]

    def _tend(self) -> None:
        if self.cluster:
            self.cluster.revive()
        for child in (*self.workers, *self.background):
            child.tend(last_call_s=settings.GRACE_S + WIND_DOWN_S, before=partial(self._close_listeners, but=child))

    def _close_listeners(self, *, but: Child | None) -> None:
        for worker in self.workers:
            if worker is not but:
                worker.listener.close()
