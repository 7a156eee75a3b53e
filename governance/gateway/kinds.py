"""What differs between providers that speak the same protocol. A new kind of provider is one row."""

import re
from typing import NamedTuple

from governance.pricing.catalog import Upstream

# The two names for a chat request's output cap. Many services ignore the newer, and some reject the pair.
OLDER_ONLY = ("max_tokens",)
OLDER_FIRST = ("max_tokens", "max_completion_tokens")
NEWER_FIRST = ("max_completion_tokens", "max_tokens")

OPENAI_MODEL = re.compile(r"(.*/)?(gpt-(?!oss)|o\d|chatgpt-)", re.IGNORECASE)
MISTRAL_MODEL = re.compile(r"(mi|mini|code|dev|magi)stral", re.IGNORECASE)


class Kind(NamedTuple):
    cap_fields: tuple[str, ...] = OLDER_ONLY  # Those that it obeys. The gateway adds the first.
    takes_stream_options: bool = True  # One that rejects the field sends a stream's usage unasked.
    charges_for: tuple[str, ...] = ()  # Paths that are free at other providers.
    tokens_per_s: int = 300  # Above what its models write. Reasoning that a cut stream hid is estimated from it.


KINDS = {
    "aws": Kind(NEWER_FIRST),
    "azure": Kind(NEWER_FIRST),
    "cerebras": Kind(NEWER_FIRST, tokens_per_s=3000),
    "cohere": Kind(),
    "databricks": Kind(takes_stream_options=False),
    "deepseek": Kind(),
    "fireworks": Kind(OLDER_FIRST),
    "github-copilot": Kind(NEWER_FIRST),
    "google": Kind(OLDER_FIRST, tokens_per_s=500),
    "groq": Kind(NEWER_FIRST, tokens_per_s=1000),
    "mistral": Kind(takes_stream_options=False, charges_for=("/moderations",)),
    "moonshotai": Kind(),
    "ollama": Kind(),
    "openai": Kind(NEWER_FIRST),
    "openrouter": Kind(),
    "perplexity": Kind(),
    "together": Kind(),
    "vllm": Kind(OLDER_FIRST),
    "x-ai": Kind(OLDER_FIRST),
    "zai": Kind(),
}
ANY_OTHER = Kind()


def of(upstream: Upstream) -> Kind:
    return KINDS.get(upstream.kind, ANY_OTHER)


def reading(upstream: Upstream, model: str) -> Kind:
    """The kind that reads a chat request for this model. Azure and proxies hand it to the maker's own server."""
    if upstream.kind == "azure" and MISTRAL_MODEL.match(model):
        return KINDS["mistral"]
    if upstream.kind not in KINDS and OPENAI_MODEL.match(model):
        return KINDS["openai"]
    return of(upstream)
