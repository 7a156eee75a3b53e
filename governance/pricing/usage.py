"""Providers' usage objects, read into one shape. Where their details contradict their totals, the higher count wins."""

import functools
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import msgspec

from governance.pricing import dialects
from governance.pricing.names import MAX_NAME_LENGTH
from governance.pricing.stated import stated_usd
from tenants.errors import invalid
from tenants.fields import storable

MAX_COUNT = 10**10
# A Responses reply does not say which model drew its images, so they are estimated on this one.
IMAGE_MODEL = "gpt-image-1"

Raw = dict[str, Any]
NOTHING: Raw = {}


class Media(msgspec.Struct, omit_defaults=True, gc=False):
    """The tokens of one kind other than text. They are part of the usage's totals."""

    input_tokens: int = 0
    cache_read_tokens: int = 0
    output_tokens: int = 0


class Usage(msgspec.Struct, omit_defaults=True):
    input_tokens: int  # All input, cached or not.
    output_tokens: int  # All output, reasoning included.
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0  # All writes, the two long lifetimes included.
    cache_write_1h_tokens: int = 0
    cache_write_12h_tokens: int = 0
    reasoning_tokens: int = 0
    media: dict[str, Media] | None = None  # By "audio", "image" and "video".
    searches: int = 0
    file_searches: int = 0
    tier: str | None = None
    speed: str | None = None
    geo: str | None = None
    model: str | None = None  # Set when these tokens may be another model's than the one asked for.
    guessed: bool = False  # The model is our guess.
    parts: tuple[Usage, ...] = ()  # Billed on top of the counts above.
    stated_usd: Decimal | None = None  # What the provider says that it all cost.
    lacks_output: bool = False  # It gave one count, which is all there is to know only of an embedding.

    @property
    def total_input_tokens(self) -> int:
        return self.input_tokens + sum(part.input_tokens for part in self.parts) if self.parts else self.input_tokens

    @property
    def total_output_tokens(self) -> int:
        return self.output_tokens + sum(part.output_tokens for part in self.parts) if self.parts else self.output_tokens

    @property
    def other_models(self) -> list[str]:
        if not self.parts:
            return [self.model] if self.model else []
        return list(dict.fromkeys(usage.model for usage in (self, *self.parts) if usage.model))


def read_usage(raw: object) -> Usage | None:
    """None when no known shape gives the input. A count that cannot be one raises `invalid`."""
    if not isinstance(raw, dict):
        return None
    # Some services send the names of two shapes, and fill those of one with zeros.
    marker = "input_tokens" if raw.get("input_tokens") and raw.get("prompt_tokens") == 0 else None
    if marker := marker or next((name for name in READERS if raw.get(name) is not None), None):
        read, outputs = READERS[marker]
        usage = read(raw)
        if usage.parts and max(usage.total_input_tokens, usage.total_output_tokens) > MAX_COUNT:
            raise invalid({"usage": f"Its parts add up to more than {MAX_COUNT:,} tokens."})
        usage.lacks_output |= all(raw.get(name) is None for name in outputs)
        usage.stated_usd = stated_usd(raw)
        return usage
    if tokens := _object(raw, "tokens"):  # Cohere's, where it gives no `billed_units`.
        return read_usage({"billed_units": tokens}) if "input_tokens" in tokens else None
    for name in ("completion_tokens", "output_tokens", "outputTokens", "candidatesTokenCount"):
        _count(raw, name)
    return None


def _chat(raw: Raw) -> Usage:
    if others := dialects.CHAT_NAMES.keys() & raw.keys():
        raw = raw | {usual: raw[name] for name in sorted(others) if not raw.get(usual := dialects.CHAT_NAMES[name])}
    usage = Usage(_count(raw, "prompt_tokens"), _count(raw, "completion_tokens"))
    _openai_details(usage, _object(raw, "prompt_tokens_details"), _object(raw, "completion_tokens_details"))
    usage.cache_read_tokens = usage.cache_read_tokens or _highest(raw, dialects.CACHE_READ_NAMES)
    usage.cache_write_tokens = usage.cache_write_tokens or _highest(raw, dialects.CACHE_WRITE_NAMES)
    usage.reasoning_tokens = usage.reasoning_tokens or _count(raw, "reasoning_tokens")
    if cited := _count(raw, "citation_tokens"):  # Perplexity's totals leave out these, and its reasoning.
        usage.input_tokens += cited
        usage.output_tokens += usage.reasoning_tokens
    _add_hosted_tools(usage, raw)
    usage.tier = _text(raw, "service_tier")
    total = _count(raw, "total_tokens")
    if "completion_tokens" not in raw:  # Embeddings have no output.
        usage.input_tokens = max(usage.input_tokens, total)
    return _reconciled(usage, total)


def _responses_or_anthropic(raw: Raw) -> Usage:
    inputs = _object(raw, "input_tokens_details") or _object(raw, "input_token_details")
    if inputs:
        usage = Usage(_count(raw, "input_tokens"), _count(raw, "output_tokens"))
        _openai_details(usage, inputs, _object(raw, "output_tokens_details") or _object(raw, "output_token_details"))
    else:
        usage = _anthropic_tokens(raw)
        usage.speed, usage.geo = _text(raw, "speed"), _text(raw, "inference_geo")
        if iterations := _objects(raw, "iterations"):
            _add_iterations(usage, iterations)
    usage.tier = _text(raw, "service_tier")
    _add_hosted_tools(usage, raw)
    return _reconciled(usage, _count(raw, "total_tokens"))


def _openai_details(usage: Usage, inputs: Raw, outputs: Raw) -> None:
    if not inputs and not outputs:
        return
    usage.cache_read_tokens = _highest(inputs, dialects.CACHE_READ_NAMES)
    usage.cache_write_tokens = _highest(inputs, dialects.CACHE_WRITE_NAMES)
    usage.reasoning_tokens = _count(outputs, "reasoning_tokens")
    if lifetimes := _object(inputs, "cache_write_tokens_details"):
        usage.cache_write_12h_tokens = _count(lifetimes, "ttl_12h_tokens")
        written = usage.cache_write_12h_tokens + _count(lifetimes, "ttl_30m_tokens")
        usage.cache_write_tokens = max(usage.cache_write_tokens, written)
    cached = _object(inputs, "cached_tokens_details")
    for kind, name in (("audio", "audio_tokens"), ("image", "image_tokens"), ("video", "video_tokens")):
        if name in inputs or name in outputs:
            _add_media(usage, kind, _count(inputs, name), _count(cached, name), _count(outputs, name))


def _anthropic_tokens(raw: Raw) -> Usage:
    read, written = _count(raw, "cache_read_input_tokens"), _count(raw, "cache_creation_input_tokens")
    for_an_hour = 0
    if lifetimes := _object(raw, "cache_creation"):
        for_an_hour = _count(lifetimes, "ephemeral_1h_input_tokens")
        written = max(written, for_an_hour + _count(lifetimes, "ephemeral_5m_input_tokens"))
    return Usage(_count(raw, "input_tokens") + read + written, _count(raw, "output_tokens"), read, written, for_an_hour)


def _add_iterations(usage: Usage, iterations: list[Raw]) -> None:
    """The totals cover only the turns of the model that answered: not compaction, advisors or models that declined."""
    fallbacks = [turn for turn in iterations if turn.get("type") == "fallback_message"]
    usage.model = _text(fallbacks[-1], "model") if fallbacks else None
    parts = []
    for turn in iterations:
        part = _anthropic_tokens(turn)
        part.model = _text(turn, "model")
        answered = turn.get("type") in ("message", "fallback_message") and (not fallbacks or part.model == usage.model)
        if not answered:
            parts.append(part)
    usage.parts = tuple(parts)


def _add_hosted_tools(usage: Usage, raw: Raw) -> None:
    if dialects.TOOL_FIELDS.isdisjoint(raw):
        return
    usage.searches = max(_count_at(raw, path) for path in dialects.WEB_SEARCH_PATHS)
    usage.file_searches = max(_count_at(raw, path) for path in dialects.FILE_SEARCH_PATHS)
    images = _object(_object(raw, "tool_usage"), "image_gen")
    read, drawn = _count(images, "input_tokens"), _count(images, "output_tokens")
    if read or drawn:
        usage.parts += (drawing(read, drawn),)


def drawing(read: int, drawn: int) -> Usage:
    """The tokens of images that were made inside a response."""
    return Usage(read, drawn, media={"image": Media(read, 0, drawn)}, model=IMAGE_MODEL, guessed=True)


def _bedrock(raw: Raw) -> Usage:
    """Cursor has the same shape, with shorter names for the cache."""
    read, details = _count(raw, "cacheReadInputTokens") or _count(raw, "cacheReadTokens"), _objects(raw, "cacheDetails")
    written = _count(raw, "cacheWriteInputTokens") or _count(raw, "cacheWriteTokens")
    written = max(written, sum(_count(detail, "inputTokens") for detail in details))
    for_an_hour = sum(_count(detail, "inputTokens") for detail in details if detail.get("ttl") != "5m")
    usage = Usage(_count(raw, "inputTokens") + read + written, _count(raw, "outputTokens"), read, written, for_an_hour)
    return _reconciled(usage, _count(raw, "totalTokens"))


def _gemini_reader(spell: Callable[[str], str]) -> Callable[[Raw], Usage]:
    """The REST API writes its names in camel case; the SDK's dump has them as they are here."""
    counts = ("prompt", "tool_use_prompt", "cached_content", "candidates", "thoughts", "total")
    count_names = [spell(f"{name}_token_count") for name in counts]
    lists = {"prompt": (1, 0, 0), "tool_use_prompt": (1, 0, 0), "cache": (0, 1, 0), "candidates": (0, 0, 1)}
    shares_by_list = {spell(f"{name}_tokens_details"): shares for name, shares in lists.items()}
    token_count, service_tier, traffic_type = map(spell, ("token_count", "service_tier", "traffic_type"))
    kinds = {"AUDIO": "audio", "IMAGE": "image", "DOCUMENT": "image", "VIDEO": "video"}

    def read(raw: Raw) -> Usage:
        prompt, tool_use, cached, candidates, thoughts, total = (_count(raw, name) for name in count_names)
        usage = Usage(prompt + tool_use, candidates + thoughts, cached, reasoning_tokens=thoughts)
        for name, shares in shares_by_list.items():
            for detail in _objects(raw, name):
                tokens = _count(detail, token_count)
                if kind := kinds.get(_text(detail, "modality") or ""):
                    _add_media(usage, kind, *(tokens * share for share in shares))
        if tier := _text(raw, service_tier) or _text(raw, traffic_type):
            usage.tier = tier.lower().removeprefix("on_demand_")
        return _reconciled(usage, total)

    return read


def _cohere(raw: Raw) -> Usage:
    billed = _object(raw, "billed_units")
    usage = Usage(_count(billed, "input_tokens"), _count(billed, "output_tokens"))
    usage.lacks_output = billed.get("output_tokens") is None
    return usage


def _llama_cpp(raw: Raw) -> Usage:
    cached = _count(raw, "cache_n")
    return Usage(_count(raw, "prompt_n") + cached, _count(raw, "predicted_n"), cached)


def _plain_reader(inputs: str, outputs: str) -> Callable[[Raw], Usage]:
    return lambda raw: Usage(_count(raw, inputs), _count(raw, outputs))


def _camel(name: str) -> str:
    return name[0] + name.title().replace("_", "")[1:]


# The count that marks a shape, its reader, and the counts of which one must be there for the output to be known.
READERS: dict[str, tuple[Callable[[Raw], Usage], tuple[str, ...]]] = {
    "prompt_tokens": (_chat, ("completion_tokens", "total_tokens", "output_tokens")),
    "input_tokens": (_responses_or_anthropic, ("output_tokens", "total_tokens")),
    "promptTokenCount": (_gemini_reader(_camel), ("promptTokenCount",)),  # Gemini leaves out a count of 0.
    "prompt_token_count": (_gemini_reader(str), ("prompt_token_count",)),
    "inputTokens": (_bedrock, ("outputTokens", "totalTokens")),
    "promptTokens": (_chat, ("completionTokens", "totalTokens")),
    "total_input_tokens": (_chat, ("total_output_tokens", "total_tokens")),  # Google's Interactions
    "billed_units": (_cohere, ("billed_units",)),
    "prompt_eval_count": (_plain_reader("prompt_eval_count", "eval_count"), ("eval_count",)),  # Ollama
    "inputTokenCount": (_plain_reader("inputTokenCount", "outputTokenCount"), ("outputTokenCount",)),  # Bedrock
    "prompt_n": (_llama_cpp, ("predicted_n",)),
    "total_tokens": (_plain_reader("total_tokens", "completion_tokens"), ()),  # Voyage
}


def _add_media(usage: Usage, kind: str, read: int, cached: int, written: int) -> None:
    if read or cached or written:
        usage.media = usage.media or {}
        media = usage.media.setdefault(kind, Media())
        media.input_tokens += read
        media.cache_read_tokens += cached
        media.output_tokens += written


def _reconciled(usage: Usage, total: int) -> Usage:
    """Raise the totals until they hold their details. A detail larger than its total was evidently left out of it."""
    read, written = usage.cache_read_tokens, usage.cache_write_tokens
    if read + written > usage.input_tokens:
        left_out = max(read, written) > usage.input_tokens
        usage.input_tokens = read + written + (usage.input_tokens if left_out else 0)
    if usage.reasoning_tokens > usage.output_tokens:
        usage.output_tokens += usage.reasoning_tokens
    if usage.media:
        usage.input_tokens = max(usage.input_tokens, sum(media.input_tokens for media in usage.media.values()))
        usage.output_tokens = max(usage.output_tokens, sum(media.output_tokens for media in usage.media.values()))
    if total > usage.input_tokens + usage.output_tokens:  # Some services count reasoning only here.
        usage.output_tokens = total - usage.input_tokens
    return usage


def _count(raw: Raw, name: str) -> int:
    value = raw.get(name)
    if value is None:
        return 0
    if type(value) is int and 0 <= value <= MAX_COUNT:
        return value
    if isinstance(value, float | Decimal) and Decimal(value).is_finite() and 0 <= value <= MAX_COUNT:
        return math.ceil(value)
    raise invalid({"usage": f"{name} must be a number from 0 to {MAX_COUNT:,}."})


def _highest(raw: Raw, names: frozenset[str]) -> int:
    """Of one count under several names."""
    return max([_count(raw, name) for name in names.intersection(raw)], default=0)


def _count_at(raw: Raw, path: tuple[str, ...]) -> int:
    return _count(functools.reduce(_object, path[:-1], raw), path[-1])


def _object(raw: Raw, name: str) -> Raw:
    value = raw.get(name)
    return value if type(value) is dict else NOTHING


def _objects(raw: Raw, name: str) -> list[Raw]:
    value = raw.get(name)
    return [item for item in value if type(item) is dict] if type(value) is list else []


def _text(raw: Raw, name: str) -> str | None:
    value = raw.get(name)
    return storable(value[:MAX_NAME_LENGTH]) if value and isinstance(value, str) else None
