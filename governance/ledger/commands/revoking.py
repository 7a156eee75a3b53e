"""Revoking a key. The runs that it started have credentials of their own, so they go on unless they are stopped."""

from django.db.models import QuerySet

from governance.ledger.commands.recovery import RUNS_PER_TRANSACTION
from governance.ledger.commands.runs import StopRun
from governance.ledger.engine.batch import execute_all
from governance.ledger.models import Run
from tenants import keys
from tenants.errors import Problem
from tenants.models import ApiKey


def live_runs() -> QuerySet[Run]:
    """Those that can spend with nobody's decision."""
    return Run.objects.filter(state__in=(Run.State.RUNNING, Run.State.RESUMABLE))


def perhaps_started_by(key: ApiKey) -> QuerySet[Run]:
    """Live runs that it could have started. Those from before runs recorded their key name none."""
    if key.role not in (ApiKey.Role.SERVICE, ApiKey.Role.ADMIN):
        return Run.objects.none()
    runs = live_runs().filter(key_id=None, started_at__gte=key.created_at)
    runs = runs.filter(started_at__lte=key.revoked_at) if key.revoked_at else runs
    return runs.filter(tenant_id=key.tenant_id) if key.tenant_id else runs


def revoke_key(*, actor: str, key_id: int, stop_runs: bool = False) -> int:
    """Returns how many runs it stopped. They wait under Recovery, with their work kept."""
    key = keys.revoke(actor=actor, key_id=key_id)
    run_ids = list(live_runs().filter(key_id=key_id).values_list("id", flat=True)) if stop_runs else []
    note, stopped = f"The key that started it, {key.hint}…, was revoked.", 0
    for start in range(0, len(run_ids), RUNS_PER_TRANSACTION):
        chunk = run_ids[start : start + RUNS_PER_TRANSACTION]
        results = execute_all(
            [StopRun(run_id=str(run_id), reason="operator", note=note, actor=actor) for run_id in chunk]
        )
        stopped += sum(not isinstance(result, Problem) for result in results)  # The others have just ended.
    return stopped
