"""The gateway's own problems. Each protocol gives them its shape."""

from datetime import UTC, datetime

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


class NotSent(GatewayProblem):
    """The call never left, so the provider cannot have charged for it."""

    def __init__(self, detail: str) -> None:
        super().__init__("provider_error", detail)

    @property
    def headers(self) -> dict[str, str]:
        return {"x-should-retry": "false"}


class Refused(Problem):
    """Also for a stopped run, which the API answers with 401. Clients retry a 401, or blame their login."""

    @property
    def status(self) -> int:
        return 402


def bad(param: str, why: str) -> Problem:
    return Problem("invalid", f"`{param}` {why}.", param=param)


def unmeterable(what: str, param: str, remedy: str | None = None) -> Problem:
    remedy = remedy or f"Send the request without `{param}`."
    return Problem("invalid", f"Spendbrake cannot bound or price {what}, so it was not sent. {remedy}", param=param)


def is_final(problem: Problem) -> bool:
    return problem.status == 402 or problem.code == "credential_revoked"


def for_reader(problem: Problem) -> Problem:
    """Programs print a refusal's message and nothing else, so it has to say all that their user needs."""
    if not is_final(problem):
        return problem
    facts = problem.extra.get("stop") or problem.extra
    sentences = [f"Spendbrake: {problem.detail}"]
    if "switch" in facts:
        sentences.append(f"The switch's message: {facts['message']}")
    if resets_at := facts.get("resets_at"):
        sentences.append(f"The limit resets at {datetime.fromisoformat(resets_at).astimezone(UTC):%Y-%m-%d %H:%M} UTC.")
    return Refused(problem.code, " ".join(sentences), **problem.extra)
