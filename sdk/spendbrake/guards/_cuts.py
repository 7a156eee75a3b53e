"""What a stream with no final usage has used, judged by what it showed and how long it ran. As at the gateway."""

import math
import re
import time
from typing import Any

from spendbrake._api import Json
from spendbrake._usage import INPUT_COUNTS
from spendbrake.guards._blocks import inner, objects
from spendbrake.guards._tools import kind_of

BYTES_PER_TOKEN = 3  # Prose has about four.
IN_TRANSIT_TOKENS = 200  # Made by the provider before it heard that the call was closed.
# Above what a provider's models write.
USUAL_TOKENS_PER_S, TOKENS_PER_S = 300, {"cerebras": 3000, "google": 500, "groq": 1000}
NEVER_REASONS = re.compile(r"(.*/)?gpt-(3\.5|4)", re.IGNORECASE)
NOT_OUTPUT = ("role", "type", "id", "channel", "format", "signature", "annotations", "extra_content", "executed_tools")
SHOWN_AS_MADE = ("message", "function_call", "custom_tool_call", "text")
# Any other item of a response may be a tool that the provider runs.
NO_FURTHER_PASS = (*SHOWN_AS_MADE, "reasoning", "apply_patch_call", "computer_call", "local_shell_call", "shell_call")
FURTHER_PASS = ("server_tool_use", "mcp_tool_use", "fallback")  # Of Anthropic's blocks.
FEES = {"searches": "web_search", "file_searches": "file_search"}  # In a reservation, and in `tool_usage`.


class Shown:
    """The output in a stream's events."""

    def __init__(self, *, may_reason_with_no_sign: bool) -> None:
        self.tools_started = 0  # Of the provider's own.
        self._bytes = self._pieces = 0
        self._hid = may_reason_with_no_sign  # Some output was not shown as it was made.
        self._withholding = False  # Anthropic keeps a tool's input back until each of its values is whole.
        self._began_at, self._showing_s = time.monotonic(), 0.0
        self._shown_at: float | None = None
        self._closed_at: float | None = None

    def note(self, event: Json) -> None:
        for delta in (inner(choice, "delta") for choice in objects(event.get("choices"))):
            self.show(delta, is_summary=bool(delta.get("reasoning_details")))
        if kind_of(event).endswith("delta") and kind_of(event) != "message_delta":
            is_summary = "reasoning_summary" in kind_of(event) or "thinking" in inner(event, "delta")
            self.show(event.get("delta"), is_summary=is_summary)
        elif kind := kind_of(inner(event, "item") or inner(event, "content_block")):
            is_a_new_item = kind_of(event) == "response.output_item.added"
            self.tools_started += kind not in NO_FURTHER_PASS if is_a_new_item else kind in FURTHER_PASS
            if kind not in SHOWN_AS_MADE:
                self._hid |= kind != "tool_use"
                self._withholding, self._shown_at = True, None
        elif kind_of(event) == "content_block_stop":
            self._withholding = False

    def show(self, delta: Any, *, is_summary: bool = False) -> None:
        if not (size := _text_bytes(delta)):
            return
        self._bytes, self._pieces, now = self._bytes + size, self._pieces + 1, time.monotonic()
        if is_summary:
            self._hid, self._shown_at = True, None
        else:
            self._showing_s, self._shown_at = self._showing_s + now - (self._shown_at or now), now

    def close(self) -> None:
        """The provider writes no more from now on."""
        self._closed_at = time.monotonic()

    def output_tokens(self, terms: Json) -> int:
        """For a reservation with these terms."""
        unseen_s = (self._closed_at or time.monotonic()) - self._began_at - self._showing_s
        if self._bytes and not (self._hid or self._withholding):
            unseen_s = 0
        unseen = math.ceil(unseen_s * TOKENS_PER_S.get(terms.get("provider", ""), USUAL_TOKENS_PER_S))
        for_each_choice: int = terms.get("predicted_tokens", 0) + unseen + IN_TRANSIT_TOKENS
        choices: int = terms.get("choices", 1)
        return max(math.ceil(self._bytes / BYTES_PER_TOKEN), self._pieces) + for_each_choice * choices


def _is_chat(terms: Json) -> bool:
    """Its streams show neither reasoning nor the provider's tools."""
    return "choices" in terms


def may_reason_with_no_sign(body: Json, terms: Json) -> bool:
    if _is_chat(terms):
        return body.get("reasoning_effort") != "none" and not NEVER_REASONS.match(body.get("model", ""))
    return isinstance(body.get("context_management"), list)  # OpenAI's compaction.


def can_estimate(terms: Json, shown: Shown, *, is_open_ended: bool) -> bool:
    """If not, the hold is all that is known."""
    if _is_chat(terms):
        return not (terms["audio"] or is_open_ended or "passes" in terms)
    return not (shown.tools_started and (is_open_ended or terms.get("passes", {}).get("fills_context")))


def counted_input(usage: Json) -> int:
    return sum(count for name in INPUT_COUNTS if isinstance(count := usage.get(name), int))


def estimate(terms: Json, shown: Shown, so_far: Json, *, input_tokens: int, cap: int) -> Json:
    """The reply `so_far`, with estimates for what the provider has yet to count. `input_tokens` is of one pass."""
    passes = terms.get("passes", {})
    tools, started = passes.get("tools", ()), shown.tools_started
    turns = passes.get("compactions", 0) + min(started, sum(tool["max_uses"] for tool in tools))
    most_output = cap * terms.get("choices", 1) * (turns + 1 if passes.get("cap_is_per_pass") else 1)
    output = min(shown.output_tokens(terms), most_output)

    counted = counted_input(so_far["usage"])
    one_pass = counted or input_tokens
    usage = so_far["usage"] if counted else {name: terms.get(name) for name in ("speed", "inference_geo")}
    usage = {name: count for name, count in usage.items() if "cost" not in name}  # A stated one is out of date.
    # Each further pass reads the input again, with the results and the output of those before it.
    added = turns * (turns + 1) // 2 * passes.get("result_tokens", 0) + turns * output
    _add_input(usage, one_pass * (turns + 1) + added - counted, terms.get("cache_write"))
    output_name = "completion_tokens" if "prompt_tokens" in usage else "output_tokens"
    usage[output_name] = max(usage.get(output_name) or 0, output)
    usage["iterations"] = [
        {"model": other["model"], "input_tokens": one_pass * calls}
        | {"output_tokens": min(other["max_output_tokens"] * calls, output)}
        for other in passes.get("other_models", ())
        if (calls := min(other.get("consulted", 1), started))
    ]
    fees = {
        name: {"num_requests": min(started, sum(tool["max_uses"] for tool in tools if tool.get(fee)))}
        for fee, name in FEES.items()
    }
    return so_far | {"usage": usage, "tool_usage": fees}


def _add_input(usage: Json, tokens: int, cache_write: str | None) -> None:
    """At the plain rate, which lies between a cache's read and its usual write. A long-lived write costs double."""

    def add(counts: Json, name: str, more: int) -> None:
        counts[name] = (counts.get(name) or 0) + more

    is_openais = bool(usage.keys() & {"prompt_tokens", "input_tokens_details"})
    for_an_hour = tokens if cache_write == "1h" and not is_openais else 0
    add(usage, "prompt_tokens" if "prompt_tokens" in usage else "input_tokens", tokens - for_an_hour)
    if for_an_hour:
        usage["cache_creation"] = dict(inner(usage, "cache_creation"))
        add(usage["cache_creation"], "ephemeral_1h_input_tokens", for_an_hour)
        add(usage, "cache_creation_input_tokens", for_an_hour)


def _text_bytes(value: Any) -> int:
    if isinstance(value, dict):
        return sum(_text_bytes(part) for name, part in value.items() if name not in NOT_OUTPUT)
    if isinstance(value, list):
        return sum(map(_text_bytes, value))
    return len(value.encode(errors="surrogatepass")) if isinstance(value, str) else 0
