"""Errors in the provider's own shape, with our status and code."""

from typing import Any

import msgspec

from governance import transport
from governance.ledger.access.credentials import Bearer
from tenants.errors import Problem

ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
}


class GatewayProblem(Problem):
    """One with a status that the API never gives."""

    STATUSES = {"websocket": 426, "provider_error": 502, "call_timeout": 504}

    @property
    def status(self) -> int:
        return self.STATUSES[self.code]

    @property
    def headers(self) -> dict[str, str]:
        return {"x-should-retry": "false"} if self.code == "call_timeout" else {}  # The run has been stopped.


def bad(param: str, why: str) -> Problem:
    return Problem("invalid", f"`{param}` {why}.", param=param)


def unmeterable(what: str, param: str, remedy: str | None = None) -> Problem:
    remedy = remedy or f"Send the request without `{param}`."
    return Problem("invalid", f"Spendbrake cannot bound or price {what}, so it was not sent. {remedy}", param=param)


def for_bearer(problem: Problem, bearer: Bearer) -> Problem:
    """A stop revokes a run's credential for good, but an agent key works again after a decision."""
    if problem.code != "credential_revoked" or bearer.run_id or "stop" not in problem.extra:
        return problem
    run, why = problem.extra["run"], problem.extra["stop"]["detail"]
    detail = f"This agent key is blocked until someone resumes or discards run {run}. {why}"
    return Problem(problem.code, detail, **problem.extra)


def body(problem: Problem, protocol: str) -> bytes:
    numbers = dict(problem.extra)
    kind = ERROR_TYPES.get(problem.status, "api_error" if problem.status >= 500 else "invalid_request_error")
    error: dict[str, Any] = {"type": kind, "message": problem.detail, "code": problem.code}
    error["param"] = numbers.pop("param", None)
    if numbers:
        error["spendbrake"] = numbers
    return msgspec.json.encode({"type": "error", "error": error} if protocol == "anthropic" else {"error": error})


def event(problem: Problem, protocol: str) -> bytes:
    """What makes the official client raise in the middle of a stream."""
    return b"event: error\ndata: %b\n\n" % body(problem, protocol)


async def send(to: transport.Send, problem: Problem, protocol: str, headers: transport.Headers = ()) -> None:
    all_headers = [*transport.encoded(problem.headers), *headers]
    await transport.respond(to, problem.status, body(problem, protocol), b"application/json", all_headers)
