"""The one error that services raise. The API, the console and the commands each show it in their own way."""

from collections.abc import Mapping
from typing import Any

STATUS_BY_CODE = {
    **dict.fromkeys(("invalid", "unknown_model", "unknown_tenant", "unknown_feature"), 400),
    **dict.fromkeys(("invalid_credential", "credential_revoked"), 401),
    **dict.fromkeys(("tenant_daily_limit", "global_daily_limit", "kill_switch", "run_budget", "call_budget"), 402),
    **dict.fromkeys(("step_cap", "token_cap", "deadline", "repeated_tool_call", "no_progress"), 402),
    "budget_exceeded": 402,
    **dict.fromkeys(("forbidden", "model_not_allowed", "tenant_archived"), 403),
    "not_found": 404,
    "method_not_allowed": 405,
    **dict.fromkeys(("conflict", "idempotency_mismatch", "hold_ended"), 409),
    "too_large": 413,
    **dict.fromkeys(("budget_held", "run_rate_limit"), 429),
    "internal": 500,
    "unavailable": 503,
}
OVERLOADED = "Spendbrake has more requests waiting than it can serve"


class Problem(Exception):
    """`detail` is a sentence that a person can act on; `extra` holds the numbers behind it."""

    def __init__(self, code: str, detail: str, **extra: Any) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.extra = extra

    @property
    def status(self) -> int:
        return STATUS_BY_CODE[self.code]

    @property
    def headers(self) -> dict[str, str]:
        if self.status == 402:
            return {"x-should-retry": "false"}
        if self.status in (429, 503):
            return {"retry-after": str(self.extra.get("retry_after_s", 1))}
        if self.status == 401:
            return {"www-authenticate": "Bearer"}
        return {}


def invalid(errors: Mapping[str, str]) -> Problem:
    """Bad input, as one message for each field. Forms show `extra["errors"]` beside their fields."""
    return Problem("invalid", " ".join(f"{field}: {text}" for field, text in errors.items()), errors=dict(errors))


def unknown(kind: str, name: str) -> Problem:
    """A tenant or a feature that was named but does not exist."""
    return Problem(f"unknown_{kind}", f"There is no {kind} named {name!r}. Check the name, or have an admin create it.")


def internal() -> Problem:
    return Problem("internal", "Spendbrake failed on this request. Its log says why.")


def unavailable(cause: str = "The database is not answering") -> Problem:
    return Problem("unavailable", f"{cause}. Make no call on this request; try again shortly.")
