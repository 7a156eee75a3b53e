"""Real programs from npm, against a real server and the simulated provider. `make agents` runs them."""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest

from tests.gateway.conftest import agent, gateway, http, new_agent, ok, seen  # noqa: F401
from tests.support.waiting import eventually

INSTALLED = Path(sys.prefix, "agents")
MESSAGE = "Paused while we look into the bill."
FINISH_WITHIN_S = 90


@pytest.fixture(scope="session", autouse=True)
def _on_loopback_alone():
    if [name for name, interface in psutil.net_if_stats().items() if interface.isup] != ["lo"]:
        pytest.exit("These programs must have no network but loopback. Run `make agents`.", returncode=1)


class Started:
    def __init__(self, command, variables, folder, log):
        self.log = log
        with log.open("wb") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            self.process = subprocess.Popen(command, env=variables, cwd=folder, start_new_session=True, **streams)

    @property
    def printed(self):
        return self.log.read_text(errors="replace")

    def finish(self):
        """Its exit status."""
        return self.process.wait(FINISH_WITHIN_S)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        print(self.printed)  # pytest shows it if the test has failed.


@pytest.fixture
def home(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path


@pytest.fixture
def start(home):
    """Starts a command in an empty home, with none of this process's variables but PATH."""
    path = os.pathsep.join([str(INSTALLED / "node_modules/.bin"), str(Path(sys.executable).parent), os.environ["PATH"]])
    started = []

    def start(command, variables, folder=home / "work"):
        variables = {"HOME": str(home), "PATH": path, **variables}
        started.append(Started(command, variables, folder, home / f"{len(started)}.log"))
        stack.callback(started[-1].kill)
        return started[-1]

    with ExitStack() as stack:
        yield start


def switch(agent, **state):  # noqa: F811
    ok(agent.admin.put(f"/switches/tenant/{agent.tenant}", json={"reason": "a test", "message": MESSAGE, **state}))


def wait_for_a_stream(started, seen):  # noqa: F811
    def is_streaming():
        assert started.process.poll() is None, "The program ended before its stream began."
        return any(call["open"] and call["status"] for call in seen.calls)

    eventually(is_streaming, FINISH_WITHIN_S, every_s=0.2)
