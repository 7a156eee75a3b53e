"""The web role: listening sockets, and uvicorn on one of them."""

import errno
import gc
import os
import resource
import socket
import sys
from contextlib import suppress

import uvicorn
from django.conf import settings
from uvicorn.importer import import_from_string

from governance.launcher.children import Child
from governance.launcher.errors import LaunchError
from governance.launcher.protocol import Protocol

APPLICATION = "governance.asgi:application"
BACKLOG = 4096
KEEP_ALIVE_S = 75  # Longer than the 60 s for which proxies and load balancers usually keep a connection.


def listen(host: str, port: int, count: int) -> list[socket.socket]:
    """A socket for each worker. With a single accept queue, one worker takes most of a burst of connections."""
    try:
        family, *_, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        # The first binds without SO_REUSEPORT, or it would quietly share the port with another Spendbrake.
        first = socket.create_server(address, family=family, backlog=BACKLOG)
        if sys.platform != "linux":  # Elsewhere the kernel gives every connection to one of the sockets.
            return [first, *(first.dup() for _ in range(count - 1))]
        first.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        rest = (
            socket.create_server(address, family=family, backlog=BACKLOG, reuse_port=True) for _ in range(count - 1)
        )
        return [first, *rest]
    except socket.gaierror as error:
        raise LaunchError(f"Cannot listen on {host}: {error.strerror}. Check --host.") from None
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise LaunchError(f"Port {port} is in use. Stop what is using it, or choose another with --port.") from None
        raise LaunchError(f"Cannot listen on {host}, port {port}: {os.strerror(error.errno or 0)}.") from None


def raise_open_file_limit() -> None:
    """Each stream through the gateway takes two descriptors, and the usual allowance is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65_536 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
    if soft < wanted:
        with suppress(ValueError):  # macOS reports no hard limit, and still has one.
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


class Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        import_from_string(APPLICATION).drain()
        await super().shutdown(sockets)


class Worker(Child):
    def __init__(self, listener: socket.socket) -> None:
        super().__init__("web", self._serve)
        self.listener = listener

    async def _notify(self) -> None:
        self.beat()

    def _serve(self) -> None:
        config = uvicorn.Config(
            APPLICATION,
            loop="uvloop",
            http=Protocol,
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=bool(settings.TRUSTED_PROXIES),
            forwarded_allow_ips=settings.TRUSTED_PROXIES,
            backlog=BACKLOG,
            timeout_keep_alive=KEEP_ALIVE_S,
            timeout_graceful_shutdown=settings.GRACE_S,
            callback_notify=self._notify,
            timeout_notify=0,
        )
        config.load()
        gc.freeze()
        Server(config).run([self.listener])
