"""What the content blocks of OpenAI, Anthropic and LangChain add to a prompt. The allowances are the gateway's."""

from collections.abc import Mapping
from typing import Any

from spendbrake.guards._prompt import File

# The providers scale an image down until it fits these.
SMALL_IMAGE_TOKENS, WITH_SMALL_IMAGES = 5000, ("claude", "gemini", "amazon.nova")
IMAGE_TOKENS_BY_DETAIL = {"low": 3000, "high": 6500}
ANY_IMAGE_TOKENS = 36_000
GPT_4O_MINI_IMAGE_TOKENS = 48_200
# Base64 characters to a token, at the lowest bit rate of each format.
WAV_PER_TOKEN, COMPRESSED_AUDIO_PER_TOKEN = 256, 32
# An attached file that nobody counts is allowed this much, and a token for each character of its base64.
FILE_TOKENS = 5000
RECORDING_CHARACTERS_PER_TOKEN = 16  # But audio and video are far fewer tokens, even at a low bit rate.

IMAGES = ("image", "image_url", "input_image", "computer_screenshot")
OPAQUE = (
    *("audio", "container_upload", "document", "file", "input_audio", "input_file", "item_reference"),
    *("document_url", "media", "video", "video_url"),
)
FILE_DATA = ("data", "file_data", "base64", "url", "document_url")  # In a block, or in the object within it.


def image_tokens(model: str, detail: Any = None, *, to_anthropic: bool = False) -> int:
    if to_anthropic or any(family in model.lower() for family in WITH_SMALL_IMAGES):
        return SMALL_IMAGE_TOKENS
    if detail != "low" and "gpt-4o-mini" in model.lower():
        return GPT_4O_MINI_IMAGE_TOKENS
    return IMAGE_TOKENS_BY_DETAIL.get(str(detail), ANY_IMAGE_TOKENS)


def content_block(value: Any, model: str) -> int | File | None:
    kind = value.get("type") if isinstance(value, Mapping) else None
    if kind in IMAGES:
        detail = (inner(value, "image_url") or inner(value, "extras") or value).get("detail")
        return image_tokens(model, detail, to_anthropic="source" in value)
    if kind == "input_audio" and isinstance(data := inner(value, kind).get("data"), str) and "://" not in data:
        return len(data) // (WAV_PER_TOKEN if data.startswith("UklGR") else COMPRESSED_AUDIO_PER_TOKEN)
    if kind == "document" and inner(value, "source").get("type") in ("text", "content"):
        return None
    if kind not in OPAQUE:
        return None
    place = inner(value, "source") or inner(value, kind) or value
    data = next((text for name in FILE_DATA if isinstance(text := place.get(name), str) and "://" not in text), "")
    return file(f"a block of type {kind!r}", len(data), is_recording="audio" in kind or "video" in kind)


def file(what: str, characters: int = 0, *, is_recording: bool = False) -> File:
    """`characters` is the length of its content as base64, if the request has that."""
    tokens = FILE_TOKENS + characters // (RECORDING_CHARACTERS_PER_TOKEN if is_recording else 1)
    return File(what, tokens if characters else None)


def inner(value: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    found = value.get(name)
    return found if isinstance(found, Mapping) else {}


def objects(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list | tuple) else []
