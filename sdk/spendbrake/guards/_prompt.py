"""An upper bound on a call's input, with no tokenizer: no token is shorter than a byte."""

import json
import string
import threading
import zlib
from collections import OrderedDict
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from spendbrake._values import digest, unfold
from spendbrake.guards._errors import unbounded

FRAMING_TOKENS = 100  # What a provider puts around any prompt.
REMEMBERED_CALLS = 256
MAX_DEPTH = 64
CACHE_MARKERS = ("cache_control", "prompt_cache_breakpoint")  # They move from turn to turn, and are no text.
TOOL_ARGUMENTS = ("args", "arguments", "input")  # The model wrote these, and they may look like content blocks.
_OF_WORDS = f"{string.ascii_letters} ".encode()


class File(NamedTuple):
    """Something whose size only the provider knows."""

    what: str
    allowance: int | None  # In tokens. None if the request only names it.


# For a value and a model: its allowance in tokens, or a file, or None for text.
Media = Callable[[Any, str], int | File | None]


def only_text(*_: Any) -> None:
    return None


class Piece(NamedTuple):
    text: str
    more_tokens: int  # Allowed for media, or for the provider's own instructions.
    files: tuple[File, ...]


class Prompt:
    """`setting` is what every turn repeats, such as instructions and tools. The provider adds `hidden_tokens` to it."""

    def __init__(self, model: str, setting: Any, messages: Iterable[Any], media: Media, hidden_tokens: int = 0) -> None:
        self.model = model
        self.follows: str | None = None  # The id of an earlier reply that the provider will put first.
        self.unseen: list[str] = []  # What else the provider keeps, and puts into it.
        self.media: list[Any] = []
        self.cache_markers: list[Any] = []
        self.pieces = [self._piece(setting, only_text, hidden_tokens), *(self._piece(each, media) for each in messages)]

    def _piece(self, whole: Any, media: Media, more_tokens: int = 0) -> Piece:
        files: list[File] = []

        def visible(value: Any, media: Media, depth: int) -> Any:
            nonlocal more_tokens
            if value is None or isinstance(value, str | int | float):
                return value
            if depth > MAX_DEPTH:
                return repr(value)
            if isinstance(size := media(value, self.model), File):
                files.append(size)
            elif size is not None:
                more_tokens += size
            if isinstance(value, dict):
                self.cache_markers += [value[name] for name in CACHE_MARKERS if value.get(name)]
                value = {name: item for name, item in value.items() if name not in CACHE_MARKERS}
            if size is not None:
                self.media.append(value)
                return digest(value)
            if isinstance(value, dict):
                return {
                    str(name): visible(item, only_text if name in TOOL_ARGUMENTS else media, depth + 1)
                    for name, item in value.items()
                }
            if isinstance(value, list | tuple):
                return [visible(item, media, depth + 1) for item in value]
            return visible(unfold(value), media, depth + 1)

        text = json.dumps(visible(whole, media, 0), ensure_ascii=False, separators=(",", ":"))
        return Piece(text, more_tokens, tuple(files))

    def prefixes(self) -> list[int]:
        running = hash(self.model)
        return [running := hash((running, piece)) for piece in self.pieces]


class Input(NamedTuple):
    billed_tokens: int  # In an earlier call.
    allowed_tokens: int  # By the guard's user, for what cannot be seen.
    new: list[Piece]
    files: list[File]  # Those that none of this covers.

    def tokens(self, count: Callable[[str], int]) -> int:
        new_tokens = sum(count(text) + more_tokens for text, more_tokens, _ in self.new)
        return FRAMING_TOKENS + self.billed_tokens + self.allowed_tokens + new_tokens


class Bounds:
    """Bytes are about four times too many, so what an earlier call was billed for is counted as it was billed."""

    def __init__(self, count_tokens: Callable[[str], int] | None, unseen_tokens: int | None) -> None:
        self.most_tokens = count_tokens or (lambda text: len(_encoded(text)))
        self.likely_tokens = count_tokens or _generous_estimate
        self.unseen_tokens = unseen_tokens
        self._billed: OrderedDict[int | str, int] = OrderedDict()  # By a prefix's hash, or a reply's id.
        self.priced: dict[str, bool] = {}  # For the models that may run with no price.
        self._lock = threading.Lock()

    def input_of(self, prompt: Prompt, *, more_unseen: bool = False) -> Input:
        known, start, unseen = 0, 0, prompt.unseen
        if prompt.follows is None:
            for length, prefix in enumerate(prompt.prefixes(), 1):
                if billed := self._billed.get(prefix):
                    known, start = billed, length
        elif billed := self._billed.get(prompt.follows):
            known = billed
        else:
            unseen = [*unseen, "an earlier response that this guard has not seen"]
        if unseen and self.unseen_tokens is None:
            remedy = "Give it `unseen_tokens`, the most that such input may add, or use the gateway."
            raise unbounded(f"this call, since it has {unseen[0]}", remedy)
        new = prompt.pieces[start:]
        files = [file for piece in new for file in piece.files]
        allowed = (self.unseen_tokens or 0) if unseen or more_unseen or files else 0
        return Input(known, allowed, new, files if self.unseen_tokens is None else [])

    def remember(self, prompt: Prompt, reply_id: str | None, total_tokens: int, *, in_one_pass: bool) -> None:
        """The total includes the output, since its hidden reasoning may be read again in the next turn.

        With hosted tools it counts the prompt once for each pass, which is a looser bound than its bytes.
        """
        keys = (prompt.prefixes()[-1] if in_one_pass and not prompt.follows else None, reply_id)
        with self._lock:
            self._billed.update((key, total_tokens) for key in keys if key is not None)
            while len(self._billed) > REMEMBERED_CALLS:
                self._billed.popitem(last=False)


def _generous_estimate(text: str) -> int:
    """Words at two bytes a token, and all else at one. Letters that are no words, as in base64, compress badly."""
    data = _encoded(text)
    others = len(data.translate(None, _OF_WORDS))
    return min(len(data), max(others + (len(data) - others) // 2, len(zlib.compress(data, 1))))


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
