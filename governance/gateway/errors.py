"""The gateway's own problems. Each protocol gives them its shape."""

from governance.ledger.access.credentials import Bearer
from tenants.errors import Problem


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
