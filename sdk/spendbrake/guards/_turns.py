"""Whether a person has just spoken, which starts the progress rule afresh. As at the gateway."""

from collections.abc import Iterable
from enum import Enum
from typing import Any

from spendbrake.guards._blocks import objects
from spendbrake.guards._tools import kind_of


class Turn(Enum):
    PERSON = "person"
    MODEL = "model"
    RESULT = "result"


def after_person(turns: Iterable[Turn | None], *, is_agent: bool) -> bool:
    """A lone message with no tools is a call on the side, and some agents add a message to every result."""
    spoken = list(filter(None, turns))
    before = [turn for turn in spoken if turn is not Turn.PERSON][-1:]
    return spoken[-1:] == [Turn.PERSON] and (before == [Turn.MODEL] or (is_agent and not before))


def turn_of(message: Any) -> Turn | None:
    """For a message or an item of OpenAI's or Anthropic's."""
    if not isinstance(message, dict):
        return Turn.PERSON if isinstance(message, str) else None
    role, kind = message.get("role"), kind_of(message)
    kinds_inside = map(kind_of, objects(message.get("content")))
    if role in ("tool", "function") or kind.endswith("_call_output") or "tool_result" in kinds_inside:
        return Turn.RESULT
    if role == "assistant" or kind == "reasoning" or kind.endswith("_call"):
        return Turn.MODEL
    return Turn.PERSON if role == "user" else None
