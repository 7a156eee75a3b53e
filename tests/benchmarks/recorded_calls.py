"""Recorded calls to real providers, and a stand-in that gives their replies again."""

import base64
import json
import lzma
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Each protocol, the end of a provider's path that marks it, and the path that a client would use at the gateway.
PATHS = (
    ("anthropic", r"/v1/messages$", r"\g<0>"),
    ("gemini", r"/models/[^/]+:\w+$", r"/v1beta\g<0>"),
    ("bedrock", r"^/model/.+", r"\g<0>"),
    ("openai", r"/openai/deployments/.+", r"\g<0>"),
    ("openai", r"/(chat/completions|responses(/compact)?|embeddings)$", r"/v1\g<0>"),
)
COUNTING = re.compile(r"(input_tokens|count_tokens|countTokens|count-tokens)(\?|$)")


@dataclass
class Call:
    conversation: str
    provider: str
    protocol: str
    path: str  # Under the provider's slug at the gateway, with the query.
    request: bytes
    status: int
    content_type: str
    reply: bytes
    stated_usd: Decimal | None
    genai_prices_usd: Decimal | None


def read(path):
    with lzma.open(path, "rt") as lines:
        return [_call(json.loads(line)) for line in lines]


def _call(row):
    protocol, path = next(
        (protocol, found.expand(path)) for protocol, end, path in PATHS if (found := re.search(end, row["path"]))
    )
    return Call(
        row["conversation"],
        row["provider"],
        protocol,
        f"{path}?{row['query']}" if row["query"] else path,
        row["request"].encode(),
        row["status"],
        row["content_type"],
        base64.b64decode(row["reply_base64"]) if "reply_base64" in row else row["reply"].encode(),
        *(None if row[name] is None else Decimal(str(row[name])) for name in ("stated_usd", "genai_prices_usd")),
    )


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        if COUNTING.search(self.path):  # No count was recorded, so every bound stays at its loosest.
            self.send_error(404)
            return
        call, self.server.answered = self.server.call, True
        self.send_response(call.status)
        self.send_header("content-type", call.content_type)
        self.end_headers()
        self.wfile.write(call.reply)

    def log_message(self, *_):
        pass


@contextmanager
def stand_in():
    """A server that answers with the reply of its `call`, and then sets `answered`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield server
        finally:
            server.shutdown()
