"""Sync calls and streams as async ones and back, so that the guards' logic is written once."""

from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Generator, Iterable
from typing import Any

from spendbrake._transport import run_now

type Work[T] = Callable[[], Awaitable[T]]


def awaitable[T](function: Callable[..., T]) -> Callable[..., Awaitable[T]]:
    async def call(*args: Any, **kwargs: Any) -> T:
        return function(*args, **kwargs)

    return call


async def as_async[T](stream: Iterable[T]) -> AsyncGenerator[T]:
    try:
        for item in stream:
            yield item
    finally:
        if close := getattr(stream, "close", None):
            close()


def as_sync[T](stream: AsyncGenerator[T]) -> Generator[T]:
    """For a stream that never suspends."""
    try:
        while True:
            yield run_now(stream.__anext__())
    except StopAsyncIteration:
        return
    finally:
        run_now(stream.aclose())


async def each_within[T](stream: AsyncIterator[T], around: Callable[[Work[T]], Awaitable[T]]) -> AsyncGenerator[T]:
    """`around` applies to each read, and not to what the reader does between two."""
    try:
        while True:
            yield await around(stream.__anext__)
    except StopAsyncIteration:
        return
    finally:
        if close := getattr(stream, "aclose", None):
            await close()
