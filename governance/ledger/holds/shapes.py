"""The shape of a model call, in numbers, and the order that covers the most it can take at any size."""

from typing import NamedTuple, Self

from msgspec import Struct, structs

from governance.ledger.holds.fitting import Size, Slack
from governance.ledger.holds.quotes import Order
from governance.pricing.cost import Ask


class OtherModel(Struct):
    """An advisor or a fallback, which reads the conversation too."""

    model: str
    output_tokens: int  # Of one pass. 0 takes the cap of the call itself.
    speed: str | None
    consulted: int | None = None  # How often, for an advisor. A fallback makes the whole call again.


class Uses(NamedTuple):
    """A cap on how often the provider runs tools of its own."""

    field: str | None  # Where the request has it. None is an allowance, which cannot be lowered.
    most: int
    searches: bool = False
    file_searches: bool = False


class OpenEnded(NamedTuple):
    """A part of the request that nothing bounds. It passes if the feature has `unbounded_call_usd`."""

    field: str
    what: str
    is_input: bool = False  # No tool runs, so the reply's usage is the whole cost.


class Shape(Struct, kw_only=True):
    model: str
    tier: str | None = None
    speed: str | None = None
    geo: str | None = None
    cache_write: str = "none"
    audio: bool = False

    input_tokens: int = 0  # Of what the body shows, or an earlier call has counted.
    most_input_tokens: int = 0  # The same for any model's tokenizer.
    unseen: str | None = None  # Names input that only the provider can count.

    output_cap: int | None = None  # Of one choice. None takes the feature's.
    least_cap: int = 1  # The provider would reject a lower one.
    choices: int = 1
    predicted_tokens: int = 0
    cap_is_per_turn: bool = False

    # A server-side tool makes the provider call the model again, with the result added.
    turns: int = 0
    compactions: int = 0  # Those of the turns that no tool starts.
    uses: list[Uses] = []  # Add to it with `allow`.
    result_tokens: int = 0
    fills_context: str | None = None  # Names a tool whose result has no bound but the context window.
    searches: int = 0
    file_searches: int = 0
    others: list[OtherModel] = []
    open_ended: OpenEnded | None = None

    def allow(self, uses: Uses) -> None:
        self.uses.append(uses)
        self._add_turns(uses, uses.most)

    @property
    def most_uses(self) -> int:
        return max((uses.most for uses in self.uses if uses.field), default=0)

    def slack(self, provider: str | None, *, whole_context: bool = False) -> Slack:
        """How the ledger may shrink this call to make it fit."""

        def order_at(size: Size) -> Order:
            return self.at(size).order(provider, whole_context=whole_context)

        return Slack(order_at, self.output_cap, self.most_uses, provider_min_cap=self.least_cap)

    def at(self, size: Size) -> Self:
        """The same call at this size. Other models' caps are lowered with its own."""
        sized = structs.replace(self, output_cap=size.cap)
        for uses in self.uses:
            if uses.field and uses.most > size.uses:
                sized._add_turns(uses, size.uses - uses.most)
        is_lowered = size.cap < (self.output_cap or 0)
        sized.others = [
            structs.replace(
                other,
                output_tokens=min(other.output_tokens, size.cap) if is_lowered else other.output_tokens,
                consulted=other.consulted and min(other.consulted, size.uses),
            )
            for other in self.others
        ]
        return sized

    def with_tool_uses(self, uses: int) -> Self:
        """The same call, had the provider's tools been used no more than this in all."""
        return structs.replace(
            self,
            turns=min(self.turns, self.compactions + uses),
            searches=min(self.searches, uses),
            file_searches=min(self.file_searches, uses),
            fills_context=self.fills_context if uses else None,
        )

    def order(self, provider: str | None, *, whole_context: bool = False) -> Order:
        """With `whole_context`, input that nobody has counted is taken to fill the model's context window."""
        cap, passes = self.output_cap or 0, self.turns + 1
        results_read = _rereadings(self.turns)
        outputs_read = results_read if self.cap_is_per_turn else self.turns
        advice = [other.output_tokens for other in self.others if other.consulted]
        added = results_read * max([self.result_tokens, *advice]) + outputs_read * cap
        output = (cap * (passes if self.cap_is_per_turn else 1) + self.predicted_tokens) * self.choices
        fees = (self.searches, self.file_searches)
        read = self.input_tokens * passes + added
        ask = Ask(read, output, self.cache_write, self.tier, self.speed, self.geo, *fees, self.audio)
        order = Order(self.model, provider, ask, open_ended=self.open_ended.what if self.open_ended else None)
        if self.output_cap is None:
            order.uncapped_choices, order.uncapped_rereads = self.choices, outputs_read
        # A count is true of one tokenizer, and a downgrade or an advisor may have a wordier one.
        elsewhere = max(min(self.most_input_tokens, self.input_tokens * 3 // 2), self.input_tokens) * passes + added
        order.margin_if_swapped = elsewhere - read
        if self.fills_context or (whole_context and self.unseen):
            order.windows = passes if whole_context and self.unseen else self.turns
        for other in self.others:
            written = other.output_tokens * (other.consulted or passes) or output
            its_ask = Ask(elsewhere * (other.consulted or 1), written, "any", self.tier, other.speed, self.geo)
            order.also.append((other.model, its_ask))
        return order

    def _add_turns(self, uses: Uses, turns: int) -> None:
        self.turns += turns
        self.searches += turns * uses.searches
        self.file_searches += turns * uses.file_searches


def _rereadings(turns: int) -> int:
    """Each pass reads what all the turns before it added: 1 + 2 + ... + `turns` additions in all."""
    return turns * (turns + 1) // 2
