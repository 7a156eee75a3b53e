"""What a stream with no final usage has used, judged by what it showed and how long it ran. As at the gateway."""

import math
import re
import time
from typing import Any

from spendbrake._api import Json
from spendbrake.guards._blocks import inner, objects
from spendbrake.guards._tools import kind_of

BYTES_PER_TOKEN = 3  # Prose has about four.
IN_TRANSIT_TOKENS = 200  # Made by the provider before it heard that the call was closed.
# Above what a provider's models write.
USUAL_TOKENS_PER_S, TOKENS_PER_S = 300, {"cerebras": 3000, "google": 500, "groq": 1000}
NEVER_REASONS = re.compile(r"(.*/)?gpt-(3\.5|4)", re.IGNORECASE)
NOT_OUTPUT = ("role", "type", "id", "channel", "format", "signature", "annotations", "extra_content", "executed_tools")
SHOWN_AS_MADE = ("message", "function_call", "custom_tool_call", "text")
# Any other item or block may be a tool that the provider runs.
NO_FURTHER_PASS = (
    *SHOWN_AS_MADE,
    *("reasoning", "apply_patch_call", "computer_call", "local_shell_call", "shell_call"),
    *("thinking", "redacted_thinking", "tool_use"),
)


class Shown:
    """The output in a stream's events."""

    def __init__(self) -> None:
        self.started_a_tool = False  # One of the provider's own.
        self._bytes = self._pieces = 0
        self._hid = False  # Some output was not shown as it was made.
        self._withholding = False  # Anthropic keeps a tool's input back until each of its values is whole.
        self._began_at, self._showing_s = time.monotonic(), 0.0
        self._shown_at: float | None = None

    def note(self, event: Json) -> None:
        for delta in (inner(choice, "delta") for choice in objects(event.get("choices"))):
            self._show(delta, is_summary=bool(delta.get("reasoning_details")))
        if kind_of(event).endswith("delta") and kind_of(event) != "message_delta":
            is_summary = "reasoning_summary" in kind_of(event) or "thinking" in inner(event, "delta")
            self._show(event.get("delta"), is_summary=is_summary)
        elif kind := kind_of(inner(event, "item") or inner(event, "content_block")):
            self.started_a_tool |= kind not in NO_FURTHER_PASS
            if kind not in SHOWN_AS_MADE:
                self._hid |= kind != "tool_use"
                self._withholding, self._shown_at = True, None
        elif kind_of(event) == "content_block_stop":
            self._withholding = False

    def _show(self, delta: Any, *, is_summary: bool) -> None:
        if not (size := _text_bytes(delta)):
            return
        self._bytes, self._pieces, now = self._bytes + size, self._pieces + 1, time.monotonic()
        if is_summary:
            self._hid, self._shown_at = True, None
        else:
            self._showing_s, self._shown_at = self._showing_s + now - (self._shown_at or now), now

    def output_tokens(self, body: Json, terms: Json) -> int:
        """For a request with this body, and a reservation with these terms."""
        unseen_s = time.monotonic() - self._began_at - self._showing_s
        if self._bytes and not (self._hid or self._withholding or _may_reason_with_no_sign(body, terms)):
            unseen_s = 0
        unseen = math.ceil(unseen_s * TOKENS_PER_S.get(terms["provider"], USUAL_TOKENS_PER_S))
        for_each_choice: int = terms.get("predicted_tokens", 0) + unseen + IN_TRANSIT_TOKENS
        choices: int = terms.get("choices", 1)
        return max(math.ceil(self._bytes / BYTES_PER_TOKEN), self._pieces) + for_each_choice * choices


def is_chat(terms: Json) -> bool:
    """Its streams show neither reasoning nor the provider's tools."""
    return "choices" in terms


def _may_reason_with_no_sign(body: Json, terms: Json) -> bool:
    return is_chat(terms) and body.get("reasoning_effort") != "none" and not NEVER_REASONS.match(body.get("model", ""))


def _text_bytes(value: Any) -> int:
    if isinstance(value, dict):
        return sum(_text_bytes(part) for name, part in value.items() if name not in NOT_OUTPUT)
    if isinstance(value, list):
        return sum(map(_text_bytes, value))
    return len(value.encode(errors="surrogatepass")) if isinstance(value, str) else 0
