"""The fields that both protocols have at the top of a request."""

from typing import Any

from governance.gateway import document
from governance.gateway.bound import Bound
from governance.gateway.document import Changes, Object
from governance.gateway.errors import bad, unmeterable
from governance.ledger.commands.reserve import Grant
from governance.ledger.holds.shapes import OpenEnded, OtherModel

MAX_MESSAGES = 100_000  # Reading more would keep the event loop from everyone else.
MOST_FALLBACKS = 16

# Fields, of the two makers or of services that copy them, with which a call spends outside its own bounds.
# With these, the reply still says what was used:
OPEN_ENDED = {
    "prompt": "a stored prompt",
    "container": "a container",
    "mcp_servers": "calls to MCP servers",
    "plugins": "`plugins`",
    "search_parameters": "the searches of `search_parameters`",
    "enable_search": "the searches of `enable_search`",
}
# With these it does not, or the call could get round its cap:
UNMETERABLE = {
    "background": "a background job",
    "max_new_tokens": "an output cap given as `max_new_tokens`",
    "n_predict": "an output cap given as `n_predict`",
}
METERED = frozenset(
    {*OPEN_ENDED, *UNMETERABLE}
    | {"model", "models", "messages", "input", "tools", "n", "best_of", "stream", "stream_options", "service_tier"}
    | {"max_tokens", "max_completion_tokens", "max_output_tokens", "max_tool_calls", "previous_response_id"}
)


def begin(request: Object) -> Bound:
    """What every endpoint has in common."""
    open_ended = None
    for key, value in request.items():
        if key in OPEN_ENDED and value:
            open_ended = OpenEnded(key, OPEN_ENDED[key])
        if key in UNMETERABLE and value:
            raise unmeterable(UNMETERABLE[key], key)
        if key in ("messages", "input") and type(value) is list and len(value) > MAX_MESSAGES:
            raise bad(key, f"has more than {MAX_MESSAGES:,} items")
        if key not in METERED and key.casefold() in METERED:  # Servers written in Go ignore a key's case.
            raise bad(key, f"must be spelled `{key.casefold()}`")
    model, stream = document.model(request), document.flag(request, "stream")
    bound = Bound(model=model, stream=stream, tier=document.name(request, "service_tier"), open_ended=open_ended)
    for parent, field in (("thinking", "budget_tokens"), ("reasoning", "max_tokens")):  # Anthropic's; OpenRouter's.
        if parent in request:
            bound.note_thinking(f"{parent}.{field}", document.inner(request, parent).get(field))
    if fallbacks := request.get("models"):  # OpenRouter's.
        bound.others += [OtherModel(name, 0, None) for name in _fallbacks(fallbacks) if name != model]
    return bound


def _fallbacks(listed: Any) -> list[str]:
    if type(listed) is not list or len(listed) > MOST_FALLBACKS or not all(listed):
        raise bad("models", f"must list up to {MOST_FALLBACKS} models by name")
    return [document.name({"models": name}, "models") or "" for name in listed]


def changes(bound: Bound, grant: Grant) -> Changes:
    """What the bound itself asks for, and the model after a downgrade."""
    return {**bound.changes, **({"model": grant.hold.model} if grant.hold.model != bound.model else {})}
