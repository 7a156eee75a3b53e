"""The ledger's tables. Only `statements` writes money; everything else reads it."""

from governance.ledger.models.alerts import Alert
from governance.ledger.models.features import DAY_S, DEFAULT_FEATURE, Feature
from governance.ledger.models.holds import Correction, Hold
from governance.ledger.models.references import UNCHECKED
from governance.ledger.models.runs import Checkpoint, Run, RunEvent
from governance.ledger.models.stops import Stop
from governance.ledger.models.totals import (
    DayTotal,
    PrunedTotal,
    QuarterTotal,
    RefusalTotal,
    UnpricedModel,
    UsageTotal,
)

__all__ = [
    "DAY_S",
    "DEFAULT_FEATURE",
    "UNCHECKED",
    "Alert",
    "Checkpoint",
    "Correction",
    "DayTotal",
    "Feature",
    "Hold",
    "PrunedTotal",
    "QuarterTotal",
    "RefusalTotal",
    "Run",
    "RunEvent",
    "Stop",
    "UnpricedModel",
    "UsageTotal",
]
