"""A reservation's description of a model call. It makes the gateway's `Shape`, so that both hold the same amount."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from rest_framework import serializers

from governance.api import fields
from governance.ledger.holds.fitting import Size, Slack
from governance.ledger.holds.quotes import Order
from governance.ledger.holds.shapes import OpenEnded, OtherModel, Shape, Uses

MAX_TOKENS = 10**9
MAX_USES = 1000
MAX_LISTED = 32


def count(maximum: int, help_text: str, *, least: int = 0, required: bool = False) -> serializers.IntegerField:
    return serializers.IntegerField(min_value=least, max_value=maximum, required=required, help_text=help_text)


def flag(help_text: str) -> serializers.BooleanField:
    return serializers.BooleanField(required=False, help_text=help_text)


class ServerToolSerializer(fields.Strict):
    max_uses = count(MAX_USES, "Each use is a further pass.", required=True)
    fixed = flag("The request cannot lower `max_uses`, so the reply's `max_tool_uses` does not apply.")
    searches = flag("A use may be a web search, with its fee.")
    file_searches = flag("A use may be a file search, with its fee.")


class OtherModelSerializer(fields.Strict):
    model = serializers.CharField(max_length=200)
    max_output_tokens = count(
        MAX_TOKENS, "Of one pass; 0 is the call's own cap. It is lowered with that.", required=True
    )
    speed = fields.name()
    consulted = count(MAX_USES, "How often, for an advisor. A fallback makes the whole call again.")


class PassesSerializer(fields.Strict):
    """A provider that runs tools itself calls the model again after each, and bills every pass."""

    tools = serializers.ListField(child=ServerToolSerializer(), max_length=MAX_LISTED, required=False)
    result_tokens = count(MAX_TOKENS, "The most that one use adds to the input.")
    fills_context = fields.name(help_text="A tool whose result has no bound but the context window.")
    compactions = count(MAX_USES, "Passes that no tool starts.")
    cap_is_per_pass = flag("As at Anthropic. Otherwise `max_output_tokens` covers all passes.")
    other_models = serializers.ListField(child=OtherModelSerializer(), max_length=MAX_LISTED, required=False)


class ModelCallSerializer(fields.Strict):
    provider = fields.name(help_text="Whose price to use. By default the model's maker's.")
    input_tokens = count(MAX_TOKENS, "All input, cached or not.")
    max_output_tokens = count(MAX_TOKENS, "By default the feature's `default_output_tokens`.")
    min_output_tokens = count(MAX_TOKENS, "The reply's `max_output_tokens` may be lowered this far, to fit.")
    choices = count(10_000, "Replies, each with that cap.", least=1)
    predicted_tokens = count(MAX_TOKENS, "Of a predicted output, which may be billed on top.")
    cache_write = serializers.ChoiceField(
        ["none", "5m", "1h", "any"], required=False, help_text="The dearest cache write that the call may make."
    )
    service_tier = fields.name()
    speed = fields.name(help_text="Anthropic's, such as `fast`.")
    inference_geo = fields.name(help_text="Anthropic's, such as `us`.")
    audio = flag("The call may take or make audio, which has rates of its own.")
    searches = count(10_000, "The most web searches that the provider may run, apart from those in `passes`.")
    file_searches = count(10_000, "The same for file searches.")
    unseen = fields.name(help_text="Input of unknown size, such as a file. Holds the model's whole context window.")
    passes = PassesSerializer(required=False)
    unbounded = fields.name(help_text="A hosted tool with no bound. Adds the feature's `unbounded_call_usd`.")


OF_A_MODEL = tuple(ModelCallSerializer().fields)


def order_of(values: Mapping[str, Any]) -> tuple[Order, Slack | None]:
    """The slack is for a caller that lets its call be shrunk."""
    shape, provider, least = _shape(values), values.get("provider"), values.get("min_output_tokens")
    order = shape.order(provider, whole_context=True)
    if least is None:
        return order, None
    return order, Slack(partial(_at, shape, provider), shape.output_cap, shape.most_uses, max(least, 1))


def _at(shape: Shape, provider: str | None, size: Size) -> Order:
    return shape.at(size).order(provider, whole_context=True)


def _shape(values: Mapping[str, Any]) -> Shape:
    get, passes = values.get, values.get("passes", {})
    shape = Shape(
        model=values["model"],
        tier=get("service_tier"),
        speed=get("speed"),
        geo=get("inference_geo"),
        cache_write=get("cache_write", "any"),
        audio=get("audio", False),
        input_tokens=values["input_tokens"],
        unseen=get("unseen"),
        output_cap=get("max_output_tokens"),
        choices=get("choices", 1),
        predicted_tokens=get("predicted_tokens", 0),
        searches=get("searches", 0),
        file_searches=get("file_searches", 0),
        open_ended=OpenEnded("unbounded", values["unbounded"]) if get("unbounded") else None,
        cap_is_per_turn=passes.get("cap_is_per_pass", False),
        turns=passes.get("compactions", 0),
        result_tokens=passes.get("result_tokens", 0),
        fills_context=passes.get("fills_context"),
    )
    for tool in passes.get("tools", ()):
        field = None if tool.get("fixed") else "max_uses"
        shape.allow(Uses(field, tool["max_uses"], tool.get("searches", False), tool.get("file_searches", False)))
    for other in passes.get("other_models", ()):
        name, cap = other["model"], other["max_output_tokens"]
        shape.others.append(OtherModel(name, cap, other.get("speed"), other.get("consulted")))
    return shape
