"""The fields that both protocols have at the top of a request."""

from governance.gateway import document
from governance.gateway.bound import Bound
from governance.gateway.document import Changes, Object
from governance.gateway.errors import bad, unmeterable
from governance.ledger.commands.reserve import Grant

MAX_MESSAGES = 100_000  # Reading more would keep the event loop from everyone else.

# Fields, of the two makers or of services that copy them, with which a call spends outside its own bounds.
UNMETERABLE = {
    "background": "a background job",
    "prompt": "a stored prompt",
    "container": "a container",
    "mcp_servers": "calls to MCP servers",
    "models": "a list of `models` to fall back on",
    "plugins": "`plugins`",
    "search_parameters": "the searches of `search_parameters`",
    "enable_search": "the searches of `enable_search`",
    "max_new_tokens": "an output cap given as `max_new_tokens`",
    "n_predict": "an output cap given as `n_predict`",
}
METERED = frozenset(
    {*UNMETERABLE, "model", "messages", "input", "tools", "n", "best_of", "stream", "stream_options", "service_tier"}
    | {"max_tokens", "max_completion_tokens", "max_output_tokens", "max_tool_calls", "previous_response_id"}
)


def begin(request: Object) -> Bound:
    """What every endpoint has in common."""
    for key, value in request.items():
        if key in UNMETERABLE and value:
            raise unmeterable(UNMETERABLE[key], key)
        if key in ("messages", "input") and type(value) is list and len(value) > MAX_MESSAGES:
            raise bad(key, f"has more than {MAX_MESSAGES:,} items")
        if key not in METERED and key.casefold() in METERED:  # Servers written in Go ignore a key's case.
            raise bad(key, f"must be spelled `{key.casefold()}`")
    return Bound(document.model(request), document.flag(request, "stream"), document.name(request, "service_tier"))


def changes(bound: Bound, grant: Grant) -> Changes:
    """What the bound itself asks for, and the model after a downgrade."""
    return {**bound.changes, **({"model": grant.hold.model} if grant.hold.model != bound.model else {})}
