"""The spellings under which a model's price is looked for."""

import functools
import re

MAX_NAME_LENGTH = 200
MAX_PREFIXES = 2  # openrouter/openai/gpt-4o
DATE_SUFFIX = re.compile(r"(?<=.)[-@]20\d\d(-?)(0[1-9]|1[0-2])\1(0[1-9]|[12]\d|3[01])\Z", re.ASCII)
# One word of those that tell a model's releases apart: -latest, -preview, -001, -03-25, @20250929, -v1, :0, :200k.
RELEASE_WORD = re.compile(r"(?<=.)([-@](latest|preview|exp|experimental|beta|v\d|\d{2,8})|:\d+k?)\Z", re.ASCII)
MOST_RELEASE_WORDS = 6
ANY_RELEASE = "*"  # Ends a bundled row's name where genai-prices gives that price to every release of the model.
# The part of a fine-tuned model's name that is its owner's: OpenAI's, then Azure's.
FINE_TUNE = re.compile(r"(ft:[^:]+):.*|(.+\.ft)-.*", re.DOTALL)
ROUTING_SUFFIX = re.compile(r"(?<=.):(free|nitro|floor|exacto|thinking|batch)\Z")  # OpenRouter's.
RELEASE_NUMBER = re.compile(r"(?<=.)-\d{3,4}\Z", re.ASCII)  # gemini-2.0-flash-001, grok-4-0709.
VERSION_FIRST = re.compile(r"claude-(\d(?:-\d)?)-([a-z]+)", re.ASCII)  # claude-4-sonnet is claude-sonnet-4.
# Bedrock puts a region and the maker before a model's name, and a version after it.
BEDROCK_ID = re.compile(r"(?:[a-z-]+\.)?[a-z]+\.([a-z].*?)(?:(?<=\d{8})-v\d+:\d+|-v1(?::0)?)?", re.ASCII)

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


@functools.lru_cache(maxsize=4096)
def spellings(name: str) -> tuple[str, ...]:
    """The candidates, and after them the models of which this may be a release, a fine-tune or a route."""
    plain = candidates(ROUTING_SUFFIX.sub("", name.lower()))
    families = [family + ANY_RELEASE for stem in plain for family in without_release(FINE_TUNE.sub(r"\1\2", stem))]
    return tuple(dict.fromkeys((*candidates(name), *plain, *families)))


@functools.lru_cache(maxsize=4096)
def common_name(name: str) -> str:
    """Without what providers write in different ways: claude-sonnet-4.5, claude-sonnet-4-0, mistral-large-latest."""
    dashed = VERSION_FIRST.sub(r"claude-\2-\1", name.lower().replace(".", "-"))
    return dashed.removesuffix("-latest").removesuffix("-0")


@functools.lru_cache(maxsize=4096)
def common_names(model: str) -> frozenset[str]:
    """Each name that stands for this model at any provider, in a budget or a list of allowed models."""
    names = {*candidates(model), *candidates(ROUTING_SUFFIX.sub("", model.lower())), *candidates(without_host(model))}
    return frozenset(map(common_name, names | set(map(unnumbered, names))))


def without_host(name: str) -> str:
    """Without what a router or a cloud puts around the maker's name for a model."""
    bare = ROUTING_SUFFIX.sub("", name.lower()).split("/", MAX_PREFIXES)[-1]
    at_bedrock = BEDROCK_ID.fullmatch(bare)
    return at_bedrock[1] if at_bedrock else bare


def without_release(name: str) -> list[str]:
    """The name, and then without each of its release words in turn."""
    names = [name]
    while len(names) <= MOST_RELEASE_WORDS and (word := RELEASE_WORD.search(names[-1])):
        names.append(names[-1][: word.start()])
    return names


def undated(name: str) -> str:
    return DATE_SUFFIX.sub("", name)


def unnumbered(name: str) -> str:
    return RELEASE_NUMBER.sub("", name)


def provider_id(name: str) -> str:
    return PROVIDER_IDS.get(name, name)
