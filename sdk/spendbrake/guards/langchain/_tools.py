"""A hold around each tool that LangChain really runs, beneath whatever middleware retries, emulates or rejects it."""

import functools
from collections.abc import Awaitable, Callable
from typing import Any, TypeGuard

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp, GraphInterrupt
from langgraph.prebuilt import ToolRuntime
from pydantic import BaseModel, ValidationError

from spendbrake import _scope
from spendbrake._transport import run_now
from spendbrake.guards._errors import raised_as
from spendbrake.guards._holds import ToolCall, ToolHold
from spendbrake.guards._intercept import Handler, intercept
from spendbrake.guards._meter import Meter, meters
from spendbrake.guards._streams import awaitable


def install() -> None:
    intercept(BaseTool, invoke=_invoke, ainvoke=_ainvoke, run=_run, arun=_arun)


def asked_for[T](request: ToolCallRequest, handler: Callable[[Any], T]) -> T:
    if request.tool:
        return handler(request)
    return run_now(_unknown(meters().blocking, request, awaitable(handler)))


async def asked_for_async[T](request: ToolCallRequest, handler: Callable[[Any], Awaitable[T]]) -> T:
    return await (handler(request) if request.tool else _unknown(meters().on_loop, request, handler))


async def _unknown[T](meter: Meter, request: ToolCallRequest, handler: Callable[[Any], Awaitable[T]]) -> T:
    """A call of a tool that does not exist costs nothing, but the progress rule must hear of it."""
    result = await handler(request)

    async def report(hold: ToolHold) -> T:
        hold.ran = False
        return result

    if isinstance(result, ToolMessage) and result.status == "error":
        with raised_as(GraphBubbleUp):
            await meter.tool(
                ToolCall(request.tool_call["name"], request.tool_call["args"], id(request)), report, _result
            )
    return result


def _invoke(plain: Handler, tool: BaseTool, /, input: Any, *args: Any, **kwargs: Any) -> Any:
    return run_now(_held(meters().blocking, tool, input, awaitable(lambda: plain(tool, input, *args, **kwargs))))


async def _ainvoke(plain: Handler, tool: BaseTool, /, input: Any, *args: Any, **kwargs: Any) -> Any:
    return await _held(meters().on_loop, tool, input, lambda: plain(tool, input, *args, **kwargs))


def _run(plain: Handler, tool: BaseTool, /, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
    """The older way in, which `invoke` also ends in."""
    call = plain if _is_invoked(tool) else functools.partial(_invoke, plain)
    return call(tool, tool_input, *args, **kwargs)


def _arun(plain: Handler, tool: BaseTool, /, tool_input: Any, *args: Any, **kwargs: Any) -> Any:
    call = plain if _is_invoked(tool) else functools.partial(_ainvoke, plain)
    return call(tool, tool_input, *args, **kwargs)


def _is_invoked(tool: BaseTool) -> bool:
    hold = _scope.hold()
    return isinstance(hold, ToolHold) and hold.tool == tool.name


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
    injected = _names(tool.args_schema) - _names(tool.tool_call_schema)
    return {
        name: value for name, value in arguments.items() if not (name in injected or isinstance(value, ToolRuntime))
    }


def _is_model(schema: Any) -> TypeGuard[type[BaseModel]]:
    return isinstance(schema, type) and issubclass(schema, BaseModel)


def _names(schema: Any) -> set[str]:
    return set(schema.model_fields) if _is_model(schema) else set()


def _are_valid(tool: BaseTool, arguments: Any) -> bool:
    try:
        if isinstance(arguments, dict) and tool.args_schema and _is_model(schema := tool.tool_call_schema):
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
