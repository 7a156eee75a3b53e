"""An upper bound on a call's input, with no tokenizer: no token is shorter than a byte."""

import json
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from spendbrake._errors import BadRequest
from spendbrake._values import digest, unfold

IMAGE = "an image"
# Providers scale an image down until it fits these. The first part of a name that matches wins.
IMAGE_TOKENS = {"claude": 5000, "gpt-4o-mini": 48_200, "": 36_000}
PREAMBLE_TOKENS = 600  # Providers put instructions of their own before the tools.
REMEMBERED_CALLS = 256
MAX_DEPTH = 64

# Names what a value is if it is not text: IMAGE, or words for something whose size cannot be seen.
Media = Callable[[Any], str | None]
_IMAGE_BLOCKS = ("image", "image_url", "input_image", "computer_screenshot")
_OPAQUE_BLOCKS = ("audio", "document", "file", "input_audio", "input_file", "item_reference", "media", "video")


def content_block(value: Any) -> str | None:
    """For OpenAI's, Anthropic's and LangChain's blocks."""
    kind = value.get("type") if isinstance(value, Mapping) else None
    return IMAGE if kind in _IMAGE_BLOCKS else f"a block of type {kind!r}" if kind in _OPAQUE_BLOCKS else None


class Prompt:
    """`setting` is what every turn repeats, such as instructions and tools. It is text throughout."""

    def __init__(self, setting: Any, messages: Iterable[Any], media: Media, unseen: Iterable[str] = ()) -> None:
        self.unseen = list(unseen)
        self.follows: str | None = None  # The id of an earlier reply that the provider will put first.
        self.pieces: list[tuple[str, int]] = []  # Each one's text and number of images.
        self._add(setting, lambda _: None)
        for message in messages:
            self._add(message, media)

    def _add(self, value: Any, media: Media) -> None:
        found: list[str] = []

        def visible(value: Any, depth: int) -> Any:
            if value is None or isinstance(value, str | int | float):
                return value
            if depth > MAX_DEPTH:
                return repr(value)
            if kind := media(value):
                found.append(kind)
                return digest(value)
            if isinstance(value, dict):
                return {str(name): visible(item, depth + 1) for name, item in value.items()}
            if isinstance(value, list | tuple):
                return [visible(item, depth + 1) for item in value]
            return visible(unfold(value), depth + 1)

        self.pieces.append((json.dumps(visible(value, 0), ensure_ascii=False), found.count(IMAGE)))
        self.unseen += [kind for kind in found if kind != IMAGE]


class Bounds:
    """Bytes are about four times too many, so what an earlier call was billed for is counted as it was billed."""

    def __init__(self, count_tokens: Callable[[str], int] | None, unseen_tokens: int | None) -> None:
        self._count = count_tokens or (lambda text: len(text.encode(errors="surrogatepass")))
        self._unseen_tokens = unseen_tokens
        self._billed: OrderedDict[int | str, int] = OrderedDict()  # By a prefix's hash, or a reply's id.

    def input_tokens(self, prompt: Prompt, model: str) -> int:
        tokens, start, unseen = PREAMBLE_TOKENS, 0, prompt.unseen
        if prompt.follows is None:
            for length, prefix in enumerate(_prefixes(prompt, model), 1):
                if billed := self._billed.get(prefix):
                    tokens, start = billed, length
        elif billed := self._billed.get(prompt.follows):
            tokens += billed
        else:
            unseen = [*unseen, "an earlier response that this guard has not seen"]
        if unseen and self._unseen_tokens is None:
            raise BadRequest(
                f"This call cannot be bounded, since it has {unseen[0]}. "
                "Give the guard `unseen_tokens`, the most that such input may add, or use the gateway.",
                "unbounded",
            )
        per_image = next(most for part, most in IMAGE_TOKENS.items() if part in model)
        tokens += sum(self._count(text) + images * per_image for text, images in prompt.pieces[start:])
        return tokens + (self._unseen_tokens or 0 if unseen else 0)

    def remember(self, prompt: Prompt, model: str, reply_id: str | None, total_tokens: int) -> None:
        """The total includes the output, since its hidden reasoning may be read again in the next turn."""
        for key in (None if prompt.follows else _prefixes(prompt, model)[-1], reply_id):
            if key is not None:
                self._billed[key] = total_tokens
        while len(self._billed) > REMEMBERED_CALLS:
            self._billed.popitem(last=False)


def _prefixes(prompt: Prompt, model: str) -> list[int]:
    running = hash(model)
    return [running := hash((running, piece)) for piece in prompt.pieces]
