"""The Celery worker and its beat, as threads of one process."""

import itertools
import logging
import os
import signal
import threading
from typing import Any

import kombu.exceptions
from celery import beat, bootsteps
from celery.worker import consumer, state
from django.db import InterfaceError, OperationalError

from governance.alerts import sending, tasks
from governance.celery import SWEEP_EVERY_S, app

logger = logging.getLogger(__name__)

RECONNECT_EVERY_S = 1


class InPlace(beat.Scheduler):
    """Runs each task itself. Sweeps sent through the broker would pile up there, and keep an idle database busy."""

    producer: Any = None  # The default connects to the broker first.
    _away = False

    def apply_entry(self, entry: beat.ScheduleEntry, producer: Any = None) -> None:
        try:
            app.tasks[str(entry.task)]()
            self._away = False
        except (OperationalError, InterfaceError, kombu.exceptions.OperationalError) as error:
            if not self._away:
                logger.warning("Alerts are waiting for the database or the broker: %s", error)
            self._away = True
        except Exception:
            logger.exception("A sweep failed")


class Consumer(consumer.Consumer):
    def ensure_connected(self, conn: kombu.Connection) -> kombu.Connection:
        """Celery's own waits grow to half a minute, by which every alert would be late after a long outage."""

        def warn_once(error: Exception, _wait_s: float) -> None:
            if not next(failures):
                logger.warning("Alerts are waiting for the broker: %s", error)

        failures = itertools.count()
        conn.ensure_connection(
            warn_once, interval_start=RECONNECT_EVERY_S, interval_step=0, callback=state.maybe_shutdown
        )
        return conn


class NoteConsuming(bootsteps.StartStopStep):
    """Celery stops and starts its consumer's steps as it loses and regains the broker."""

    requires = ("celery.worker.consumer.tasks:Tasks",)

    def start(self, parent: Any) -> None:
        tasks.consuming.set()

    def stop(self, parent: Any) -> None:
        tasks.consuming.clear()


def work() -> None:
    """Until SIGTERM or SIGINT. Sends under way are then finished and recorded."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, _stop)
    app.steps["consumer"].add(NoteConsuming)
    worker = app.WorkController(
        pool_cls="threads",
        consumer_cls=Consumer,
        concurrency=sending.THREADS,
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
    )
    beats = beat.Service(app, scheduler_cls=InPlace, max_interval=SWEEP_EVERY_S)
    threading.Thread(target=beats.start, name="beat", daemon=True).start()
    worker.start()


def _stop(*_: object) -> None:
    sending.stopping.set()
    state.should_stop = os.EX_OK  # type: ignore[assignment]
