"""The manual's examples, run as they are printed."""

import os
import re
import runpy
import signal
import subprocess
import sys
from pathlib import Path

import playwright
import psutil
import pytest
from celery import Celery

from tests.sdk.guards import LOOK_UP

DOCS = Path(__file__).parents[2] / "docs"
EXAMPLES = DOCS / "examples"
NODE = Path(playwright.__file__).parent / "driver" / "node"  # So that the tests need no Node of their own.


def newest_run(world):
    return world.runs("acme")[0]


def test_the_manual_prints_each_example_as_it_is():
    manual = (DOCS / "sdk.md").read_text() + (DOCS / "frameworks.md").read_text()
    printed = dict(re.findall(r"\]\(examples/([\w.]+)\):\n\n```\w+\n(.*?)```", manual, re.S))
    assert printed == {path.name: path.read_text() for path in EXAMPLES.iterdir() if path.is_file()}


@pytest.mark.parametrize("name", ["plain_loop", "with_openai_agents", "with_pydantic_ai", "with_langchain"])
def test_an_example_answers_and_is_charged(world, capsys, name):
    world.script(LOOK_UP, text="It has shipped.")
    runpy.run_path(str(EXAMPLES / f"{name}.py"))
    assert capsys.readouterr().out == "It has shipped.\n"
    assert "Order 7 has shipped." in str(world.calls[1]["body"])
    assert (newest_run(world)["state"], newest_run(world)["steps"]) == ("finished", 2)


def test_the_first_example_needs_only_its_tenant(world, capsys):
    runpy.run_path(str(EXAMPLES / "first_run.py"))
    assert float(capsys.readouterr().out) == float(newest_run(world)["spent_usd"]) > 0


def test_the_plain_loop_prints_why_it_was_stopped(world, capsys):
    world.script(**LOOK_UP)
    runpy.run_path(str(EXAMPLES / "plain_loop.py"))
    assert capsys.readouterr().out.startswith("no_progress This task was stopped")


@pytest.mark.parametrize(
    ("last_reply", "printed", "steps"), [("All DONE", "All DONE", 2), ("More", "step_cap This task reached", 12)]
)
def test_the_javascript_loop_finishes_or_is_stopped(world, last_reply, printed, steps):
    world.script({"text": "First"}, text=last_reply)
    done = subprocess.run([NODE, EXAMPLES / "loop.mjs"], capture_output=True, text=True)
    assert done.stdout.startswith(printed), done.stderr
    assert (newest_run(world)["steps"], len(world.calls), float(newest_run(world)["held_usd"])) == (steps, steps, 0)


def test_the_celery_job_survives_its_workers_death_and_resumes_from_its_checkpoint(world, tmp_path, eventually):
    folders = dict.fromkeys(("data_folder_in", "data_folder_out"), str(tmp_path))
    options = folders | {"control_folder": str(tmp_path / "control"), "polling_interval": 0.05}
    settings = {"broker_url": "filesystem://", "broker_transport_options": options, "worker_lost_wait": 0.1}
    (tmp_path / "queue_settings.py").write_text(f"globals().update({settings})")
    env = os.environ | {"CELERY_CONFIG_MODULE": "queue_settings", "PYTHONPATH": f"{EXAMPLES}{os.pathsep}{tmp_path}"}
    env = {name: value for name, value in env.items() if name != "DJANGO_SETTINGS_MODULE"}
    command = [sys.executable, "-B", "-m", "celery", "-A", "celery_job", "worker", "-c", "1", "--without-mingle"]
    world.script({"text": "One."}, {"hang": True}, {"text": "Two."}, {"text": "Three."})

    with subprocess.Popen(command, env=env, cwd=tmp_path, process_group=0) as worker:
        try:
            with Celery(set_as_current=False, fixups=[], changes=settings) as app:
                app.send_task("celery_job.summarise", (world.tenant, ["page 1", "page 2", "page 3"]))
            eventually(lambda: len(world.calls) == 2, 60)
            (child,) = psutil.Process(worker.pid).children()
            child.kill()
            eventually(lambda: world.the_run["state"] == "finished", 60)
        finally:
            os.killpg(worker.pid, signal.SIGKILL)

    assert [call["body"]["input"][-1] for call in world.calls] == ["1", "2", "2", "3"]
    assert world.admin.get(f"/runs/{world.the_run['id']}").json()["checkpoint"] == ["One.", "Two.", "Three."]
    assert [hold["state"] for hold in world.holds] == ["settled", "open", "settled", "settled"]
