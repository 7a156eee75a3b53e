"""The three ways in which a request can fail."""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any

_ENVELOPE = ("type", "title", "status", "code", "reason", "detail", "message", "run")


class SpendbrakeError(Exception):
    """`detail` is for the engineer."""

    @property
    def detail(self) -> str:
        return str(self.args[0])

    def __str__(self) -> str:
        return self.detail


class Unavailable(SpendbrakeError):
    """Spendbrake did not answer, in spite of retries. Nothing was granted, so make no call."""


class BadRequest(SpendbrakeError):
    """A mistake in the code or the set-up, such as a wrong key or an unknown tenant. A retry will not help."""

    def __init__(self, detail: str, code: str = "invalid") -> None:
        super().__init__(detail, code)
        self.code = code

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"


class Stopped(SpendbrakeError):
    """A limit, a switch or a person said no. `message` is fit for an end user."""

    def __init__(
        self, detail: str, reason: str, message: str, run_id: str | None, numbers: Mapping[str, Any] | None = None
    ) -> None:
        self.reason, self.message, self.run_id, self.numbers = reason, message, run_id, dict(numbers or {})
        super().__init__(detail, reason, message, run_id, self.numbers)

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}" + (f" (run {self.run_id})" if self.run_id else "")

    @property
    def limit(self) -> Decimal | None:
        return self._number("limit")

    @property
    def used(self) -> Decimal | None:
        return self._number("used")

    @property
    def requested(self) -> Decimal | None:
        return self._number("requested")

    @property
    def resets_at(self) -> datetime | None:
        return datetime.fromisoformat(self.numbers["resets_at"]) if self.numbers.get("resets_at") else None

    @property
    def budget(self) -> Mapping[str, Any] | None:
        """The `id`, `per` and `period` of the budget that has too little left."""
        return budget if isinstance(budget := self.numbers.get("budget"), Mapping) else None

    def _number(self, name: str) -> Decimal | None:
        return None if self.numbers.get(name) is None else Decimal(str(self.numbers[name]))


def stopped(record: Mapping[str, Any], run_id: str | None) -> Stopped:
    """From a refusal, or from a run's `stop`."""
    numbers = {name: value for name, value in record.items() if name not in _ENVELOPE}
    message = record.get("message") or "This service is not available."
    return Stopped(record["detail"], record.get("reason") or record["code"], message, run_id, numbers)


def ended(run_id: str, state: str) -> Stopped:
    return Stopped(f"The run is {state}. Start a new run.", state, "This task has ended.", run_id)


def from_problem(status: int, problem: Mapping[str, Any]) -> SpendbrakeError:
    if problem["code"] == "credential_revoked":
        return stopped(problem["stop"], problem["run"]) if problem.get("stop") else ended(problem["run"], "finished")
    if status in (402, 429) or problem["code"] == "tenant_archived":
        return stopped(problem, problem.get("run"))
    return BadRequest(problem["detail"], problem["code"])
