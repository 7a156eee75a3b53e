"""What the content blocks of OpenAI, Anthropic and LangChain add to a prompt. The allowances are the gateway's."""

from collections.abc import Mapping
from typing import Any

# The providers scale an image down until it fits these.
SMALL_IMAGE_TOKENS, WITH_SMALL_IMAGES = 5000, ("claude", "gemini", "amazon.nova")
IMAGE_TOKENS_BY_DETAIL = {"low": 3000, "high": 6500}
ANY_IMAGE_TOKENS = 36_000
GPT_4O_MINI_IMAGE_TOKENS = 48_200
# Base64 characters to a token, at the lowest bit rate of each format.
WAV_PER_TOKEN, COMPRESSED_AUDIO_PER_TOKEN = 256, 32

IMAGES = ("image", "image_url", "input_image", "computer_screenshot")
OPAQUE = (
    *("audio", "container_upload", "document", "file", "input_audio", "input_file", "item_reference"),
    *("media", "video", "video_url"),
)


def image_tokens(model: str, detail: Any = None, *, to_anthropic: bool = False) -> int:
    if to_anthropic or any(family in model.lower() for family in WITH_SMALL_IMAGES):
        return SMALL_IMAGE_TOKENS
    if detail != "low" and "gpt-4o-mini" in model.lower():
        return GPT_4O_MINI_IMAGE_TOKENS
    return IMAGE_TOKENS_BY_DETAIL.get(str(detail), ANY_IMAGE_TOKENS)


def content_block(value: Any, model: str) -> int | str | None:
    kind = value.get("type") if isinstance(value, Mapping) else None
    if kind in IMAGES:
        detail = (inner(value, "image_url") or inner(value, "extras") or value).get("detail")
        return image_tokens(model, detail, to_anthropic="source" in value)
    if kind == "input_audio" and isinstance(data := inner(value, kind).get("data"), str) and "://" not in data:
        return len(data) // (WAV_PER_TOKEN if data.startswith("UklGR") else COMPRESSED_AUDIO_PER_TOKEN)
    if kind == "document" and inner(value, "source").get("type") in ("text", "content"):
        return None
    return f"a block of type {kind!r}" if kind in OPAQUE else None


def inner(value: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    found = value.get(name)
    return found if isinstance(found, Mapping) else {}


def objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list | tuple) else []
