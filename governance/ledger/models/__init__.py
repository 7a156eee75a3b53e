"""The ledger's tables. Only `statements` writes money; everything else reads it."""

from governance.ledger.models.alerts import Alert
from governance.ledger.models.features import DAY_S, DEFAULT_FEATURE, Feature
from governance.ledger.models.holds import Correction, Hold
from governance.ledger.models.references import UNCHECKED
from governance.ledger.models.runs import Checkpoint, Repeat, Run, RunEvent
from governance.ledger.models.totals import (
    DayTotal,
    PrunedTotal,
    QuarterTotal,
    RefusalTotal,
    StopTotal,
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
    "Repeat",
    "Run",
    "RunEvent",
    "StopTotal",
    "UnpricedModel",
    "UsageTotal",
]
