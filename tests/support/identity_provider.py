"""npm's `oidc-provider` on loopback. It is installed into the virtual environment on first use."""

import fcntl
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.support.server import free_port, is_listening
from tests.support.waiting import eventually

VERSION = "9.17.0"
SCRIPT = Path(__file__).with_suffix(".mjs")
HOME = Path(sys.prefix) / f"oidc-provider-{VERSION}"


@contextmanager
def identity_provider(public_url):
    """Yields its issuer. It knows one client, the Spendbrake at `public_url`."""
    port = free_port()
    command = ["node", "--input-type=module", "--eval", SCRIPT.read_text(), str(port), public_url]
    with subprocess.Popen(command, cwd=_installed(), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            eventually(lambda: is_listening(port), 60)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def _installed():
    HOME.mkdir(exist_ok=True)
    with (HOME / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (HOME / "node_modules/.package-lock.json").exists():
            install = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", HOME, f"oidc-provider@{VERSION}"]
            subprocess.run(install, check=True, capture_output=True)
    return HOME
