"""Bedrock's client, which has neither an `api_key` nor a `max_retries`."""

from typing import Any

from spendbrake import _scope
from spendbrake.guards._holds import ModelHold
from spendbrake.guards._intercept import is_a

USUAL_ATTEMPTS, LEGACY_ATTEMPTS = 3, 5


def address_of(client: Any) -> str:
    """Empty for any other client."""
    return str(client.meta.endpoint_url) if is_a(client, "BedrockRuntime") else ""


def take_over_retries(client: Any) -> int:
    """How many it would have made. It retries a call that timed out, and Bedrock bills each."""
    if not address_of(client):
        return 0
    client.meta.events.register_first("needs-retry.bedrock-runtime", _needs_retry, unique_id="spendbrake")
    options = client.meta.config.retries
    usual = LEGACY_ATTEMPTS if options.get("mode") == "legacy" else USUAL_ATTEMPTS
    return int(options.get("total_max_attempts", usual)) - 1


def _needs_retry(**_: Any) -> bool | None:
    """None leaves it to the client, which may be serving callers with no guard."""
    hold = _scope.hold()
    return False if isinstance(hold, ModelHold) and hold.asked.retries else None
