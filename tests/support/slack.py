"""A stand-in on loopback for Slack's incoming webhooks, with Slack's rules. It also receives plain webhooks."""

import json
import re
import secrets
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

HANG, TRICKLE = "hang", "trickle"
MAX_BLOCKS, MAX_TEXT = 50, 40_000
MAX_LENGTH = {"header": 150, "section": 3000}


class Post(NamedTuple):
    body: bytes
    headers: dict
    at: float

    @property
    def json(self):
        return json.loads(self.body)


class Hook:
    """One address. `script` lists the first answers: a status, (status, headers, body), HANG or TRICKLE."""

    def __init__(self, url, script, gap_s, is_slack):
        self.url, self.script = url, list(script)
        self.tries, self.accepted, self.rate_limited = [], [], 0
        self.released = threading.Event()  # Ends a hang, with a 200.
        self._gap_s, self._is_slack, self._lock = gap_s, is_slack, threading.Lock()

    @property
    def texts(self):
        return [post.json["text"] for post in self.accepted]

    def answer(self, post):
        with self._lock:
            too_soon = bool(self.tries) and post.at - self.tries[-1].at < self._gap_s
            self.tries.append(post)
            if self.script:
                step = self.script.pop(0)
                return (step, {}, "") if isinstance(step, int) else step
            if too_soon:
                self.rate_limited += 1
                return 429, {"Retry-After": "1"}, "rate_limited"
            if self._is_slack and not is_valid(post.json):
                return 400, {}, "invalid_blocks"
            self.accepted.append(post)
            return 200, {}, "ok"


def is_valid(payload):
    blocks = payload.get("blocks", [])
    texts = [payload["text"], *(block["text"]["text"] for block in blocks)]
    return (
        0 < len(payload["text"]) <= MAX_TEXT
        and len(blocks) <= MAX_BLOCKS
        and all(0 < len(block["text"]["text"]) <= MAX_LENGTH[block["type"]] for block in blocks)
        and all(block["text"]["type"] == "plain_text" for block in blocks if block["type"] == "header")
        and not any(re.search(r"&(?!amp;|lt;|gt;)", text) for text in texts)
    )


class Slack(ThreadingHTTPServer):
    """A context manager."""

    request_queue_size = 1024

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.hooks = {}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        for hook in self.hooks.values():
            hook.released.set()
        self.shutdown()
        self.server_close()

    def hook(self, *script, gap_s=1, is_slack=True):
        path = f"/services/{secrets.token_hex(12)}"
        self.hooks[path] = Hook(f"http://127.0.0.1:{self.server_port}{path}", script, gap_s, is_slack)
        return self.hooks[path]

    def endpoint(self, *script):
        """Takes any body, at any rate."""
        return self.hook(*script, gap_s=0, is_slack=False)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        hook = self.server.hooks[self.path]
        body = self.rfile.read(int(self.headers["content-length"]))
        answer = hook.answer(Post(body, {name.lower(): text for name, text in self.headers.items()}, time.monotonic()))
        with suppress(ConnectionError):
            if answer == HANG:
                hook.released.wait()
                self._reply(200, {}, "ok")
            elif answer == TRICKLE:
                self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
                while not hook.released.wait(0.05):
                    self.wfile.write(b"z")
            else:
                self._reply(*answer)

    def _reply(self, status, headers, text):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(text)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
