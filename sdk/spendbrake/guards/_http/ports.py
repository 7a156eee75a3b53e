"""The sync and the async HTTP client behind one interface."""

import functools
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator
from typing import Any

from spendbrake._transport import run_now
from spendbrake.guards._streams import as_async, as_sync

PHASES = ("connect", "read", "write", "pool")
Close = Callable[[], Coroutine[Any, Any, None]]


class Port:
    def __init__(self, library: Any, send: Callable[..., Any], options: dict[str, Any]) -> None:
        self.library, self._send, self._options = library, send, options

    async def send_as_asked(self, request: Any) -> Any:
        return await self._done(self._send(request, **self._options))

    async def send(self, request: Any) -> Any:
        """Returns before the body is read."""
        return await self._done(self._send(request, **self._options | {"stream": True}))

    def request_like(self, request: Any, content: bytes, timeout_s: float, url: Any = None) -> Any:
        headers = [(name, value) for name, value in request.headers.raw if name.lower() != b"content-length"]
        asked = request.extensions.get("timeout", {})
        timeouts = {phase: min(asked.get(phase) or timeout_s, timeout_s) for phase in PHASES}
        extensions = {**request.extensions, "timeout": timeouts}
        return self.library.Request("POST", url or request.url, headers=headers, content=content, extensions=extensions)

    async def response_like(self, response: Any, chunks: AsyncGenerator[bytes], close: Close) -> Any:
        """With these chunks, which are already decompressed, for its body."""
        headers = response.headers.copy()
        for name in ("content-encoding", "content-length"):
            headers.pop(name, None)
        body = _body_class(self.library)(chunks, close)
        metered = self.library.Response(
            response.status_code, headers=headers, stream=body, request=response.request, extensions=response.extensions
        )
        if not self._options.get("stream"):
            await self.read(metered)
        return metered

    async def _done(self, result: Any) -> Any:
        raise NotImplementedError

    async def read(self, response: Any) -> bytes:
        raise NotImplementedError

    def chunks(self, response: Any) -> AsyncGenerator[bytes]:
        raise NotImplementedError

    async def close(self, response: Any) -> None:
        raise NotImplementedError


class SyncPort(Port):
    async def _done(self, result: Any) -> Any:
        return result

    async def read(self, response: Any) -> bytes:
        return bytes(response.read())

    def chunks(self, response: Any) -> AsyncGenerator[bytes]:
        return as_async(response.iter_bytes())

    async def close(self, response: Any) -> None:
        response.close()


class AsyncPort(Port):
    async def _done(self, result: Any) -> Any:
        return await result

    async def read(self, response: Any) -> bytes:
        return bytes(await response.aread())

    def chunks(self, response: Any) -> AsyncGenerator[bytes]:
        chunks: AsyncGenerator[bytes] = response.aiter_bytes()
        return chunks

    async def close(self, response: Any) -> None:
        await response.aclose()


class _Body:
    def __init__(self, chunks: AsyncGenerator[bytes], close: Close) -> None:
        self._chunks, self.aclose = chunks, close

    def __aiter__(self) -> AsyncGenerator[bytes]:
        return self._chunks

    def __iter__(self) -> Generator[bytes]:
        return as_sync(self._chunks)

    def close(self) -> None:
        run_now(self.aclose())


@functools.cache
def _body_class(library: Any) -> type:
    return type("MeteredBody", (_Body, library.SyncByteStream, library.AsyncByteStream), {})
