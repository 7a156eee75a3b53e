"""The guard for LangChain and LangGraph: `create_agent(..., middleware=[Guard(run)])`.

Middleware does not reach the models that other middleware or a tool calls. So importing this package wraps the methods
of the framework's models and tools, and the middleware only says which run they are working for.
"""

import asyncio
import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import Annotated, Any, NotRequired, TypedDict

from langchain.agents.middleware import AgentMiddleware
from langchain.agents.middleware.types import PrivateStateAttr
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.channels import UntrackedValue
from langgraph.pregel import Pregel

from spendbrake import AsyncRun, Run
from spendbrake.guards._guard import BaseGuard, watch_framework
from spendbrake.guards._intercept import Handler, wrap
from spendbrake.guards._streams import Work, as_async, as_sync, each_within
from spendbrake.guards.langchain import _models, _tools

__all__ = ["Guard"]

_CHANNEL = "spendbrake_guard"


class Guard(BaseGuard, AgentMiddleware[Any, Any, Any]):
    """Governs the agent that it is given to, and whatever that starts. Its place in the list does not matter."""

    def __init__(
        self, run: Run | AsyncRun, *, count_tokens: Callable[[str], int] | None = None, unseen_tokens: int | None = None
    ) -> None:
        super().__init__(run, count_tokens=count_tokens, unseen_tokens=unseen_tokens)
        # A graph keeps no middleware, only its channels. This one is never written, and leads back to the guard.
        channel = Annotated[Any, UntrackedValue(self), PrivateStateAttr]
        self.state_schema = TypedDict("GuardState", {_CHANNEL: NotRequired[channel]})  # type: ignore[misc]

    def wrap_model_call[T](self, request: Any, handler: Callable[[Any], T]) -> T:
        return self._call(functools.partial(handler, request))

    async def awrap_model_call[T](self, request: Any, handler: Callable[[Any], Awaitable[T]]) -> T:
        return await self._await(functools.partial(handler, request))

    def wrap_tool_call[T](self, request: Any, handler: Callable[[Any], T]) -> T:
        return self._call(lambda: _tools.asked_for(request, handler))

    async def awrap_tool_call[T](self, request: Any, handler: Callable[[Any], Awaitable[T]]) -> T:
        return await self._await(lambda: _tools.asked_for_async(request, handler))

    def model[In, T](self, model: Runnable[In, T]) -> GuardedModel[In, T]:
        """For a graph of your own: a chat model, or any chain with one in it, whose every call is governed."""
        return GuardedModel(model, self)

    def _call[T](self, work: Callable[[], T]) -> T:
        self._check_may_block()
        with self._governing():
            return work()

    async def _await[T](self, work: Work[T]) -> T:
        with self._governing():
            return await work()

    def _stream[T](self, stream: Iterator[T]) -> Iterator[T]:
        self._check_may_block()
        return as_sync(self._astream(as_async(stream)))

    def _astream[T](self, stream: AsyncIterator[T]) -> Any:
        return each_within(stream, self._await)

    def _check_may_block(self) -> None:
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            return
        if isinstance(self._meters.run, AsyncRun):
            raise TypeError("A sync call needs a run from spendbrake.Client. With AsyncClient, use the async call.")


class GuardedModel[In, T](Runnable[In, T]):
    """What `bind_tools`, `with_structured_output` and the like make of it is guarded too."""

    def __init__(self, inner: Runnable[In, T], guard: Guard) -> None:
        self._inner, self._guard = inner, guard

    def invoke(self, input: In, config: RunnableConfig | None = None, **kwargs: Any) -> T:
        return self._guard._call(lambda: self._inner.invoke(input, config, **kwargs))

    async def ainvoke(self, input: In, config: RunnableConfig | None = None, **kwargs: Any) -> T:
        return await self._guard._await(lambda: self._inner.ainvoke(input, config, **kwargs))

    def stream(self, input: In, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[T]:
        return self._guard._stream(self._inner.stream(input, config, **kwargs))

    def astream(self, input: In, config: RunnableConfig | None = None, **kwargs: Any) -> AsyncIterator[T]:
        stream: AsyncIterator[T] = self._guard._astream(self._inner.astream(input, config, **kwargs))
        return stream

    def with_fallbacks(self, *args: Any, **kwargs: Any) -> Any:
        return GuardedModel(self._inner.with_fallbacks(*args, **kwargs), self._guard)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        found = getattr(self._inner, name)

        def method(*args: Any, **kwargs: Any) -> Any:
            made = found(*args, **kwargs)
            return GuardedModel(made, self._guard) if isinstance(made, Runnable) else made

        if callable(found) and not name.startswith(("bind", "with_", "configurable_", "get_")):
            raise AttributeError(f"A guarded model has no `{name}`. Call the model's own inside `with guard:`.")
        return functools.wraps(found)(method) if callable(found) else found


def _graph_stream(
    through: Callable[[Guard, Any], Any], plain: Handler, graph: Any, /, *args: Any, **kwargs: Any
) -> Any:
    """Every way to run a graph goes through `stream` or `astream`."""
    stream, channel = plain(graph, *args, **kwargs), graph.channels.get(_CHANNEL)
    return through(channel.ValueType, stream) if channel else stream


watch_framework("langchain")
wrap(Pregel, "stream", functools.partial(_graph_stream, Guard._stream), always=True)
wrap(Pregel, "astream", functools.partial(_graph_stream, Guard._astream), always=True)
_models.install()
_tools.install()
