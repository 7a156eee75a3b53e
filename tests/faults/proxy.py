"""A loopback proxy that can cut a connection at a chosen point of an exchange, delay, stall, or lead elsewhere."""

import asyncio
import threading
from contextlib import contextmanager, suppress

from psycopg.conninfo import conninfo_to_dict


class Proxy:
    """A context manager. `target` is a loopback port, or the path of a Unix socket."""

    def __init__(self, target):
        self.target, self.traps, self.sprung = target, [], 0
        self.delay_s = 0  # Added to each round trip.
        self._flowing, self._relays = asyncio.Event(), set()
        self._flowing.set()

    def cut(self, marker, *, delivered):
        """Cuts the next connection that sends `marker`: before it is passed on, or once it has been answered."""
        self.traps.append((marker, delivered))

    @contextmanager
    def stalled(self):
        """Nothing passes, and the connections stay open."""
        self._on_loop(self._flowing.clear)
        try:
            yield
        finally:
            if self._thread.is_alive():
                self._on_loop(self._flowing.set)

    def sever(self):
        """Cuts every connection. What was on its way is lost."""
        self._on_loop(lambda: [relay.cancel() for relay in self._relays])

    def _on_loop(self, job):
        async def run():
            job()

        asyncio.run_coroutine_threadsafe(run(), self._loop).result()

    def __enter__(self):
        ready = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(ready)])
        self._thread.start()
        ready.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()

    async def _serve(self, ready):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._relay, "127.0.0.1", 0)
        self.port = server.sockets[0].getsockname()[1]
        ready.set()
        await self._stop.wait()
        server.close()

    async def _relay(self, from_client, to_client):
        ends, doomed = [to_client], False
        self._relays.add(relay := asyncio.current_task())

        async def up():
            nonlocal doomed
            while data := await from_client.read(2**20):
                if trap := next((trap for trap in self.traps if trap[0] in data), None):
                    self.traps.remove(trap)
                    self.sprung += 1
                    if not trap[1]:
                        return
                    doomed = True
                await self._flowing.wait()
                if self.delay_s:
                    self._loop.call_later(self.delay_s, to_server.write, data)
                else:
                    to_server.write(data)

        async def down():
            while (data := await from_server.read(2**20)) and not doomed:
                await self._flowing.wait()
                to_client.write(data)

        directions = []
        with suppress(OSError, asyncio.CancelledError):
            on_socket = isinstance(self.target, str)
            opening = (
                asyncio.open_unix_connection(self.target)
                if on_socket
                else asyncio.open_connection("127.0.0.1", self.target)
            )
            from_server, to_server = await opening
            ends.append(to_server)
            directions = [asyncio.create_task(up()), asyncio.create_task(down())]
            await asyncio.wait(directions, return_when=asyncio.FIRST_COMPLETED)
        self._relays.discard(relay)
        for task in directions:
            task.cancel()
        for end in ends:
            end.close()
        await asyncio.gather(*directions, return_exceptions=True)


class DatabaseProxy(Proxy):
    """In front of a private cluster. `url` reaches the same database through it."""

    def __init__(self, database_url):
        self._given = conninfo_to_dict(database_url)
        super().__init__(_socket(database_url))

    def lead_to(self, database_url):
        self.target = _socket(database_url)
        self.sever()

    @property
    def url(self):
        return f"postgres://{self._given['user']}@127.0.0.1:{self.port}/{self._given['dbname']}"


def _socket(database_url):
    return f"{conninfo_to_dict(database_url)['host']}/.s.PGSQL.5432"
