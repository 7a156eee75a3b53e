"""What a request can take at most, and what must change in it for that to hold."""

import math
from typing import NamedTuple, Self

from msgspec import field

from governance.gateway.document import Changes
from governance.ledger.holds.fitting import Size
from governance.ledger.holds.shapes import Shape
from governance.ledger.runs.tool_calls import News


class Thinking(NamedTuple):
    """A budget for reasoning, which the provider rejects unless it is under the output cap."""

    field: str
    tokens: int
    least: int = 1024


class Bound(Shape, kw_only=True):
    stream: bool = False

    input_field: str = "input"
    guessed_tokens: int = 0  # The part of `input_tokens` that is bytes and allowances, and no count.
    fingerprint: tuple[bytes, dict[str, bytes]] | None = None  # See `memory`.

    cap_fields: dict[str, int] = {}  # Each output cap in the request. They are lowered together.
    cap_added: bool = False  # The request has none, and `output_cap` is ours.
    thinking: Thinking | None = None
    hides_output: bool = False  # It may reason without a sign of that in the stream.

    changes: Changes = field(default_factory=dict)
    news: News = News()
    withholds_usage: bool = False  # We asked for the usage chunk, and the client did not.
    continuable: bool = False  # A later call may name this one's reply in place of sending it again.

    def note_cap(self, path: str, cap: int | None) -> None:
        """A field of the request that caps its output. Of several, a provider may go by the highest."""
        if cap is not None:
            self.cap_fields[path], self.output_cap = cap, max(cap, self.output_cap or 0)

    def note_thinking(self, thinking: Thinking) -> None:
        self.thinking, self.least_cap = thinking, max(self.least_cap, thinking.least + 1)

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
