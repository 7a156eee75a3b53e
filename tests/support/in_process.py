"""The server's own fast path and writer, in this process and inside the test's transaction."""

import pickle

from asgiref.sync import async_to_sync, sync_to_async
from django import test
from django.http import HttpResponse

from governance.api import fast_path
from governance.ledger.engine.batch import run_on_djangos_connection
from governance.ledger.engine.watcher import Watcher
from governance.ledger.engine.writer import Writer


class Here:
    """Stands in for the threads and the offload processes: their work is done on the test's own thread."""

    async def call(self, _share, job):
        return await sync_to_async(job)()

    async def read(self, _share, _body, job):
        return pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(job))()))


class Connection:
    """The writer's, on Django's connection, where the test's rows are."""

    lost = False

    @classmethod
    async def open(cls):
        return cls()

    async def lock(self):
        pass

    async def run(self, batch, *, locked):
        await sync_to_async(run_on_djangos_connection)(batch)

    async def close(self):
        pass


class Client(test.Client):
    """Django's test client, with agents' endpoints served as `governance.asgi` serves them."""

    def request(self, **environ):
        scope = {"method": environ["REQUEST_METHOD"], "path": environ["PATH_INFO"].encode("latin-1").decode()}
        if not (found := fast_path.match(scope)):
            return super().request(**environ)
        body = environ["wsgi.input"].read() if "wsgi.input" in environ else b""
        headers = {name[5:]: value for name, value in (self.defaults | environ).items() if name.startswith("HTTP_")}
        scope["query_string"] = environ["QUERY_STRING"].encode("latin-1")
        scope["headers"] = [
            (name.lower().replace("_", "-").encode(), str(value).encode("latin-1"))
            for name, value in (headers | {"content-length": len(body)}).items()
        ]
        start, content = async_to_sync(_serve)(found, scope, body)
        return HttpResponse(content["body"], status=start["status"], headers=dict(start["headers"]))


async def _serve(found, scope, body):
    sent, here = [], Here()

    async def receive():
        return {"type": "http.request", "body": body}

    async def send(message):
        sent.append(message)

    writer = Writer(Connection.open, deadline_s=60)
    await fast_path.FastPath(writer, Watcher(writer), here, here).serve(*found, scope, receive, send)
    await writer.close()
    return sent
