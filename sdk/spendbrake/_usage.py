"""A settle's body, from whatever the caller has: a usage object or a whole reply, a provider's or a framework's.

The server reads the providers' own shapes. The frameworks count differently, so theirs are turned into one of those.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from spendbrake._api import Json, given, log
from spendbrake._values import plain

TOKENS_OF_AN_IMAGE = 4160  # A square one of high quality, for a reply that does not count them.
INPUT_COUNTS = ("prompt_tokens", "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_USAGE_FIELDS = ("usage", "usage_metadata", "usageMetadata", "tokenUsage")
_MODEL_FIELDS = ("model", "model_name", "model_version", "modelVersion")
_FREE_ACTIONS = ("open_page", "find", "find_in_page")  # Of OpenAI's web search.
_RAN_CODE = ("code_interpreter_call", "shell_call_output", "code_execution_tool_result", "code_execution_call")
_TIERS = ("priority", "flex")  # LangChain puts these before the names of its counts.


def settle_body(source: Any) -> Json:
    """A usage of None has the hold charged in full, marked estimated."""
    try:
        return _read(source)
    except Exception as error:
        log.warning("A %s could not be read as usage, so the hold is charged in full: %r", type(source), error)
        return {"usage": None}


def total_tokens(usage: Json | None) -> int | None:
    """Input and output together, for the shapes that the guards meet."""
    if not usage:
        return None
    counts = [usage.get(name) for name in (*INPUT_COUNTS, "completion_tokens", "output_tokens")]
    return sum(count for count in counts if isinstance(count, int) and count > 0) or None


def usage_in(reply: Any) -> Any:
    """Groq, Cloudflare, Moonshot, Ollama, Cohere and llama.cpp each have a place of their own for it."""
    choices, meta = _first(reply, ("choices",)), _first(reply, ("meta",))
    last_choice = choices[-1] if isinstance(choices, list) and choices else None
    for place in (reply, _first(reply, ("x_groq", "result")), last_choice):
        if usage := _first(place, _USAGE_FIELDS):
            return usage
    if _first(reply, ("prompt_eval_count",)):
        return {name: _first(reply, (name,)) for name in ("prompt_eval_count", "eval_count")}
    return meta if _first(meta, ("billed_units",)) else _first(reply, ("timings", "amazon-bedrock-invocationMetrics"))


def _read(source: Any) -> Json:
    inner = usage_in(source)
    if inner is None:
        return {"usage": _translated(plain(source), {})}
    # LangChain and pydantic-ai keep what the provider said in a dictionary of their own.
    about = _first(source, ("response_metadata", "provider_details")) or {}
    usage = _translated(plain(about.get("token_usage") or about.get("usage") or inner), about)
    items = _first(source, ("output", "parts", "content"))
    used = Counter(map(_tool_with_a_fee, items if isinstance(items, list) else ()))
    if _first(_first(usage, ("server_tool_use",)), ("web_search_requests",)):  # It leaves out those that failed.
        del used["web_search"]
    if usage and (tools := _tool_usage(used) | given(**plain(_first(source, ("tool_usage",)) or {}))):
        usage["tool_usage"] = tools
    model = _first(source, _MODEL_FIELDS) or _first(about, _MODEL_FIELDS)
    tier = _first(source, ("service_tier",)) or about.get("service_tier")
    ran_code = bool(used["code"]) or None
    return {"usage": usage, **given(model=plain(model), service_tier=plain(tier), omits_a_fee=ran_code)}


def _tool_usage(used: Counter[str | None]) -> Json:
    """OpenAI's hosted tools have fees that are not in the usage. Where the reply has no count, its items show them."""
    counted: Json = {tool: {"num_requests": used[tool]} for tool in ("web_search", "file_search") if used[tool]}
    if images := used["image_generation"]:
        counted["image_gen"] = {"output_tokens": images * TOKENS_OF_AN_IMAGE}
    return counted


def _tool_with_a_fee(item: Any) -> str | None:
    kind = _first(item, ("type", "part_kind"))
    if kind in ("server_tool_call", "builtin-tool-call"):  # LangChain's and pydantic-ai's.
        kind = f"{_first(item, ('name', 'tool_name'))}_call"
    if str(kind).endswith(_RAN_CODE):
        return "code"
    if kind not in ("web_search_call", "file_search_call", "image_generation_call"):
        return None
    return None if _first(_first(item, ("action", "args")), ("type",)) in _FREE_ACTIONS else kind.removesuffix("_call")


def _first(source: Any, names: tuple[str, ...]) -> Any:
    for name in names:
        value = source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)
        if value is not None:
            return value
    return None


def _translated(usage: Any, about: Json) -> Json | None:
    if not isinstance(usage, dict):
        return None
    if "cache_read_tokens" in usage:
        return _from_pydantic_ai(usage, about)
    if "request_usage_entries" in usage and not usage["input_tokens"]:  # The Agents SDK's zeros for "not reported".
        return None
    details = usage.get("input_token_details")
    if details and "cached_tokens" not in details and "text_tokens" not in details:  # Those are OpenAI Realtime's.
        return _from_langchain(usage, details)
    return usage


def _from_pydantic_ai(usage: Json, about: Json) -> Json | None:
    if usage.get("unmeasured_requests") or not usage["input_tokens"]:
        return None
    details = usage.get("details") or {}
    of_anthropic = given(speed=about.get("speed"), inference_geo=about.get("inference_geo"))
    if details.get("advisor_iterations"):  # Left out of the totals. A usage does not name the advisor's model.
        advice = {name.removeprefix("advisor_"): count for name, count in details.items() if name.startswith("advisor")}
        of_anthropic["iterations"] = [advice | {"type": "advisor_message", "model": about.get("advisor_model")}]
    shaped = _inclusive(
        usage,
        read=usage["cache_read_tokens"],
        written=usage.get("cache_write_tokens", 0),
        written_1h=usage.get("cache_write_1h_tokens", 0),
        audio_in=usage.get("input_audio_tokens", 0),
        audio_out=usage.get("output_audio_tokens", 0),
        as_anthropic=bool(of_anthropic),
    )
    return shaped | of_anthropic | {"server_tool_use": {"web_search_requests": usage.get("web_searches", 0)}}


def _from_langchain(usage: Json, details: Json) -> Json:
    tier = next((tier for tier in _TIERS if tier in details), None)
    counts = {name.removeprefix(f"{tier}_"): count or 0 for name, count in details.items()}
    written_1h = counts.get("ephemeral_1h_input_tokens", 0)
    shaped = _inclusive(
        usage,
        read=counts.get("cache_read", 0),
        written=max(counts.get("cache_creation", 0), written_1h + counts.get("ephemeral_5m_input_tokens", 0)),
        written_1h=written_1h,
        audio_in=counts.get("audio", 0),
        audio_out=(usage.get("output_token_details") or {}).get("audio", 0),
    )
    return shaped | given(service_tier=tier)


def _inclusive(
    usage: Json, *, read: int, written: int, written_1h: int, audio_in: int, audio_out: int, as_anthropic: bool = False
) -> Json:
    """From totals that include the cache. Only Anthropic's shape has one-hour writes, and only OpenAI's has audio."""
    if written_1h or as_anthropic:
        return {
            "input_tokens": max(usage["input_tokens"] - read - written, 0),
            "output_tokens": usage["output_tokens"],
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
            "cache_creation": {"ephemeral_1h_input_tokens": written_1h},
        }
    return {
        "input_tokens": usage["input_tokens"],
        "output_tokens": usage["output_tokens"],
        "input_tokens_details": {"cached_tokens": read, "cache_write_tokens": written, "audio_tokens": audio_in},
        "output_tokens_details": {"audio_tokens": audio_out},
    }
