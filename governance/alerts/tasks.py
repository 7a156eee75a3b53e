import threading

from django.db import connection

from governance.alerts import leases, sending, sweeping
from governance.celery import app
from tenants import clock, heartbeats

THREADS = 200  # Each starts when first needed, and mostly waits for a receiver.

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
            for channel_id in sweeping.channels_to_wake(now=now, threads=THREADS):
                deliver.delay(channel_id)
            heartbeats.beat("worker", now)
    finally:
        connection.close()


@app.task(name="alerts.deliver")
def deliver(channel_id: int) -> None:
    sending.deliver(channel_id=channel_id)
