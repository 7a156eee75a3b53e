"""A settle's body, from whatever the caller has: a usage object or a whole reply, a provider's or a framework's.

The server reads the providers' own shapes. The frameworks count differently, so theirs are turned into one of those.
"""

from collections.abc import Mapping
from typing import Any

from spendbrake._api import Json, given, log
from spendbrake._values import plain

_USAGE_FIELDS = ("usage", "usage_metadata", "usageMetadata")
_MODEL_FIELDS = ("model", "model_name", "model_version", "modelVersion")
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
    inputs = ("prompt_tokens", "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
    counts = [usage.get(name) for name in (*inputs, "completion_tokens", "output_tokens")]
    return sum(count for count in counts if isinstance(count, int) and count > 0) or None


def _read(source: Any) -> Json:
    inner = _first(source, _USAGE_FIELDS)
    if inner is None:
        return {"usage": _translated(plain(source))}
    # LangChain and pydantic-ai keep what the provider said in a dictionary of their own.
    about = _first(source, ("response_metadata", "provider_details")) or {}
    usage = _translated(plain(about.get("token_usage") or about.get("usage") or inner))
    if usage and (tools := _first(source, ("tool_usage",))):
        usage["tool_usage"] = plain(tools)
    model = _first(source, _MODEL_FIELDS) or _first(about, _MODEL_FIELDS)
    tier = _first(source, ("service_tier",)) or about.get("service_tier")
    return {"usage": usage, **given(model=plain(model), service_tier=plain(tier))}


def _first(source: Any, names: tuple[str, ...]) -> Any:
    for name in names:
        value = source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)
        if value is not None:
            return value
    return None


def _translated(usage: Any) -> Json | None:
    if not isinstance(usage, dict):
        return None
    if "cache_read_tokens" in usage:
        return _from_pydantic_ai(usage)
    if "request_usage_entries" in usage and not usage["input_tokens"]:  # The Agents SDK's zeros for "not reported".
        return None
    details = usage.get("input_token_details")
    if details and "cached_tokens" not in details and "text_tokens" not in details:  # Those are OpenAI Realtime's.
        return _from_langchain(usage, details)
    return usage


def _from_pydantic_ai(usage: Json) -> Json | None:
    if usage.get("unmeasured_requests") or not usage["input_tokens"]:
        return None
    shaped = _inclusive(
        usage,
        read=usage["cache_read_tokens"],
        written=usage.get("cache_write_tokens", 0),
        written_1h=usage.get("cache_write_1h_tokens", 0),
        audio_in=usage.get("input_audio_tokens", 0),
        audio_out=usage.get("output_audio_tokens", 0),
    )
    return shaped | {"server_tool_use": {"web_search_requests": usage.get("web_searches", 0)}}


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


def _inclusive(usage: Json, *, read: int, written: int, written_1h: int, audio_in: int, audio_out: int) -> Json:
    """From totals that include the cache. Only Anthropic's shape has one-hour writes, and only OpenAI's has audio."""
    if written_1h:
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
