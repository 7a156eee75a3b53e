"""What a failed model call tells us. No provider's SDK is imported: their errors all carry httpx's objects."""

import re
from collections.abc import Iterator
from typing import Any

MAX_CAUSES = 10
# Not 408, 502 or 504: a proxy may send those while the provider is still working.
UNBILLED = frozenset({400, 401, 402, 403, 404, 405, 409, 413, 415, 422, 429, 500, 503, 529})
NEVER_SENT = ("ConnectError", "ConnectTimeout", "PoolTimeout", "EndpointConnectionError", "ConnectTimeoutError")
# The official clients', httpx's, aiohttp's and botocore's.
_NO_ANSWER = ("APIConnectionError", "TransportError", "ClientConnectionError", "HTTPClientError", *NEVER_SENT)
# A request that stores or logs a paid reply names the model too.
_MODEL_PATH = re.compile(r"/(completions|responses|embeddings|v1/messages)$|:(generate|streamGenerate)Content$")


def certainly_unbilled(error: BaseException, model: str) -> bool:
    """Whether the first and only attempt at a request for this model was turned away, or never connected."""
    for cause in _causes(error):
        response = getattr(cause, "response", None)
        if type(cause).__name__ in NEVER_SENT or getattr(response, "status_code", None) in UNBILLED:
            try:
                request = (cause if response is None else response).request  # type: ignore[union-attr]
                # The official SDKs retry unseen, and an earlier attempt may have been billed.
                first = request.headers.get("x-stainless-retry-count", "0") == "0"
                return first and _calls(request, model)
            except AttributeError, RuntimeError:  # Another library's error, or one with no request to look at.
                return False
    return False


def turned_away(error: BaseException) -> bool:
    """For an error that is known to come from a model call, by any provider's client, before any output."""
    return any(type(cause).__name__ in NEVER_SENT or _status(cause) in UNBILLED for cause in _causes(error))


def _status(error: BaseException) -> Any:
    response = getattr(error, "response", None)
    if isinstance(response, dict):  # botocore's.
        return response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    return getattr(error if response is None else response, "status_code", None) or getattr(response, "status", None)


def _calls(request: Any, model: str) -> bool:
    path = request.url.path
    return bool(_MODEL_PATH.search(path)) and (model in path or f'"{model}"'.encode() in request.content)


def retry_after_s(error: BaseException) -> float | None:
    """The least pause before another attempt, or None for a failure that the official SDKs would not retry."""
    for cause in _causes(error):
        headers = getattr(getattr(cause, "response", None), "headers", {})
        if getattr(cause, "response", None) is not None and isinstance(status := _status(cause), int):
            usual = "true" if status in (408, 409, 429) or status >= 500 else "false"
            if headers.get("x-should-retry", usual) != "true":
                return None
            asked = headers.get("retry-after", "")
            return float(asked) if asked.isdecimal() else 0
        if any(kind.__name__ in _NO_ANSWER for kind in type(cause).__mro__):
            return 0
    return None


def _causes(error: BaseException) -> Iterator[BaseException]:
    for _ in range(MAX_CAUSES):
        yield error
        if error.__cause__ is None:
            return
        error = error.__cause__
