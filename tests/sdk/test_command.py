import json
import os
import pty
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.sdk.world import MODEL
from tests.support.server import is_running

COMMAND = Path(sys.executable).with_name("spendbrake-run")
CALL_UNTIL_REFUSED = f"""
import json, os, urllib.request
body = json.dumps({{"model": "{MODEL}", "messages": [{{"role": "user", "content": "Hi"}}]}}).encode()
headers = {{"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "content-type": "application/json"}}
while True:
    urllib.request.urlopen(urllib.request.Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body, headers))
"""


def start(world, *arguments, **options):
    command = [COMMAND, "--tenant", world.tenant, "--feature", world.feature, *arguments]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **pipes | options)


def finish(process):
    with process:
        out, err = process.communicate(timeout=60)
    return process.returncode, out, err


def test_the_program_gets_the_gateway_and_no_real_key_and_its_status_is_passed_on(world):
    secrets = {
        "GEMINI_API_KEY": "a-real-gemini-key",
        "AZURE_OPENAI_API_KEY": "a-real-azure-key",
        "ANTHROPIC_AUTH_TOKEN": "a-real-anthropic-token",
        "MY_COPY": "Bearer a-real-openai-key",
        "BACKEND_KEY": world.installation.key,
        "SPENDBRAKE_SECRET_KEY": "a-real-server-secret",
    }
    code = "import json, os, sys; print(json.dumps([dict(os.environ), sys.argv[1:]])); sys.exit(3)"
    env = os.environ | secrets | {"GITHUB_TOKEN": "kept"}
    status, out, err = finish(start(world, "--", sys.executable, "-c", code, "--tenant", "a b", "--", env=env))
    seen, arguments = json.loads(out)
    assert (status, arguments, seen["GITHUB_TOKEN"]) == (3, ["--tenant", "a b", "--"], "kept")
    assert "a-real-" not in out and world.installation.key not in out
    assert seen["OPENAI_BASE_URL"] == f"{world.installation.server.url}/openai/v1"
    assert seen["ANTHROPIC_BASE_URL"] == f"{world.installation.server.url}/anthropic"
    assert seen["OPENAI_API_KEY"] == seen["ANTHROPIC_API_KEY"] == seen["SPENDBRAKE_KEY"]
    for address, key, slug in (
        ("GOOGLE_GEMINI_BASE_URL", "GEMINI", "gemini"),
        ("AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI", "azure"),
    ):
        assert (seen[address], seen[f"{key}_API_KEY"]) == (
            f"{world.installation.server.url}/{slug}",
            seen["SPENDBRAKE_KEY"],
        )
    assert "AWS_ENDPOINT_URL_BEDROCK_RUNTIME" not in seen
    summary, warning = err.splitlines()
    assert summary == f"spendbrake-run: run {world.the_run['id']} finished and cost $0.00 in 0 steps."
    assert warning.startswith(f"spendbrake-run: warning: {sys.executable} made no governed call.")


@pytest.mark.parametrize("command", ["codex exec hi", "./codex exec hi", "sh -c 'codex exec hi'", "npx codex exec hi"])
def test_codex_is_given_the_gateway_once_however_it_is_started(world, tmp_path, command):
    for name, script in (("codex", 'printf "%s\\n" "$@"'), ("npx", 'name=$1; shift; exec ./$name "$@"')):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}")
        (tmp_path / name).chmod(0o700)
    env = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    _, out, _ = finish(start(world, "--", *shlex.split(command), env=env, cwd=tmp_path))
    assert out.count(f"{world.installation.server.url}/openai/v1") == 1 and out.endswith("\nexec\nhi\n")


def test_a_runaway_is_stopped_and_the_cost_and_reason_are_printed(world):
    status, _, err = finish(start(world, "--limit", "max_steps=3", "--", sys.executable, "-c", CALL_UNTIL_REFUSED))
    assert status != 0 and len(world.calls) == 3
    assert f"was stopped (step_cap) and cost ${world.billed.normalize():f} in 3 steps." in err and "warning" not in err


@pytest.mark.parametrize(("trap", "status"), [(":", 128 + signal.SIGTERM), ("trap '' TERM", 128 + signal.SIGKILL)])
def test_a_switch_ends_the_program_and_what_it_started(world, eventually, trap, status):
    process = start(world, "--grace", "0.2", "--", "sh", "-c", f"{trap}; sleep 100 & echo $!; wait")
    grandchild = int(process.stdout.readline())
    world.switch()
    ended, _, err = finish(process)
    assert ended == status and "was stopped (kill_switch)" in err
    eventually(lambda: not is_running(grandchild))


def test_a_signal_reaches_the_program(world):
    process = start(world, "--", "sh", "-c", "trap 'exit 7' TERM; echo ready; while :; do sleep 0.05; done")
    process.stdout.readline()
    process.terminate()
    assert (finish(process)[0], world.the_run["state"]) == (7, "finished")


def test_an_interactive_program_has_the_terminal(world):
    ours, theirs = pty.openpty()
    login = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"
    command = [sys.executable, "-c", login, COMMAND, "--tenant", world.tenant, "--", "sh", "-c", "read n; exit $n"]
    with subprocess.Popen(command, stdin=theirs) as process, os.fdopen(ours, "r+b", 0) as terminal:
        os.write(ours, b"5\n")
        os.close(theirs)
        while b"finished" not in terminal.readline():
            pass
        assert process.wait(60) == 5


def test_with_no_run_the_program_never_starts(world):
    world.switch()
    status, out, err = finish(start(world, "--", "echo", "started"))
    assert (status, out) == (125, "") and "not started. kill_switch" in err


def test_a_missing_program_exits_as_in_a_shell(world):
    status, _, err = finish(start(world, "--", "no-such-program"))
    assert status == 127 and "cannot run no-such-program" in err


def test_a_stop_ends_a_daemon_that_the_program_started(world):
    daemon = "import os, time; os.setsid(); os.fork() and os._exit(0); print(os.getpid(), flush=True); time.sleep(30)"
    script = '"$0" -c "$1" 2>&-; sleep 30'
    process = start(world, "--", "sh", "-c", script, sys.executable, daemon)
    orphan = int(process.stdout.readline())
    world.switch()
    process.wait(60)
    assert not is_running(orphan)
    finish(process)


def test_a_program_that_dies_of_its_refusal_leaves_nothing_running(world):
    script = 'sleep 30 >&- 2>&- & echo $!; "$0" -c "$1" || exit 9'
    arguments = ("sh", "-c", script, sys.executable, CALL_UNTIL_REFUSED)
    _, out, err = finish(start(world, "--limit", "max_steps=1", "--", *arguments))
    assert "step_cap" in err and not is_running(int(out))
