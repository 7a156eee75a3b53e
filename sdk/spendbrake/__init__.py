"""Reserve a call's worst-case cost before making it, and settle the real cost afterwards."""

from spendbrake._client import AsyncClient, Client
from spendbrake._errors import BadRequest, SpendbrakeError, Stopped, Unavailable
from spendbrake._hold import AsyncHold, Hold
from spendbrake._records import Budget, Flags, Gateway, Remaining, RunInfo
from spendbrake._run import AsyncRun, Run

__all__ = [
    "AsyncClient",
    "AsyncHold",
    "AsyncRun",
    "BadRequest",
    "Budget",
    "Client",
    "Flags",
    "Gateway",
    "Hold",
    "Remaining",
    "Run",
    "RunInfo",
    "SpendbrakeError",
    "Stopped",
    "Unavailable",
]
