"""What differs between providers that speak the same protocol. A new kind of provider is one row."""

from typing import NamedTuple

from governance.pricing.catalog import Upstream


class Kind(NamedTuple):
    # Of a chat request. OpenAI's newer models reject the older name, and many other services ignore the newer one.
    cap_field: str = "max_tokens"


KINDS = {
    "azure": Kind(cap_field="max_completion_tokens"),
    "openai": Kind(cap_field="max_completion_tokens"),
}
ANY_OTHER = Kind()


def of(upstream: Upstream) -> Kind:
    return KINDS.get("azure" if "openai.azure." in upstream.base_url else upstream.slug, ANY_OTHER)
