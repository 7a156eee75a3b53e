"""Sync calls and streams as async ones and back, so that the guards' logic is written once."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterable
from typing import Any, TypeVar

from spendbrake._transport import run_now

T = TypeVar("T")
Work = Callable[[], Awaitable[T]]


def awaitable(function: Callable[..., T]) -> Callable[..., Awaitable[T]]:
    async def call(*args: Any, **kwargs: Any) -> T:
        return function(*args, **kwargs)

    return call


async def as_async(stream: Iterable[T]) -> AsyncGenerator[T]:
    try:
        for item in stream:
            yield item
    finally:
        if close := getattr(stream, "close", None):
            close()


def as_sync(stream: AsyncGenerator[T]) -> Generator[T]:
    """For a stream that never suspends."""
    try:
        while True:
            yield run_now(stream.__anext__())
    except StopAsyncIteration:
        return
    finally:
        run_now(stream.aclose())


async def each_within(stream: AsyncIterator[T], around: Callable[[Work[T]], Awaitable[T]]) -> AsyncGenerator[T]:
    """`around` applies to each read, and not to what the reader does between two."""
    try:
        while True:
            yield await around(stream.__anext__)
    except StopAsyncIteration:
        return
    finally:
        if close := getattr(stream, "aclose", None):
            await close()
