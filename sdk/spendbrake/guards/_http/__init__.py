"""Metering OpenAI's and Anthropic's protocols where a request leaves the process.

Here a guard sees what the gateway would: each attempt, the request as it is sent, and the provider's own usage, which
the frameworks pass on only in part. A reply from a framework's cache never gets here.
"""

import functools
import importlib
import inspect
import re
import sys
import traceback
from contextlib import suppress
from typing import Any

from spendbrake import _scope
from spendbrake._transport import run_now
from spendbrake.guards._errors import raised_as
from spendbrake.guards._http import exchange, requests
from spendbrake.guards._http.ports import AsyncPort, Port, SyncPort
from spendbrake.guards._intercept import Handler, is_a, wrap
from spendbrake.guards._meter import OUR_KEYS, Meter, is_covered, is_held, meters, refuse_unless_paid_for

FRAMEWORKS: set[str] = set()
CLIENT_ERRORS = {"openai": "OpenAIError", "anthropic": "AnthropicError"}  # A client passes these on as they are.
# These wrap the clients, and so stand between them and their callers.
TRACERS = ("ddtrace", "langfuse", "langsmith", "logfire", "newrelic", "openinference", "opentelemetry", "sentry_sdk")
ON_THE_WAY = ("spendbrake", "httpx", "httpx2", "wrapt", *CLIENT_ERRORS, *TRACERS)
UNMETERABLE = re.compile(r"/(images/\w+|audio/\w+|videos|batches)$")


def install() -> None:
    for name in ("httpx2", "httpx"):
        with suppress(ImportError):  # The official clients take the older library too.
            library = importlib.import_module(name)
            wrap(library.Client, "send", functools.partial(_send_now, library))
            wrap(library.AsyncClient, "send", functools.partial(_send, library))


def is_metered_here(method: Handler, *clients: Any) -> bool:
    """Whether this method of a model is sure to send its requests this way.

    Anyone else's override might not, and the clients for Bedrock and Vertex speak protocols of their own.
    """
    official = (is_a(client, "OpenAI", "AsyncOpenAI", "Anthropic", "AsyncAnthropic") for client in clients)
    return _is_of_a_framework(method.__module__) and all(official)


def _send_now(library: Any, plain: Handler, client: Any, request: Any, **options: Any) -> Any:
    if not _is_ours(request):
        return plain(client, request, **options)
    return run_now(_governed(meters().blocking, SyncPort(library, functools.partial(plain, client), options), request))


def _send(library: Any, plain: Handler, client: Any, request: Any, **options: Any) -> Any:
    if not _is_ours(request):
        return plain(client, request, **options)
    return _governed(meters().on_loop, AsyncPort(library, functools.partial(plain, client), options), request)


async def _governed(meter: Meter, port: Port, request: Any) -> Any:
    passed_on = tuple(getattr(sys.modules[name], error) for name, error in CLIENT_ERRORS.items() if name in sys.modules)
    with raised_as(*passed_on):
        if endpoint := requests.endpoint_of(request):
            return await exchange.metered(meter, port, request, endpoint, passed_on)
        refuse_unless_paid_for(f"a request to {request.url.path}")
    return await port.send_as_asked(request)


def _is_ours(request: Any) -> bool:
    """Whether a framework is about to spend money that nothing else meters."""
    if request.method != "POST" or not (requests.endpoint_of(request) or UNMETERABLE.search(request.url.path)):
        return False
    keys = (request.headers.get(name, "").removeprefix("Bearer ") for name in ("authorization", "x-api-key", "api-key"))
    if is_held() or any(key.startswith(OUR_KEYS) for key in keys):
        return False
    scope = _scope.current.get()
    return bool(scope and scope.sender) or (not is_covered() and _sent_by_a_framework())


def _sent_by_a_framework() -> bool:
    """Embeddings and compactions, for example, go through no model class. What your own code sends is yours to hold."""
    callers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(inspect.currentframe()))
    return _is_of_a_framework(next((module for module in callers if module.partition(".")[0] not in ON_THE_WAY), ""))


def _is_of_a_framework(module: str) -> bool:
    package = module.partition(".")[0]
    return any(package == name or package.startswith(f"{name}_") for name in FRAMEWORKS)
