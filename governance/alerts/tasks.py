import threading

from django.db import connection

from governance.alerts import leases, sending, sweeping
from governance.celery import app
from tenants import clock, heartbeats

CHANNELS_PER_TASK = 100

consuming = threading.Event()
_watch = sweeping.SupervisorWatch()


@app.task(name="alerts.sweep")
def sweep() -> None:
    """The only publisher."""
    try:
        now = clock.now()
        leases.renew(now)
        _watch.look(now)
        sweeping.route(now=now)
        # A worker cut off from its broker delivers nothing, so it publishes nothing and shows as quiet.
        if consuming.is_set():
            woken = sweeping.channels_to_wake(now=now)
            for start in range(0, len(woken), CHANNELS_PER_TASK):
                deliver.delay(woken[start : start + CHANNELS_PER_TASK])
            heartbeats.beat("worker", now)
    finally:
        connection.close()


@app.task(name="alerts.deliver")
def deliver(channel_ids: list[int]) -> None:
    sending.deliver(channel_ids=channel_ids)
