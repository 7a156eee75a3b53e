"""HTTP load from wrk, which leaves most of the machine to the server."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

SCRIPT = Path(__file__).with_name("load.lua")
LAP = "<lap...>"  # In a request, it becomes a number that differs each time the request is sent.


class Load(NamedTuple):
    requests: int
    per_second: float
    median_ms: float
    p99_ms: float
    max_ms: float
    refused: int  # Answered with a status of 400 or more.
    failed: int  # Not answered.


def request(method, path, key=None, body=None, headers=None):
    """One request, as the bytes to send. `body` is JSON's values, or bytes."""
    content = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
    fields = {"Host": "127.0.0.1", "Content-Type": "application/json", "Content-Length": len(content)}
    fields |= ({"Authorization": f"Bearer {key}"} if key else {}) | (headers or {})
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items())
    return f"{method} {path} HTTP/1.1\r\n{head}\r\n".encode() + content


def load(url, requests, *, seconds, connections=32, allow_errors=False):
    """Sends `requests` in turn, over and over, to a server on this machine."""
    assert urlsplit(url).hostname == "127.0.0.1"
    assert shutil.which("wrk"), "The benchmarks need wrk: apt-get install wrk, or brew install wrk."
    with tempfile.NamedTemporaryFile() as file:
        file.writelines(b"%d\n%b" % (len(each), each) for each in requests)
        file.flush()
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "-s", SCRIPT]
        done = subprocess.run(["wrk", *options, url, "--", file.name], capture_output=True, text=True, check=True)
    result = Load(*json.loads(done.stdout.splitlines()[-1]))
    assert allow_errors or not (result.refused or result.failed), result
    return result
