"""The ledger's tables. Only `statements` writes money; everything else reads it."""

from governance.ledger.models.alerts import Alert
from governance.ledger.models.counters import Counter, ObservedTotal, SharedTotal
from governance.ledger.models.features import DAY_S, DEFAULT_FEATURE, Feature
from governance.ledger.models.holds import Correction, Hold
from governance.ledger.models.references import UNCHECKED
from governance.ledger.models.runs import Checkpoint, Run, RunEvent
from governance.ledger.models.stops import Stop
from governance.ledger.models.totals import (
    DayTotal,
    MonthTotal,
    PrunedTotal,
    QuarterTotal,
    RefusalTotal,
    UnpricedModel,
    UsageTotal,
    UserTotal,
)

__all__ = [
    "DAY_S",
    "DEFAULT_FEATURE",
    "UNCHECKED",
    "Alert",
    "Checkpoint",
    "Correction",
    "Counter",
    "DayTotal",
    "Feature",
    "Hold",
    "MonthTotal",
    "ObservedTotal",
    "PrunedTotal",
    "QuarterTotal",
    "RefusalTotal",
    "Run",
    "RunEvent",
    "SharedTotal",
    "Stop",
    "UnpricedModel",
    "UsageTotal",
    "UserTotal",
]
