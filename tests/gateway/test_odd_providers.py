"""Replies that the simulated provider would never give, from a server that sends what it is told."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.gateway.conftest import PROVIDER_KEY, body_for, ok
from tests.support.ledger import unique


class Canned(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(200)
        self.send_header("content-type", "text/event-stream" if request["stream"] else "application/json")
        self.end_headers()
        self.wfile.write(request["user"].encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def path(gateway):
    with ThreadingHTTPServer(("127.0.0.1", 0), Canned) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        slug, base_url = unique("canned"), f"http://127.0.0.1:{server.server_port}/v1"
        values = {"slug": slug, "protocol": "openai", "base_url": base_url, "api_key": PROVIDER_KEY}
        try:
            ok(gateway.admin.post("/providers", json=values))
            yield f"/{slug}/v1/chat/completions"
        finally:
            server.shutdown()


@pytest.mark.parametrize("stream", [False, True])
def test_an_error_inside_a_200_loses_the_providers_masked_key(agent, path, stream):
    error = json.dumps({"error": {"message": "Wrong key:\nsk-provi****cdef"}})
    reply = agent.post(path, body_for("chat", stream=stream, user=f"data: {error}\n\n" if stream else error))
    assert json.loads(reply.text.removeprefix("data: "))["error"]["message"] == "Wrong key:\n[redacted]"


@pytest.mark.parametrize("finished", [1, 2])
def test_a_stream_that_closes_before_every_choice_has_finished_ends_with_an_error(agent, path, finished):
    chunks = [{"choices": [{"index": index, "finish_reason": "stop"}]} for index in range(finished)]
    events = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks)
    reply = agent.post(path, body_for("chat", stream=True, n=2, user=events))
    assert ("event: error" in reply.text) == (finished == 1)
