"""The web process. Agents' calls stay on the event loop; everything else is Django on a few threads."""

import gc
import os
import re
import sys

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "governance.settings")
django_application = get_wsgi_application()

from governance.api import fast_path  # noqa: E402
from governance.api.health import Health  # noqa: E402
from governance.api.threads import ThreadLane, Threads  # noqa: E402
from governance.gateway import routes  # noqa: E402
from governance.gateway.app import Gateway  # noqa: E402
from governance.ledger.engine.watcher import Watcher  # noqa: E402
from governance.ledger.engine.writer import Writer  # noqa: E402
from governance.offload import Offload  # noqa: E402
from governance.transport import App, ClientLeft, Receive, Scope, Send  # noqa: E402

MIB = 2**20
SWITCHES = re.compile(r"(/api/v1)?/switches\b")
SWITCH_THREADS_EVERY_S = 0.001  # The event loop waits this long for a busy thread, many times in one request.


class Application:
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._live(receive, send)
        try:
            if found := fast_path.match(scope):
                return await self.fast.serve(*found, scope, receive, send)
            if route := routes.find(scope):
                return await self.gateway.serve(route, scope, receive, send)
            return await self._lane(scope["path"])(scope, receive, send)
        except ClientLeft:
            return None

    def drain(self) -> None:
        """The server is stopping, and a long poll is no call in flight."""
        self.watcher.end_long_polls()

    def _lane(self, path: str) -> App:
        """Each kind of request has threads of its own, so a slow export never delays a kill."""
        if SWITCHES.match(path):
            return self.switches
        return self.health if path == "/healthz" else self.pages

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        writer, offload = Writer(), Offload()
        watcher = self.watcher = Watcher(writer)
        self.switches = ThreadLane(django_application, writer, threads=2, deadline_s=30, body_limit=2 * MIB)
        self.pages = ThreadLane(django_application, writer, threads=6, deadline_s=120, body_limit=16 * MIB)
        self.health = Health(writer)
        self.fast = fast_path.FastPath(writer, watcher, Threads(3, deadline_s=2.7), offload)
        self.gateway = Gateway(writer, watcher, offload)
        gc.freeze()  # The collector need not walk Django again and again.
        gc.set_threshold(20_000, 20, 20)
        sys.setswitchinterval(SWITCH_THREADS_EVERY_S)
        await send({"type": "lifespan.startup.complete"})
        await receive()
        await self.gateway.close()
        await writer.close()
        offload.close()
        await send({"type": "lifespan.shutdown.complete"})


application = Application()
