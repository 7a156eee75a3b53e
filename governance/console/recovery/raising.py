"""The higher limit that a resume offers to each run that a limit of its own has stopped."""

from collections import defaultdict
from decimal import ROUND_UP, Decimal
from uuid import UUID

from django.db.models import QuerySet

from governance.ledger.models import Feature, Run
from governance.ledger.runs import limits

# Resuming restarts the deadline and forgets the repeats and the stall score, so those need no raising.
LIMIT_BEHIND = {
    "run_budget": "max_usd",
    "call_budget": "max_call_usd",
    "step_cap": "max_steps",
    "token_cap": "max_tokens",
    "call_timeout": "call_timeout_s",
}
RAISE_FACTOR = 2
Raised = Decimal | int | None  # None leaves the limit as it is.


def raised_limits(stopped: QuerySet[Run]) -> dict[tuple[str, str], dict[UUID, Raised]]:
    """By feature and reason, and then by run."""
    needed = ("feature_id", "stop_reason", "stop", "tightened", "decided")
    runs = list(stopped.filter(stop_reason__in=LIMIT_BEHIND).only(*needed).order_by("feature_id", "stop_reason"))
    features = {
        each.slug: limits.of_feature(each) for each in Feature.objects.filter(pk__in={r.feature_id for r in runs})
    }
    found: dict[tuple[str, str], dict[UUID, Raised]] = defaultdict(dict)
    for run in runs:
        assert run.stop_reason and run.stop
        name = LIMIT_BEHIND[run.stop_reason]
        in_force = getattr(limits.of_run(features[run.feature_id], run), name)
        # The feature's may have been raised since, and an earlier decision would hide that.
        undecided = getattr(limits.before_decisions(features[run.feature_id], run), name)
        limit, used, requested = (Decimal(str(run.stop.get(part, 0))) for part in ("limit", "used", "requested"))
        raised = max(RAISE_FACTOR * limit, used + requested, Decimal(in_force or 0), Decimal(undecided or 0))
        rounded = raised.quantize(Decimal("0.01"), ROUND_UP) if name.endswith("usd") else int(raised)
        found[run.feature_id, run.stop_reason][run.id] = None if in_force is None else rounded
    return found
