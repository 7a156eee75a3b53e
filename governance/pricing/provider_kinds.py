"""Which service a provider is. Its kind chooses its bundled prices, and how the gateway speaks to it."""

import re
from collections.abc import Sequence

from governance.pricing.names import provider_id

Patterns = Sequence[Sequence[str]]  # Each a kind and a regular expression for its addresses. The first match wins.

SELF_HOSTED = frozenset({"ollama", "vllm"})
# Addresses that the bundled prices do not know.
MORE_PATTERNS = (
    ("aws", r"https://bedrock-mantle\.[a-z0-9-]+\.api\.aws(/|$)"),
    ("ollama", r"https?://[^/]+:11434(/|$)"),
)
OF_PROTOCOL = {"gemini": "google", "bedrock": "aws"}


def known_kinds(patterns: Patterns) -> set[str]:
    return {kind for kind, _ in patterns} | SELF_HOSTED


def default_kind(slug: str, protocol: str, base_url: str, patterns: Patterns) -> str:
    for kind, pattern in (*patterns, *MORE_PATTERNS):
        if re.match(pattern, base_url):
            return kind
    named = provider_id(slug)
    return named if named in known_kinds(patterns) else OF_PROTOCOL.get(protocol, named)


def is_free(chosen: bool | None, kind: str) -> bool:
    return kind in SELF_HOSTED if chosen is None else chosen
