"""What a request can take at most, and what must change in it for that to hold."""

from msgspec import Struct, field, structs

from governance.gateway.document import Changes
from governance.ledger.holds.quotes import Order
from governance.ledger.runs.repeats import ToolCall
from governance.pricing.cost import Ask


class OtherModel(Struct):
    """An advisor or a fallback, which reads the conversation too."""

    model: str
    calls: int
    output_tokens: int  # Of one call.
    speed: str | None


class Bound(Struct):
    model: str
    stream: bool
    tier: str | None
    speed: str | None = None
    geo: str | None = None
    cache_write: str = "none"
    audio: bool = False

    input_tokens: int = 0  # Of what the body shows, or an earlier call has counted.
    most_input_tokens: int = 0  # The same for any model's tokenizer.
    input_field: str = "input"
    guessed_tokens: int = 0  # The part of `input_tokens` that is bytes and allowances, and no count.
    unseen: str | None = None  # Names input that only the provider can count.
    fingerprint: tuple[int, dict[str, int]] | None = None  # See `memory`.

    output_cap: int | None = None  # Of one choice. None takes the feature's.
    lacks_max_tokens: bool = False  # A chat request, capped only by the newer field.
    choices: int = 1
    predicted_tokens: int = 0
    cap_is_per_turn: bool = False
    hides_output: bool = False  # It may reason without a sign of that in the stream.

    # A server-side tool makes the provider call the model again, with the result added.
    turns: int = 0
    compactions: int = 0  # Those of the turns that no tool starts.
    uses_field: str | None = None  # What the client can lower to allow fewer turns.
    result_tokens: int = 0
    fills_context: str | None = None  # Names a tool whose result has no bound but the context window.
    searches: int = 0
    file_searches: int = 0
    others: list[OtherModel] = []

    changes: Changes = field(default_factory=dict)
    tool_calls: list[ToolCall] = []
    withholds_usage: bool = False  # We asked for the usage chunk, and the client did not.
    continuable: bool = False  # A later call may name this one's reply in place of sending it again.
    conversation: str | None = None  # The id under which the provider keeps it.

    def with_tool_uses(self, uses: int) -> "Bound":
        """The same call, had the provider's tools been used no more than this."""
        return structs.replace(
            self,
            turns=min(self.turns, self.compactions + uses),
            searches=min(self.searches, uses),
            file_searches=min(self.file_searches, uses),
            fills_context=self.fills_context if uses else None,
        )

    def order(self, provider: str, *, whole_context: bool = False) -> Order:
        """With `whole_context`, input that nobody has counted is taken to fill the model's context window."""
        cap, passes = self.output_cap or 0, self.turns + 1
        results_read = _rereadings(self.turns)
        outputs_read = results_read if self.cap_is_per_turn else self.turns
        added = results_read * self.result_tokens + outputs_read * cap
        output = (cap * (passes if self.cap_is_per_turn else 1) + self.predicted_tokens) * self.choices
        fees = (self.searches, self.file_searches)
        read = self.input_tokens * passes + added
        ask = Ask(read, output, self.cache_write, self.tier, self.speed, self.geo, *fees, self.audio)
        order = Order(self.model, provider, ask)
        if self.output_cap is None:
            order.uncapped_choices, order.uncapped_rereads = self.choices, outputs_read
        # A count is true of one tokenizer, and a downgrade or an advisor may have a wordier one.
        elsewhere = max(min(self.most_input_tokens, self.input_tokens * 3 // 2), self.input_tokens) * passes + added
        order.margin_if_swapped = elsewhere - read
        if self.fills_context or (whole_context and self.unseen):
            order.unbounded = self.fills_context or self.unseen
            order.windows = passes if whole_context and self.unseen else self.turns
        for other in self.others:
            written = other.output_tokens * other.calls
            its_ask = Ask(elsewhere * other.calls, written, "any", self.tier, other.speed, self.geo)
            order.also.append((other.model, its_ask))
        return order


def _rereadings(turns: int) -> int:
    """Each pass reads what all the turns before it added: 1 + 2 + ... + `turns` additions in all."""
    return turns * (turns + 1) // 2
