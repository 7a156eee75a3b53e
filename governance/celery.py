"""The Celery app. The database says what is owed; a message only wakes a worker, so losing one loses nothing."""

from celery import Celery
from django.conf import settings

SWEEP_EVERY_S = 1
BROKER_TIMEOUT_S = 3
_broker_url = settings.BROKER_URL or "pgmq://database"  # Our transport connects by DATABASE_URL.
_OPTIONS_BY_SCHEME: dict[str, dict[str, object]] = {
    # A long poll would pin a snapshot, and so bloat the ledger's busiest rows.
    "pgmq": {"wait_time_seconds": 0, "polling_interval": 0.25, "visibility_timeout": 30},
    "redis": {"socket_timeout": BROKER_TIMEOUT_S, "socket_connect_timeout": BROKER_TIMEOUT_S, "socket_keepalive": True},
}

# Celery's Django fix-up would put the current folder on the import path, and import every view.
app = Celery("spendbrake", fixups=[])
app.conf.update(
    # Unlike `broker_url`, these two are not overridden by another project's CELERY_BROKER_URL.
    broker_read_url=_broker_url,
    broker_write_url=_broker_url,
    broker_transport=None if settings.BROKER_URL else "governance.alerts.broker:Transport",
    broker_transport_options=_OPTIONS_BY_SCHEME.get(_broker_url.partition(":")[0].removesuffix("s"), {}),
    broker_connection_timeout=BROKER_TIMEOUT_S,
    broker_connection_retry_on_startup=True,
    broker_channel_error_retry=True,
    task_default_queue="spendbrake_alerts",
    task_ignore_result=True,
    task_publish_retry_policy={"max_retries": 1},  # Replaces a connection that an outage left dead.
    result_expires=None,
    worker_enable_remote_control=False,
    worker_prefetch_multiplier=1,
    worker_cancel_long_running_tasks_on_connection_loss=False,
    beat_schedule={"sweep": {"task": "alerts.sweep", "schedule": SWEEP_EVERY_S}},
)
