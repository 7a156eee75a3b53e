"""A proxy in front of the test server that fails on cue."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PASSED_ON = ("authorization", "idempotency-key")


class FlakyProxy(ThreadingHTTPServer):
    """`fail(ending, *faults)` spoils the next requests whose path ends so.

    A fault is a status to answer with, "lose reply", or a function to call before the reply is passed on.
    """

    daemon_threads = False

    def __init__(self, server):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.upstream, self.faults, self.paths, self.down = server.client(), {}, [], False
        self._thread = threading.Thread(target=self.serve_forever, args=(0.01,))

    def fail(self, ending, *faults):
        self.faults[ending] = list(faults)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self._thread.join()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        proxy, path = self.server, self.path.removeprefix("/api/v1")
        proxy.paths.append(path)
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        waiting = next((faults for ending, faults in proxy.faults.items() if path.endswith(ending)), None)
        fault = 503 if proxy.down else waiting.pop(0) if waiting else None
        if isinstance(fault, int):
            return self._answer(fault, b"<html>No.</html>")
        headers = {name: self.headers[name] for name in PASSED_ON if name in self.headers}
        response = proxy.upstream.request(self.command, path, content=body, headers=headers)
        if callable(fault):
            fault()
        return None if fault == "lose reply" else self._answer(response.status_code, response.content)

    do_POST = do_PUT = do_GET

    def _answer(self, status, body):
        self.send_response(status)
        self.send_header("content-length", len(body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
