"""The spellings under which a model's price is looked for."""

import functools
import re

MAX_NAME_LENGTH = 200
MAX_PREFIXES = 2  # openrouter/openai/gpt-4o
DATE_SUFFIX = re.compile(r"(?<=.)[-@]20\d\d(-?)(0[1-9]|1[0-2])\1(0[1-9]|[12]\d|3[01])\Z", re.ASCII)

# What client libraries call the providers that the bundled rows know by another id.
PROVIDER_IDS = {
    "bedrock": "aws",
    "fireworks_ai": "fireworks",
    "gemini": "google",
    "mistralai": "mistral",
    "moonshot": "moonshotai",
    "together_ai": "together",
    "vertex": "google",
    "vertex_ai": "google",
    "xai": "x-ai",
}


@functools.lru_cache(maxsize=4096)
def candidates(name: str) -> tuple[str, ...]:
    """Best first: the exact name, then without its date, then both again without a provider prefix."""
    parts = name.lower().split("/", MAX_PREFIXES)
    stems = ["/".join(parts[dropped:]) for dropped in range(len(parts))]
    return tuple(dict.fromkeys(spelling for stem in stems for spelling in (stem, undated(stem))))


def undated(name: str) -> str:
    return DATE_SUFFIX.sub("", name)


def provider_id(name: str) -> str:
    return PROVIDER_IDS.get(name, name)
