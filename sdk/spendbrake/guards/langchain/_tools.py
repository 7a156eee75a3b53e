"""A hold around each tool that LangChain really runs, beneath whatever middleware retries, emulates or rejects it."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from pydantic import BaseModel, ValidationError

from spendbrake._transport import run_now
from spendbrake.guards._errors import raised_as
from spendbrake.guards._holds import ToolCall, ToolHold
from spendbrake.guards._intercept import Handler, intercept
from spendbrake.guards._meter import Meter, meters
from spendbrake.guards._streams import awaitable


def install() -> None:
    intercept(BaseTool, invoke=_invoke, ainvoke=_ainvoke)


def _invoke(plain: Handler, tool: BaseTool, input: Any, *args: Any, **kwargs: Any) -> Any:
    return run_now(_held(meters().blocking, tool, input, awaitable(lambda: plain(tool, input, *args, **kwargs))))


async def _ainvoke(plain: Handler, tool: BaseTool, input: Any, *args: Any, **kwargs: Any) -> Any:
    return await _held(meters().on_loop, tool, input, lambda: plain(tool, input, *args, **kwargs))


async def _held(meter: Meter, tool: BaseTool, given: Any, work: Callable[[], Awaitable[Any]]) -> Any:
    arguments = _arguments(tool, given)

    async def call(hold: ToolHold) -> Any:
        try:
            result = await work()
        except GraphInterrupt:
            hold.paused = True
            raise
        except ValidationError:
            hold.ran = _are_valid(tool, arguments)
            raise
        if isinstance(result, ToolMessage) and result.status == "error":
            hold.failed, hold.ran = True, _are_valid(tool, arguments)
        return result

    with raised_as(GraphBubbleUp):
        return await meter.tool(ToolCall(tool.name, arguments, (id(tool), id(given))), call, _result)


def _arguments(tool: BaseTool, given: Any) -> Any:
    """Without those that the graph injects, such as its state, which would make every call look new."""
    if not isinstance(given, dict):
        return given
    arguments = given["args"] if given.get("type") == "tool_call" else given
    if isinstance(schema := tool.tool_call_schema, dict):
        return arguments
    return {name: value for name, value in arguments.items() if name in _names(schema)}


def _names(schema: Any) -> set[str]:
    fields = getattr(schema, "model_fields", None) or schema.__fields__
    return {*fields, *(field.alias for field in fields.values())}


def _are_valid(tool: BaseTool, arguments: Any) -> bool:
    schema = tool.tool_call_schema
    try:
        if isinstance(arguments, dict) and isinstance(schema, type) and issubclass(schema, BaseModel):
            schema.model_validate(arguments)
    except ValidationError:
        return False
    return True


def _result(result: Any) -> Any:
    """Without the call's id, which would make every result look new."""
    if isinstance(result, ToolMessage):
        return result.content
    if isinstance(update := getattr(result, "update", None), dict):  # A Command.
        return update | {"messages": [_result(message) for message in update.get("messages", ())]}
    return result
