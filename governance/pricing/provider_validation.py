"""Checks on what operators enter for a provider. No message here quotes a key or a header's value."""

import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from governance.pricing.models import Bundle, Provider
from governance.pricing.names import MAX_NAME_LENGTH, provider_id
from governance.pricing.provider_kinds import known_kinds
from governance.pricing.validation import RESERVED_SLUGS
from tenants.editing import check_text
from tenants.errors import invalid

MAX_MODELS = 1000
MAX_HEADERS = 20
HEADER_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9a-z-]{1,100}")
HEADER_VALUE = re.compile(r"[ -~]{1,4096}")
# They describe the connection or the body, which the gateway makes itself.
OWN_HEADERS = re.compile(r"host|connection|keep-alive|upgrade|expect|te|trailer|content-.*|(accept|transfer)-encoding")


def check_provider(provider: Provider) -> None:
    if provider.slug != provider.slug.lower():
        raise invalid({"slug": "Use lower case: the slug is part of the gateway's address."})
    if provider.slug in RESERVED_SLUGS:
        raise invalid({"slug": f"/{provider.slug} is one of Spendbrake's own paths. Choose another slug."})
    # Google and Amazon also speak OpenAI's protocol, so `gemini` and `bedrock` may name a provider of either.
    if provider.slug in ("openai", "anthropic") and provider.protocol != provider.slug:
        raise invalid({"protocol": f"The provider named {provider.slug} must speak that protocol."})
    try:
        url = urlsplit(provider.base_url)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"[^!-~]|\\", provider.base_url):
        raise invalid({"base_url": "Enter an http or https address, such as https://api.openai.com/v1."})
    if re.search("[?#]", provider.base_url) or "@" in url.netloc:
        raise invalid({"base_url": "Leave out credentials, the query and the fragment. The key goes in api_key."})


def checked_kind(kind: object, slug: str) -> str:
    """Empty when the kind is to follow from the address."""
    if not isinstance(kind, str | None):
        raise invalid({"kind": "Must be text."})
    kind, known = provider_id((kind or "").strip().lower()), known_kinds(Bundle.patterns())
    if kind not in {"", slug, *known}:
        raise invalid({"kind": f"Leave it out for a service that is none of these: {', '.join(sorted(known))}."})
    return kind


def checked_key(api_key: object) -> str:
    """It goes into a header. Empty when none was given."""
    if not isinstance(api_key, str | None) or not re.fullmatch(r"[!-~]{0,4096}", key := (api_key or "").strip()):
        raise invalid({"api_key": "A key is up to 4,096 ASCII characters, with no spaces."})
    return key


def checked_models(given: object) -> dict[str, str]:
    names = _pairs(given, "models", MAX_MODELS, '{"my-deployment": "gpt-4o"}')
    for name in (*names, *names.values()):
        check_text(models=name)
        if not 0 < len(name) <= MAX_NAME_LENGTH:
            raise invalid({"models": f"A model's name is 1 to {MAX_NAME_LENGTH} characters."})
    return {name: model.lower() for name, model in names.items()}


def checked_headers(given: object) -> dict[str, str]:
    headers = _pairs(given, "headers", MAX_HEADERS, '{"OpenAI-Project": "proj_1"}')
    for name, value in headers.items():
        if not HEADER_NAME.fullmatch(name):
            raise invalid({"headers": "A header's name is up to 100 letters, digits and dashes."})
        if OWN_HEADERS.fullmatch(name):
            raise invalid({"headers": "Leave out Host and the headers about the connection or the body."})
        if not HEADER_VALUE.fullmatch(value):
            raise invalid({"headers": "A header's value is 1 to 4,096 ASCII characters, on one line."})
    return headers


def _pairs(given: object, field: str, most: int, example: str) -> dict[str, str]:
    """Text by name, with the names in lower case."""
    given = {} if given is None else given
    if not isinstance(given, Mapping) or len(given) > most or not all(isinstance(v, str) for v in given.values()):
        raise invalid({field: f"Give up to {most:,} names, each with its text, as {example}."})
    pairs = {str(name).strip().lower(): text.strip() for name, text in given.items()}
    if len(pairs) < len(given):
        raise invalid({field: "A name is given twice. Letter case does not tell two names apart."})
    return pairs
