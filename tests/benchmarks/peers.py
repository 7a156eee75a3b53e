"""LiteLLM and Portkey in front of the simulated provider. The first run installs them into the user's cache folder."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from tests.support.postgres import clean_environment
from tests.support.server import free_port, is_listening
from tests.support.waiting import eventually

LITELLM, PORTKEY = "1.116.0", "1.15.2"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "spendbrake/peers"
# Without these, LiteLLM fetches files from the internet as it starts.
LITELLM_LOCAL = ("ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "MODEL_COST_MAP", "POLICY_TEMPLATES")
# Portkey has no option for its address, and would forward for anyone who can reach this machine.
ON_LOOPBACK = """
const server = require("net").Server.prototype, listen = server.listen;
server.listen = function (port, ...rest) { return listen.call(this, port, "127.0.0.1", rest.at(-1)); };
"""


class Peer(NamedTuple):
    """Something that answers OpenAI's chat completions."""

    url: str
    path: str
    keys: list[str]
    headers: dict[str, str]
    pids: list[int]  # The processes that serve.


def _installed(name, *commands):
    home = CACHE / name
    if not (home / "installed").exists():
        print(f"  Installing {name} into {CACHE}", flush=True)
        for command in commands:
            subprocess.run([str(part).format(home=home) for part in command], check=True)
        (home / "installed").touch()
    return home


@contextmanager
def _serving(command, port, folder, env):
    log = Path(folder, "log")
    with (
        log.open("wb") as output,
        subprocess.Popen(command, cwd=folder, env=clean_environment() | env, stdout=output, stderr=output) as process,
    ):
        parent = psutil.Process(process.pid)
        try:
            eventually(lambda: is_listening(port) or process.poll() is not None, 120)
            assert process.poll() is None, log.read_text()
            yield parent, log
        finally:
            with suppress(psutil.NoSuchProcess):
                for each in [parent, *parent.children(recursive=True)]:
                    each.kill()


@contextmanager
def litellm(provider, model, workers):
    """With no database, which favours it: it keeps no budget."""
    home = _installed(
        f"litellm-{LITELLM}",
        [sys.executable, "-m", "venv", "{home}"],
        ["{home}/bin/python", "-m", "pip", "install", "--quiet", f"litellm[proxy]=={LITELLM}"],
    )
    port, key = free_port(), f"sk-{os.urandom(16).hex()}"
    route = {"model": f"openai/{model}", "api_base": f"{provider}/v1", "api_key": "simulated"}
    config = {"model_list": [{"model_name": model, "litellm_params": route}], "general_settings": {"master_key": key}}
    env = {f"LITELLM_LOCAL_{name}": "True" for name in LITELLM_LOCAL} | {"LITELLM_MODE": "PRODUCTION"}
    options = ["--config", "config.yaml", "--host", "127.0.0.1", "--port", str(port), "--num_workers", str(workers)]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.yaml").write_text(json.dumps(config))
        with _serving([home / "bin/litellm", *options], port, folder, env) as (parent, log):
            eventually(lambda: log.read_text().count("Application startup complete") >= workers, 120)
            pids = [each.pid for each in (parent, *parent.children())]
            yield Peer(f"http://127.0.0.1:{port}", "/v1/chat/completions", [key], {}, pids)


@contextmanager
def portkey(provider):
    """One process, as it ships. It only forwards."""
    assert shutil.which("npm"), "This benchmark needs Node.js and npm, for Portkey."
    package = f"@portkey-ai/gateway@{PORTKEY}"
    home = _installed(f"portkey-{PORTKEY}", ["npm", "install", "--ignore-scripts", "--prefix", "{home}", package])
    port, script = free_port(), home / "node_modules/@portkey-ai/gateway/build/start-server.js"
    headers = {"x-portkey-provider": "openai", "x-portkey-custom-host": f"{provider}/v1"}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "loopback.cjs").write_text(ON_LOOPBACK)
        command = ["node", "--require", "./loopback.cjs", script, f"--port={port}", "--headless"]
        with _serving(command, port, folder, {"NODE_ENV": "production"}) as (parent, _):
            yield Peer(f"http://127.0.0.1:{port}", "/v1/chat/completions", ["simulated"], headers, [parent.pid])
