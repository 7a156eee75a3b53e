"""A loopback proxy that can cut a connection at a chosen point of an exchange."""

import asyncio
import threading
from contextlib import suppress

from psycopg.conninfo import conninfo_to_dict


class Proxy:
    """A context manager. `target` is a loopback port, or the path of a Unix socket."""

    def __init__(self, target):
        self.target, self.traps, self.sprung = target, [], 0

    def cut(self, marker, *, delivered):
        """Cuts the next connection that sends `marker`: before it is passed on, or once it has been answered."""
        self.traps.append((marker, delivered))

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

        async def up():
            nonlocal doomed
            while data := await from_client.read(2**20):
                if trap := next((trap for trap in self.traps if trap[0] in data), None):
                    self.traps.remove(trap)
                    self.sprung += 1
                    if not trap[1]:
                        return
                    doomed = True
                to_server.write(data)

        async def down():
            while (data := await from_server.read(2**20)) and not doomed:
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
        for task in directions:
            task.cancel()
        for end in ends:
            end.close()
        await asyncio.gather(*directions, return_exceptions=True)


class DatabaseProxy(Proxy):
    """In front of a private cluster. `url` reaches the same database through it."""

    def __init__(self, database_url):
        self._given = conninfo_to_dict(database_url)
        super().__init__(f"{self._given['host']}/.s.PGSQL.5432")

    @property
    def url(self):
        return f"postgres://{self._given['user']}@127.0.0.1:{self.port}/{self._given['dbname']}"
