"""What a request can take at most, and what must change in it for that to hold."""

import math
from typing import Any, NamedTuple, Self

from msgspec import field

from governance.gateway.document import Changes
from governance.ledger.holds.fitting import Size
from governance.ledger.holds.shapes import OpenEnded, Shape
from governance.ledger.runs.tool_calls import News

LEAST_BUDGET = 1024  # Anthropic rejects a lower one for thinking.
PAGE_TOKENS = 15_000  # What a fetched page is cut to, when a whole context window for each does not fit.


class Thinking(NamedTuple):
    """A budget for reasoning, which the provider rejects unless it is under the output cap."""

    field: str
    tokens: int
    least: int


class Bound(Shape, kw_only=True):
    stream: bool = False

    input_field: str = "input"
    guessed_tokens: int = 0  # The part of `input_tokens` that is bytes and allowances, and no count.
    attached_tokens: int | None = 0  # An allowance for `unseen`, if that is all files which the body holds.
    fingerprint: tuple[bytes, dict[str, bytes]] | None = None  # See `memory`.

    cap_fields: dict[str, int] = {}  # Each output cap in the request. They are lowered together.
    cap_added: bool = False  # The request has none, and `output_cap` is ours.
    page_caps: dict[str, int | None] = {}  # Each field that can limit a page that the provider fetches.
    pages_cut: bool = False
    thinking: Thinking | None = None
    hides_output: bool = False  # It may reason without a sign of that in the stream.

    changes: Changes = field(default_factory=dict)
    news: News = News()
    withholds_usage: bool = False  # We asked for the usage chunk, and the client did not.
    continuable: bool = False  # A later call may name this one's reply in place of sending it again.

    @property
    def has_open_input(self) -> bool:
        """Only the feature's `unbounded_call_usd` covers some of the input."""
        return bool(self.open_ended and self.open_ended.is_input)

    def note_cap(self, path: str, cap: int | None) -> None:
        """A field of the request that caps its output. Of several, a provider may go by the highest."""
        if cap is not None:
            self.cap_fields[path], self.output_cap = cap, max(cap, self.output_cap or 0)

    def note_thinking(self, path: str, budget: Any, least: int = LEAST_BUDGET, *, above: int = 0) -> None:
        """A field of the request that may have a budget. One that a client worked out as a share may be a float."""
        if type(budget) in (int, float) and budget > above:
            self.thinking, self.least_cap = Thinking(path, int(budget), least), max(self.least_cap, least + 1)

    def note_count(self, tokens: int) -> None:
        """The provider's own count of the input."""
        self.input_tokens = tokens if self.unseen else min(tokens, self.input_tokens)
        self.most_input_tokens = tokens * 3 // 2 if self.unseen else self.most_input_tokens
        self.unseen, self.guessed_tokens = None, 0

    def do_without_windows(self) -> None:
        """Puts allowances in place of whole context windows, for a call that would otherwise be refused."""
        if self.fills_context:
            lowered = {path: PAGE_TOKENS for path, cap in self.page_caps.items() if cap is None or cap > PAGE_TOKENS}
            self.changes, self.pages_cut = self.changes | lowered, bool(lowered)
            self.fills_context, self.result_tokens = None, max(self.result_tokens, PAGE_TOKENS)
        if self.unseen and self.attached_tokens:
            self.input_tokens += self.attached_tokens
            self.most_input_tokens += self.attached_tokens
        elif self.unseen:
            what = f"the input behind `{self.unseen}` (the provider did not count it, and a whole context does not fit)"
            self.open_ended = self.open_ended or OpenEnded(self.unseen, what, is_input=True)
        self.unseen = None

    def granted(self, size: Size) -> Self:
        """The call at this size, with the changes to its request that make it so."""
        changes = {uses.field: size.uses for uses in self.uses if uses.field and uses.most > size.uses}
        if size.cap < (self.output_cap or 0):
            changes |= {path: size.cap for path, cap in self.cap_fields.items() if cap > size.cap}
        if (thinking := self.thinking) and size.cap <= thinking.tokens < (self.output_cap or math.inf):
            # It keeps its share of the cap, so that the answer keeps its own.
            share = size.cap * thinking.tokens // self.output_cap if self.output_cap else size.cap // 2
            changes[thinking.field] = max(share, thinking.least)
        sized = self.at(size)
        sized.changes, sized.cap_added = self.changes | changes, self.output_cap is None
        return sized
